//! Small files that only their owner can read, and that appear whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use byleave_wire::Secret;
use tempfile::NamedTempFile;

use crate::AuthError;

pub fn read(path: &Path) -> Result<Option<Secret>, AuthError> {
    match std::fs::read_to_string(path).map(Secret::new) {
        Ok(text) => Ok(Some(Secret::new(text.expose().trim_start_matches('\u{feff}').trim()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(AuthError::File { path: path.into(), cause }),
    }
}

pub fn write(path: &Path, content: &Secret) -> Result<(), AuthError> {
    let replace = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        // A temporary file is private from the start.
        let mut file = NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", content.expose())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        #[cfg(unix)]
        std::fs::File::open(folder)?.sync_all()?;
        Ok(())
    };
    replace().map_err(|cause| AuthError::File { path: path.into(), cause })
}

pub fn remove(path: &Path) -> Result<(), AuthError> {
    match std::fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(AuthError::File { path: path.into(), cause }),
        _ => Ok(()),
    }
}
