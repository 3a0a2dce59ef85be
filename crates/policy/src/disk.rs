//! The real file system. This and `temporary/links.rs` are the only I/O in the crate.

use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::kinds::{Entry, Facts, MachineFacts, NoSandbox, Stamp};

/// The facts of this machine, read afresh for every question.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    /// The ports on which byleave listens here. No call may name them.
    pub own_ports: Vec<u16>,
    /// Without these, no line can be contained.
    pub machine: Option<Arc<dyn MachineFacts>>,
}

impl Facts for Disk {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        match fs::symlink_metadata(path) {
            Ok(metadata) => Ok(Some(entry_of(metadata.file_type()))),
            Err(error) if means_absent(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>> {
        let mut entries = Vec::new();

        for entry in fs::read_dir(folder)?.take(limit) {
            let entry = entry?;
            entries.push((entry.file_name(), entry_of(entry.file_type()?)));
        }
        Ok(entries)
    }

    fn read(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let metadata = fs::metadata(file)?;
        if !metadata.is_file() || metadata.len() > limit || is_store(file) {
            return Err(ErrorKind::InvalidData.into());
        }

        fs::read(file)
    }

    fn stamp(&self, file: &Path) -> io::Result<Stamp> {
        let metadata = fs::symlink_metadata(file)?;

        Ok(Stamp {
            size: metadata.len(),
            modified: metadata.modified()?,
        })
    }

    fn ignores_case(&self, path: &Path) -> bool {
        let usual_here = cfg!(any(windows, target_os = "macos"));

        let observed = path.ancestors().find_map(answers_to_other_case);
        observed.unwrap_or(usual_here)
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.own_ports.contains(&port)
    }

    #[cfg(unix)]
    fn user_id(&self) -> Option<u32> {
        Some(rustix::process::getuid().as_raw())
    }

    fn own_program(&self) -> Option<PathBuf> {
        std::env::current_exe().ok()
    }

    fn machine(&self) -> &dyn MachineFacts {
        self.machine.as_deref().unwrap_or(&NoSandbox)
    }
}

/// Whether the file is one of the SQLite store's. Such a file must not be opened, because closing
/// any descriptor of it drops the locks that this process holds on the store.
pub fn is_store(file: &Path) -> bool {
    let Ok(real) = fs::canonicalize(file) else {
        return false;
    };

    let name = real.file_name();
    name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"byleave.db"))
}

/// Whether the same file is found under its name in the other case. `None` when the file does not
/// exist or its name has no letters, since nothing can be learned then.
fn answers_to_other_case(path: &Path) -> Option<bool> {
    let name = path.file_name()?.to_str()?;
    let spellings = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
    let other_name = spellings.into_iter().find(|other| other != name)?;

    let metadata = fs::symlink_metadata(path).ok()?;
    let other = fs::symlink_metadata(path.with_file_name(other_name));
    Some(other.is_ok_and(|other| is_same_file(&metadata, &other)))
}

fn means_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn entry_of(file_type: FileType) -> Entry {
    if file_type.is_symlink() {
        Entry::Link
    } else if file_type.is_dir() {
        Entry::Folder
    } else {
        Entry::File
    }
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    one.dev() == other.dev() && one.ino() == other.ino()
}

/// Files have no identity to compare here, so this gives the answer under which deny rules reach
/// further.
#[cfg(not(unix))]
fn is_same_file(_: &Metadata, _: &Metadata) -> bool {
    true
}
