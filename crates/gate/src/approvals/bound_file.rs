//! The state of local files, which a request is bound to.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

/// A larger file is known by its size and time of change, and not by its content.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A deletion of a folder with more entries than this cannot be bound, and so is refused.
const MAX_FOLDER_ENTRIES: usize = 1_000_000;

/// A file that a call would change, as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoundFile {
    /// The path with links resolved.
    pub path: PathBuf,
    pub state: FileState,
}

/// What was found at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    Absent,
    /// An ordinary file, with the digest of its content.
    File(Digest),
    /// A folder. If its contents are bound, this has a digest of their names, sizes and times.
    Folder(Option<Digest>),
    /// A file that is too large, unreadable or special, with a digest of its size and time.
    Other(Digest),
}

/// How much of a folder a request depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderBinding {
    /// Only that it is a folder. Other work in it is no conflict for a call that adds to it.
    Existence,
    /// Everything beneath it, as for a call that deletes it.
    Contents,
}

impl BoundFile {
    /// Looks at what is at `path` now, without following a link there. It blocks.
    pub fn observe(path: &Path, folders: FolderBinding) -> io::Result<Self> {
        let state = match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_dir() => folder_state(path, folders)?,
            Ok(metadata) => file_state(path, &metadata)?,
            Err(error) if is_absence(&error) => FileState::Absent,
            Err(error) => return Err(error),
        };

        Ok(Self {
            path: path.to_owned(),
            state,
        })
    }

    /// The content that the request is bound to, if the file still holds it. It blocks.
    pub fn content(&self) -> Option<Vec<u8>> {
        let metadata = fs::symlink_metadata(&self.path).ok()?;
        let content = read_if_plain(&self.path, &metadata).ok()??;

        if self.state != FileState::File(Digest::of(&content)) {
            return None;
        }

        Some(content)
    }

    /// Whether it is absent or an ordinary file, so that a copy of it can restore it.
    pub fn is_plain(&self) -> bool {
        matches!(self.state, FileState::Absent | FileState::File(_))
    }

    /// The path itself if it is a folder, and otherwise the folder that holds it.
    pub(crate) fn folder(&self) -> &Path {
        if matches!(self.state, FileState::Folder(_)) {
            return &self.path;
        }

        self.path.parent().unwrap_or(&self.path)
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn file_state(path: &Path, metadata: &Metadata) -> io::Result<FileState> {
    Ok(match read_if_plain(path, metadata)? {
        Some(content) => FileState::File(Digest::of(content)),
        None => FileState::Other(Digest::of(stamp(path, metadata))),
    })
}

/// `None` for a file that is special, too large, or closed to this user.
fn read_if_plain(path: &Path, metadata: &Metadata) -> io::Result<Option<Vec<u8>>> {
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Ok(None);
    }

    match fs::read(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        Err(error) => Err(error),
    }
}

fn folder_state(path: &Path, binding: FolderBinding) -> io::Result<FileState> {
    let contents = match binding {
        FolderBinding::Existence => None,
        FolderBinding::Contents => Some(digest_beneath(path, MAX_FOLDER_ENTRIES)?),
    };

    Ok(FileState::Folder(contents))
}

fn digest_beneath(root: &Path, max_entries: usize) -> io::Result<Digest> {
    let mut stamps = Vec::new();
    let mut unread_folders = vec![root.to_owned()];

    while let Some(folder) = unread_folders.pop() {
        for entry in fs::read_dir(folder)? {
            if stamps.len() == max_entries {
                return Err(io::Error::other(format!(
                    "a folder holds more than the limit of {max_entries} entries, \
                     so an approval cannot be bound to it. Delete it in parts"
                )));
            }

            let entry = entry?;
            let path = entry.path();
            let metadata = entry.metadata()?;

            stamps.push(stamp(&path, &metadata));
            if metadata.is_dir() {
                unread_folders.push(path);
            }
        }
    }

    stamps.sort();
    Ok(Digest::of_parts(stamps))
}

fn stamp(path: &Path, metadata: &Metadata) -> String {
    format!("{path:?} {} {:?}", metadata.len(), metadata.modified().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_past_the_limit_is_an_error_that_names_the_limit() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("inner")).unwrap();
        fs::write(root.path().join("inner/a"), "").unwrap();
        fs::write(root.path().join("inner/b"), "").unwrap();

        assert!(digest_beneath(root.path(), 3).is_ok());

        let error = digest_beneath(root.path(), 2).unwrap_err();
        assert!(error.to_string().contains("limit of 2 entries"), "{error}");
    }
}
