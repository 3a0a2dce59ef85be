//! The real file system: the only I/O in this crate.

use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::kinds::{Entry, Facts};

/// The facts of this machine, read afresh for every question.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub own_ports: Vec<u16>,
}

impl Facts for Disk {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        match fs::symlink_metadata(path) {
            Ok(metadata) => Ok(Some(entry_of(metadata.file_type()))),
            Err(error) if names_nothing(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>> {
        let entries = fs::read_dir(folder)?.take(limit);
        entries
            .map(|entry| {
                entry.and_then(|entry| Ok((entry.file_name(), entry_of(entry.file_type()?))))
            })
            .collect()
    }

    fn read_text(&self, file: &Path) -> io::Result<String> {
        let metadata = fs::metadata(file)?;
        if metadata.is_file() && metadata.len() <= 1 << 20 && !is_store(file) {
            fs::read_to_string(file)
        } else {
            Err(ErrorKind::InvalidData.into())
        }
    }

    /// Tries the nearest existing name that has letters in the other case.
    fn ignores_case(&self, path: &Path) -> bool {
        let answer = |path: &Path| {
            let name = path.file_name()?.to_str()?;
            let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()]
                .into_iter()
                .find(|other| other != name)?;
            let metadata = fs::symlink_metadata(path).ok()?;
            Some(
                fs::symlink_metadata(path.with_file_name(other))
                    .is_ok_and(|twin| is_same_file(&metadata, &twin)),
            )
        };
        path.ancestors()
            .find_map(answer)
            .unwrap_or(cfg!(any(windows, target_os = "macos")))
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.own_ports.contains(&port)
    }
}

/// Whether the file is one of SQLite's. Closing any descriptor of those drops the locks that the store holds.
pub fn is_store(file: &Path) -> bool {
    let is_named = |name: &OsStr| name.as_encoded_bytes().starts_with(b"byleave.db");
    fs::canonicalize(file).is_ok_and(|real| real.file_name().is_some_and(is_named))
}

fn names_nothing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn entry_of(kind: FileType) -> Entry {
    match (kind.is_symlink(), kind.is_dir()) {
        (true, _) => Entry::Link,
        (_, true) => Entry::Folder,
        _ => Entry::File,
    }
}

#[cfg(unix)]
fn is_same_file(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Without file identities, take the answer under which deny rules reach further.
#[cfg(not(unix))]
fn is_same_file(_: &fs::Metadata, _: &fs::Metadata) -> bool {
    true
}
