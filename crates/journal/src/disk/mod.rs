//! Users' files, reached without following any link.
//!
//! An agent may be running, and may swap a folder for a link at any moment. On Unix a `Place`
//! therefore holds its folder's descriptor, and all that is done there is relative to it.

#[cfg(unix)]
mod attributes;
#[cfg(unix)]
mod status;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
pub use status::{can_own, state_of};
#[cfg(unix)]
pub use unix::Place;
#[cfg(windows)]
pub use windows::{Place, can_own, state_of};

use crate::contents::digest_of;
use crate::state::State;

/// What is at `path`, without its digest and attributes. Nothing is behind a link.
pub fn look(path: &Path) -> io::Result<Option<State>> {
    match Place::find(path)? {
        Some(place) => place.state(),
        None => Ok(None),
    }
}

/// Adds its digest and attributes to a state that was seen at `path`, if that is still so.
pub fn look_closely(path: &Path, seen: &State) -> io::Result<Option<State>> {
    let Some(place) = Place::find(path)? else {
        return Ok(None);
    };

    let mut state = seen.clone();
    state.attributes = place.attributes(seen)?;
    if seen.is_file() {
        state.digest = Some(digest_of(place.open_to_read()?)?);
    }

    let now = place.state()?;
    let is_still_so =
        now.is_some_and(|now| now.is_untouched_since(seen) && now.changed == seen.changed);
    Ok(is_still_so.then_some(state))
}

/// The size and the number of names of one of the journal's own files.
pub fn size_and_links(path: &Path) -> io::Result<(u64, u64)> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;

        let metadata = path.symlink_metadata()?;
        Ok((metadata.len(), metadata.nlink()))
    }
    #[cfg(windows)]
    {
        let state = state_of(&std::fs::File::open(path)?)?;
        Ok((state.size, state.links))
    }
}

/// Goes through a path and all that is below it, each folder before what it holds.
pub struct Walk {
    remaining: Vec<PathBuf>,
}

impl Walk {
    pub fn new(root: &Path) -> Self {
        Self {
            remaining: vec![root.to_owned()],
        }
    }

    fn visit(&mut self, path: PathBuf) -> io::Result<Option<(PathBuf, State)>> {
        let Some(place) = Place::find(&path)? else {
            return Ok(None);
        };
        let Some(state) = place.state()? else {
            return Ok(None);
        };

        if state.is_folder() {
            let names = place.list()?;
            self.remaining
                .extend(names.iter().map(|name| path.join(name)));
        }
        Ok(Some((path, state)))
    }
}

impl Iterator for Walk {
    type Item = io::Result<(PathBuf, State)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let path = self.remaining.pop()?;
            if let Some(found) = self.visit(path).transpose() {
                return Some(found);
            }
        }
    }
}
