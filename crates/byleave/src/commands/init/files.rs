//! Reading and replacing files that belong to someone else.

use std::io::{self, Write};
use std::{fs, path::Path};

use anyhow::{Context as _, Result, bail};

pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("its encoding is not UTF-8; save it again as UTF-8")
        }
        other => Ok(Some(other?)),
    }
}

/// All at once, through a link if it is one, and with the permissions that it had. `None` removes it.
pub fn replace(path: &Path, text: Option<&str>) -> Result<()> {
    let replacing = || -> io::Result<()> {
        let Some(text) = text else {
            return fs::remove_file(path);
        };
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        copy.write_all(text.as_bytes())?;
        if let Ok(metadata) = fs::metadata(&real) {
            copy.as_file().set_permissions(metadata.permissions())?;
        }
        copy.as_file().sync_all()?;
        Ok(copy.persist(&real).map(drop)?)
    };
    replacing().with_context(|| format!("cannot write {}", path.display()))
}
