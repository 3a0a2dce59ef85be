//! Reading and replacing files that belong to the user or to a client.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Result, SetupError};

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let cause = match fs::read_to_string(path) {
        Ok(text) => return Ok(Some(text)),
        Err(cause) => cause,
    };

    let path = path.to_owned();
    match cause.kind() {
        io::ErrorKind::NotFound => Ok(None),
        io::ErrorKind::InvalidData => Err(SetupError::NotUtf8(path)),
        _ => Err(SetupError::Read { path, cause }),
    }
}

/// Replaces the file atomically, or removes it if `text` is `None`. A link stays a link, and the
/// file keeps its permissions.
pub fn replace(path: &Path, text: Option<&str>) -> Result<()> {
    let replaced = match text {
        Some(text) => write_atomically(path, text),
        None => fs::remove_file(path),
    };

    replaced.map_err(|cause| SetupError::Write {
        path: path.to_owned(),
        cause,
    })
}

/// Whether the two paths are the same, or lead to the same place.
pub fn is_same(first: &Path, second: &Path) -> bool {
    if first == second {
        return true;
    }

    match (first.canonicalize(), second.canonicalize()) {
        (Ok(first), Ok(second)) => first == second,
        _ => false,
    }
}

fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    // A file that does not exist yet has no canonical path.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder)?;

    let mut copy = NamedTempFile::new_in(folder)?;
    copy.write_all(text.as_bytes())?;
    if let Ok(metadata) = fs::metadata(&target) {
        copy.as_file().set_permissions(metadata.permissions())?;
    }
    copy.as_file().sync_all()?;

    copy.persist(&target)?;
    Ok(())
}
