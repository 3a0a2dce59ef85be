//! Asking Unix about a file.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;

use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Errno;

use crate::spelling::Name;
use crate::state::{FileId, Kind, State, Time};

const PERMISSION_BITS: u32 = 0o7777;

/// Whether a file that this process makes can be given this owner.
pub fn can_own(state: &State) -> bool {
    let user = rustix::process::geteuid();
    user.is_root() || user.as_raw() == state.owner.0
}

/// The state of a file that is open.
pub fn state_of(file: impl AsFd) -> io::Result<State> {
    Ok(status(file.as_fd(), OsStr::new(""))?)
}

pub fn state_at(folder: BorrowedFd, name: &OsStr) -> io::Result<Option<State>> {
    match status(folder, name) {
        Ok(state) => Ok(Some(state)),
        // No file can have a name that is too long.
        Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// With an empty name, this is about the descriptor itself.
#[cfg(target_os = "linux")]
fn status(folder: BorrowedFd, name: &OsStr) -> Result<State, Errno> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    let wanted = fs::StatxFlags::BASIC_STATS | fs::StatxFlags::BTIME;
    let found = fs::statx(folder, name, flags, wanted)?;

    let time = |time: fs::StatxTimestamp| Time(time.tv_sec, time.tv_nsec);
    let device = fs::makedev(found.stx_dev_major, found.stx_dev_minor);
    let mode = u32::from(found.stx_mode);
    let kind = kind_of(FileType::from_raw_mode(mode), folder, name)?;

    Ok(State {
        size: if kind == Kind::File {
            found.stx_size
        } else {
            0
        },
        kind,
        mode: mode & PERMISSION_BITS,
        owner: (found.stx_uid, found.stx_gid),
        modified: time(found.stx_mtime),
        changed: time(found.stx_ctime),
        id: FileId(device, found.stx_ino, time(found.stx_btime)),
        links: found.stx_nlink.into(),
        digest: None,
        attributes: None,
    })
}

/// With an empty name, this is about the descriptor itself.
#[cfg(not(target_os = "linux"))]
fn status(folder: BorrowedFd, name: &OsStr) -> Result<State, Errno> {
    let found = if name.is_empty() {
        fs::fstat(folder)?
    } else {
        fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?
    };

    let kind = kind_of(FileType::from_raw_mode(found.st_mode), folder, name)?;
    let size = found.st_size.cast_unsigned();

    Ok(State {
        size: if kind == Kind::File { size } else { 0 },
        kind,
        mode: u32::from(found.st_mode) & PERMISSION_BITS,
        owner: (found.st_uid, found.st_gid),
        modified: Time(found.st_mtime, found.st_mtime_nsec as u32),
        changed: Time(found.st_ctime, found.st_ctime_nsec as u32),
        // APFS uses no inode's number twice, and moves the time of birth with an earlier mtime.
        id: FileId(found.st_dev as u64, found.st_ino, Time::default()),
        links: found.st_nlink.into(),
        digest: None,
        attributes: None,
    })
}

fn kind_of(file_type: FileType, folder: BorrowedFd, name: &OsStr) -> Result<Kind, Errno> {
    Ok(match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => {
            let target = fs::readlinkat(folder, name, Vec::new())?;
            Kind::Link(Name::of(OsString::from_vec(target.into_bytes())))
        }
        FileType::Fifo => Kind::Pipe,
        FileType::Socket => Kind::Socket,
        _ => Kind::Device,
    })
}
