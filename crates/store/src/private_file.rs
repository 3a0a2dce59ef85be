//! Small files that only their user can read, and that appear whole or not at all.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::Path;

use byleave_wire::Secret;
use tempfile::{NamedTempFile, TempPath};

use crate::StoreError;

/// A file's text without the white space around it, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Secret>, StoreError> {
    match fs::read_to_string(path).map(Secret::new) {
        Ok(text) => Ok(Some(Secret::new(
            text.expose().trim_start_matches('\u{feff}').trim(),
        ))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(StoreError::file(path, error)),
    }
}

/// Writes a file in place of the old one.
pub fn write(path: &Path, text: &str) -> Result<(), StoreError> {
    publish(path, text, |draft| Ok(draft.persist(path)?))
        .map_err(|error| StoreError::file(path, error))
}

/// Writes a file unless it is there. Of processes that race, one wins.
pub fn write_once(path: &Path, text: impl FnOnce() -> Secret) -> Result<(), StoreError> {
    if path.exists() {
        return Ok(());
    }
    match publish(path, text().expose(), |draft| {
        Ok(draft.persist_noclobber(path)?)
    }) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(StoreError::file(path, error))
        }
        _ => Ok(()),
    }
}

fn publish(
    path: &Path,
    text: &str,
    put: impl FnOnce(TempPath) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    #[cfg(unix)]
    close_to_others(folder)?;
    // A temporary file is private from the start.
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    // It is closed before it gets its name: closing a database file drops every lock that the process has on it.
    put(draft.into_temp_path())?;
    #[cfg(unix)]
    fs::File::open(folder)?.sync_all()?;
    Ok(())
}

#[cfg(unix)]
fn close_to_others(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    // A sticky folder, such as /tmp, is shared on purpose.
    const STICKY: u32 = 0o1000;
    let mode = fs::metadata(folder)?.permissions().mode();
    if mode & 0o077 == 0 || mode & STICKY != 0 {
        return Ok(());
    }
    match fs::set_permissions(folder, fs::Permissions::from_mode(mode & 0o700)) {
        // A mounted volume may belong to another user. The files in it are private all the same.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        other => other,
    }
}
