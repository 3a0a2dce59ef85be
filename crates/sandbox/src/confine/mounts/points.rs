//! Makes the mount points and links of the new root.
//!
//! Many of them lie in private folders, which keep what earlier runs left and which a running
//! process may be changing. So no link is followed, and a leftover of the wrong type is replaced.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);
const FILE_MODE: Mode = Mode::from_raw_mode(0o644);

/// Opens the folder at this path, which is made if need be.
pub(super) fn folder(path: &Path) -> io::Result<OwnedFd> {
    let (parent, name) = open_parent(path)?;

    open_or_make_folder(&parent, name)
}

/// Opens the file at this path, which is made if need be. A link counts as a file.
pub(super) fn file(path: &Path) -> io::Result<OwnedFd> {
    let (parent, name) = open_parent(path)?;

    if let Ok(found) = open_entry(&parent, name) {
        if !is_folder(&found)? {
            return Ok(found);
        }
        remove_leftover(&parent, name)?;
    }

    let made = rustix::fs::mknodat(&parent, name, FileType::RegularFile, FILE_MODE, 0);
    allow_existing(made)?;

    open_entry(&parent, name)
}

/// Makes a symbolic link, unless the confined program keeps a folder of its own there.
pub(super) fn link(path: &Path, target: &Path) -> io::Result<()> {
    let (parent, name) = open_parent(path)?;

    if let Ok(old_target) = rustix::fs::readlinkat(&parent, name, Vec::new())
        && old_target.as_bytes() == target.as_os_str().as_encoded_bytes()
    {
        return Ok(());
    }

    let _ = remove_leftover(&parent, name);
    allow_existing(rustix::fs::symlinkat(target, &parent, name))
}

pub(super) fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    let status = rustix::fs::fstat(file)?;

    Ok(FileType::from_raw_mode(status.st_mode).is_dir())
}

/// Opens the folder that holds an absolute path, making the folders on the way.
fn open_parent(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let (Some(parent_path), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(Errno::INVAL.into());
    };

    let mut parent = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;

    for step in parent_path.iter().skip(1) {
        parent = open_or_make_folder(&parent, step)?;
    }

    Ok((parent, name))
}

fn open_or_make_folder(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::DIRECTORY | OFlags::CLOEXEC;

    if let Ok(found) = rustix::fs::openat(parent, name, flags, Mode::empty()) {
        return Ok(found);
    }

    let _ = rustix::fs::unlinkat(parent, name, AtFlags::empty());
    allow_existing(rustix::fs::mkdirat(parent, name, FOLDER_MODE))?;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

fn open_entry(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;

    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

/// Removes a file, a link or an empty folder.
fn remove_leftover(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    if rustix::fs::unlinkat(parent, name, AtFlags::empty()).is_ok() {
        return Ok(());
    }

    Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}

/// Another run may have just made the same entry.
fn allow_existing(outcome: rustix::io::Result<()>) -> io::Result<()> {
    match outcome {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
