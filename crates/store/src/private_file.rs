//! Small files that only their user can read, and that appear whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use byleave_wire::Secret;
use tempfile::{NamedTempFile, TempPath};

use crate::StoreError;

/// A file's text without the white space around it, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Secret>, StoreError> {
    let contents = match fs::read_to_string(path) {
        Ok(contents) => Secret::new(contents),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(StoreError::file(path, error)),
    };

    // An editor may have added a byte order mark or a line break.
    let text = contents.expose().trim_start_matches('\u{feff}').trim();
    Ok(Some(Secret::new(text)))
}

/// Writes a file in place of the old one.
pub fn write(path: &Path, text: &str) -> Result<(), StoreError> {
    let written = publish(path, text, |draft| Ok(draft.persist(path)?));
    written.map_err(|error| StoreError::file(path, error))
}

/// Writes a file unless it is there. Of processes that race, one wins.
pub fn write_once(path: &Path, text: impl FnOnce() -> Secret) -> Result<(), StoreError> {
    if path.exists() {
        return Ok(());
    }

    let written = publish(path, text().expose(), |draft| {
        Ok(draft.persist_noclobber(path)?)
    });
    match written {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(StoreError::file(path, error))
        }
        _ => Ok(()),
    }
}

/// Writes and syncs a temporary file beside `path`, and has `rename` give it its name.
fn publish(
    path: &Path,
    text: &str,
    rename: impl FnOnce(TempPath) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private_folder(folder)?;

    // A temporary file is private from the start.
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;

    // It is closed before it gets its name, because closing a database's file drops every lock that
    // the process holds on it.
    rename(draft.into_temp_path())?;

    #[cfg(unix)]
    fs::File::open(folder)?.sync_all()?;
    Ok(())
}

#[cfg(unix)]
fn create_private_folder(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;

    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    close_to_others(folder)
}

#[cfg(not(unix))]
fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// Takes away other users' access to a folder that was already there.
#[cfg(unix)]
fn close_to_others(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    // A sticky folder, such as /tmp, is shared on purpose.
    const STICKY: u32 = 0o1000;
    const GROUP_AND_OTHERS: u32 = 0o077;

    let mode = fs::metadata(folder)?.permissions().mode();
    if mode & GROUP_AND_OTHERS == 0 || mode & STICKY != 0 {
        return Ok(());
    }

    match fs::set_permissions(folder, fs::Permissions::from_mode(mode & 0o700)) {
        // A mounted volume may belong to another user. Its files are private all the same.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        other => other,
    }
}
