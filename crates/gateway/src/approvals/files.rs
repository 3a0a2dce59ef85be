//! The state of local files, which a request is bound to.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

/// A larger file is known by its size and time of change, and is not snapshotted.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// How many entries of a folder that is to be deleted are looked at.
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoundFile {
    /// With links resolved.
    pub path: PathBuf,
    pub state: FileState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    Absent,
    /// `Digest::of` its content.
    File(Digest),
    /// With a digest of the names, sizes and times beneath it, if the call deletes.
    Folder(Option<Digest>),
    /// Too large, unreadable or special: a digest of its size and time.
    Other(Digest),
}

impl BoundFile {
    /// Other work in a folder is no conflict for a call that adds to it, so only `deletes` looks inside one.
    pub(crate) fn observe(path: &Path, deletes: bool) -> io::Result<Self> {
        let state = match fs::symlink_metadata(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                FileState::Absent
            }
            Err(error) => return Err(error),
            Ok(metadata) if metadata.is_dir() => {
                FileState::Folder(deletes.then(|| digest_beneath(path)).transpose()?)
            }
            Ok(metadata) => match read_plain(path, &metadata) {
                Some(content) => FileState::File(Digest::of(content)),
                None => FileState::Other(Digest::of(stamp(path, &metadata))),
            },
        };
        Ok(Self {
            path: path.to_owned(),
            state,
        })
    }

    /// The content that the request is bound to, if the file still holds it.
    pub fn content(&self) -> Option<Vec<u8>> {
        let content = read_plain(&self.path, &fs::symlink_metadata(&self.path).ok()?)?;
        (self.state == FileState::File(Digest::of(&content))).then_some(content)
    }

    pub(crate) fn folder(&self) -> &Path {
        match (&self.state, self.path.parent()) {
            (FileState::Folder(_), _) | (_, None) => &self.path,
            (_, Some(parent)) => parent,
        }
    }
}

fn read_plain(path: &Path, metadata: &Metadata) -> Option<Vec<u8>> {
    (metadata.is_file() && metadata.len() <= MAX_FILE_BYTES).then(|| fs::read(path).ok())?
}

fn digest_beneath(folder: &Path) -> io::Result<Digest> {
    let (mut stamps, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop().filter(|_| stamps.len() < MAX_ENTRIES) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            stamps.push(stamp(&entry.path(), &metadata));
            folders.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    stamps.sort();
    Ok(Digest::of_parts(stamps))
}

fn stamp(path: &Path, metadata: &Metadata) -> String {
    format!("{path:?} {} {:?}", metadata.len(), metadata.modified().ok())
}
