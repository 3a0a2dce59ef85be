//! Files and folders that only their user can reach.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use byleave_wire::random_id;
use parking_lot::Mutex;

use crate::StoreError;

/// Creates an empty private file, and its folder, unless it is there.
pub fn ensure(path: &Path) -> Result<(), StoreError> {
    // Closing a file drops every lock that this process has on it, so no thread may open the database meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    if path.exists() {
        Ok(())
    } else {
        or_exists(create(path).map(drop)).map_err(|error| StoreError::file(path, error))
    }
}

/// Writes a whole file, unless another process has written it first.
pub fn write_once(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    publish(path, bytes, |draft| or_exists(fs::hard_link(draft, path)))
}

/// Writes a whole file in place of the old one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    publish(path, bytes, |draft| fs::rename(draft, path))
}

/// A file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, StoreError> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(StoreError::file(path, error)),
    }
}

fn publish(path: &Path, bytes: &[u8], put: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), StoreError> {
    let draft = path.with_extension(random_id());
    let written = create(&draft).and_then(|mut file| {
        file.write_all(bytes)?;
        file.sync_all()?;
        put(&draft)
    });
    // After a rename there is no draft left to remove.
    let _ = fs::remove_file(&draft);
    written.map_err(|error| StoreError::file(path, error))
}

fn create(path: &Path) -> io::Result<File> {
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    if let Some(parent) = path.parent() {
        folder.recursive(true).create(parent)?;
        #[cfg(unix)]
        close_to_others(parent)?;
    }
    file.write(true).create_new(true).open(path)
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

fn or_exists(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}
