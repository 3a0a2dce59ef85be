//! A state together with the place where its content can be read, and comparing two of them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use byleave_wire::Digest;

use crate::contents::digest_of;
use crate::disk::Place;
use crate::expected::Expected;
use crate::history::{Entry, Left};
use crate::state::State;

#[derive(Clone, Debug)]
pub struct Version {
    pub state: State,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// At this path among the user's files. For a folder, what it holds is there too.
    Live(PathBuf),
    /// In this file of the journal's.
    Kept(PathBuf),
    /// It is not a file, or only its metadata was kept.
    Nowhere,
}

impl Version {
    /// What is at `path` now, with its attributes.
    pub fn live(path: &Path) -> io::Result<Option<Self>> {
        let Some(place) = Place::find(path)? else {
            return Ok(None);
        };
        let Some(mut state) = place.state()? else {
            return Ok(None);
        };

        state.attributes = place.attributes(&state)?;
        let source = Source::Live(path.to_owned());
        Ok(Some(Self { state, source }))
    }

    pub fn open(&self) -> io::Result<File> {
        match &self.source {
            Source::Live(path) => Place::find(path)?
                .ok_or(io::ErrorKind::NotFound)?
                .open_to_read(),
            Source::Kept(path) => File::open(path),
            Source::Nowhere => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// The whole content, unless it is larger than `limit`.
    pub fn read(&self, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let length = self
            .open()
            .ok()?
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .ok()?;
        (length as u64 <= limit).then_some(bytes)
    }

    fn digest(&self) -> Option<Digest> {
        self.state
            .digest
            .or_else(|| digest_of(self.open().ok()?).ok())
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        if self.state.kind != other.state.kind || self.state.size != other.state.size {
            return false;
        }
        if !self.state.is_file() || self.source == other.source {
            return true;
        }
        self.digest()
            .is_some_and(|digest| Some(digest) == other.digest())
    }

    /// Whether nothing would have to be done to turn one into the other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.state.modified == other.state.modified
            && self.state.owner == other.state.owner
            && has_metadata_of(&self.state, &other.state)
            && self.has_content_of(other)
    }

    /// Whether this is what was once seen as `seen`, though an undo may have put it back since.
    pub fn is_like(&self, seen: &State) -> bool {
        let state = &self.state;
        if state.kind != seen.kind || state.size != seen.size || !has_metadata_of(state, seen) {
            return false;
        }

        let is_untouched = state.is_untouched_since(seen) && state.changed == seen.changed;
        match seen.digest {
            _ if !state.is_file() || is_untouched => true,
            Some(digest) => self.digest() == Some(digest),
            None => state.modified == seen.modified,
        }
    }
}

fn has_metadata_of(one: &State, other: &State) -> bool {
    let has_attributes = match (&one.attributes, &other.attributes) {
        (Some(one), Some(other)) => one == other,
        _ => true,
    };
    has_attributes && one.mode == other.mode
}

/// Whether what is there is as the entry's call found it.
pub fn is_as_found(entry: &Entry, present: Option<&Version>) -> bool {
    match (&entry.before, present) {
        (Some(before), Some(present)) => present.is_like(&before.state),
        (before, present) => before.is_none() && present.is_none(),
    }
}

/// Whether what is there is as the entry's call left it, and so is nobody else's work.
pub fn is_as_left(entry: &Entry, present: Option<&Version>) -> bool {
    let Some(present) = present else {
        return matches!(
            entry.left,
            Left::Seen(None) | Left::Expected(Expected::Absent) | Left::Unseen { held: None }
        );
    };
    let state = &present.state;

    match &entry.left {
        Left::Seen(left) => left.as_ref().is_some_and(|left| present.is_like(left)),
        Left::Unseen { held } => {
            let is_same_file = held.is_none_or(|id| id == state.id);
            is_same_file && (state.is_folder() || state.changed <= entry.until)
        }
        Left::Expected(Expected::Absent) => false,
        Left::Expected(Expected::Folder) => state.is_folder(),
        Left::Expected(Expected::File(contents)) => {
            let before = entry.before.as_ref();
            let has_mode = before.is_none_or(|before| before.state.mode == state.mode);

            state.is_file()
                && has_mode
                && contents.iter().any(|(likeness, digest)| {
                    present
                        .open()
                        .is_ok_and(|file| likeness.digest(file) == Some(*digest))
                })
        }
    }
}
