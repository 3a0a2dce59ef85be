//! What a lookup finds.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags, StatxFlags};
use rustix::io::{Errno, Result};

/// What the kernel adds to the path of an open file that has been removed.
const REMOVED: &[u8] = b" (deleted)";

/// An existing file, folder or link.
pub(in crate::broker) struct Found {
    pub file: OwnedFd,
    pub status: Status,
    pub name: Name,
    /// The paths that it was reached by, before each link on the way was followed.
    pub aliases: Vec<PathBuf>,
}

pub(in crate::broker) enum Name {
    Real(RealPath),
    /// No path in the sandbox leads to it: it is a pipe, or has been removed, or lies outside.
    Lost {
        /// What the kernel calls it.
        last: RealPath,
        /// The flags of the caller's own descriptor, if it was reached through one.
        held_for: Option<OFlags>,
    },
}

/// A path that holds no link.
#[derive(Clone)]
pub(in crate::broker) struct RealPath {
    pub path: PathBuf,
    pub area: Area,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::broker) enum Area {
    /// The user's own files. Every rule applies, and changes are journalled.
    Journalled,
    /// Only what the sandbox's processes have made. No rule applies.
    Temporary,
    /// Anything else. The rules on reading apply, and the mounts decide about changes.
    Other,
}

/// A name in a folder, which may or may not be taken.
pub(in crate::broker) struct Entry {
    pub folder: OwnedFd,
    /// The name as it was written, with any slashes after it.
    pub name: OsString,
    pub real: RealPath,
    pub aliases: Vec<PathBuf>,
    /// The mount of the folder.
    pub mount: u64,
}

/// Where a path ends.
pub(in crate::broker) enum Reached {
    File(Found),
    Vacancy(Entry),
}

/// A file's device and inode numbers.
pub(in crate::broker) type Identity = (u64, u64);

#[derive(Clone, Copy)]
pub(in crate::broker) struct Status {
    pub kind: FileType,
    pub mode: Mode,
    pub links: usize,
    pub identity: Identity,
    pub mount: u64,
    /// Which device it stands for, if it is one.
    pub device: u64,
}

impl Found {
    pub fn real_path(&self) -> Option<&RealPath> {
        match &self.name {
            Name::Real(real) => Some(real),
            Name::Lost { .. } => None,
        }
    }

    pub fn was_removed_from_journalled(&self) -> bool {
        match &self.name {
            Name::Real(_) => false,
            Name::Lost { last, .. } => last.is_journalled() && last.before_removal().is_some(),
        }
    }
}

impl RealPath {
    /// A path beneath this one, with no mount on the way.
    pub fn join(&self, relative: &Path) -> Self {
        Self {
            path: self.path.join(relative),
            area: self.area,
        }
    }

    pub fn is_journalled(&self) -> bool {
        self.area == Area::Journalled
    }

    /// The path that a removed file last had.
    pub fn before_removal(&self) -> Option<Self> {
        let path = self.path.as_os_str().as_bytes().strip_suffix(REMOVED)?;

        Some(Self {
            path: PathBuf::from(OsStr::from_bytes(path)),
            area: self.area,
        })
    }
}

impl Entry {
    /// What has this name, if anything does. A link is not followed.
    pub fn occupant(&self) -> Result<Option<Status>> {
        match Status::at(&self.folder, self.bare_name()) {
            Ok(status) => Ok(Some(status)),
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    /// Whether names may be made and removed in its folder.
    pub fn check_permission_to_change(&self) -> Result<()> {
        rustix::fs::accessat(&self.folder, ".", Access::WRITE_OK, AtFlags::EACCESS)
    }

    /// Whether the name is `.` or `..`, which the kernel never makes, removes or renames.
    pub fn is_dots(&self) -> bool {
        self.bare_name() == "." || self.bare_name() == ".."
    }

    pub fn has_trailing_slash(&self) -> bool {
        self.name.as_bytes().ends_with(b"/")
    }

    fn bare_name(&self) -> &OsStr {
        let mut parts = self.name.as_bytes().split(|&byte| byte == b'/');

        OsStr::from_bytes(parts.next().unwrap_or_default())
    }
}

impl Status {
    pub fn of(file: impl AsFd) -> Result<Self> {
        Self::at(file, "")
    }

    /// A link in the last component is not followed.
    pub fn at(folder: impl AsFd, path: impl AsRef<Path>) -> Result<Self> {
        let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW;
        let wanted = StatxFlags::TYPE
            | StatxFlags::MODE
            | StatxFlags::NLINK
            | StatxFlags::INO
            | StatxFlags::MNT_ID;

        let status = rustix::fs::statx(folder, path.as_ref(), flags, wanted)?;
        let file_system = rustix::fs::makedev(status.stx_dev_major, status.stx_dev_minor);

        Ok(Self {
            kind: FileType::from_raw_mode(status.stx_mode.into()),
            mode: Mode::from_raw_mode(status.stx_mode.into()),
            links: status.stx_nlink as usize,
            identity: (file_system, status.stx_ino),
            mount: status.stx_mnt_id,
            device: rustix::fs::makedev(status.stx_rdev_major, status.stx_rdev_minor),
        })
    }
}
