//! A name in a folder that is held open.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, RawMode, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::attributes::{self, where_permitted};
use super::status::{state_at, state_of};
use crate::state::{Attributes, Kind, State, Time};

/// Opens a folder only to reach what is in it. On Linux that needs no right to list it.
#[cfg(target_os = "linux")]
const TO_SEARCH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(SAFELY);
#[cfg(not(target_os = "linux"))]
const TO_SEARCH: OFlags = OFlags::DIRECTORY.union(SAFELY);

const SAFELY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

pub struct Place {
    folder: OwnedFd,
    name: OsString,
}

impl Place {
    /// `None` if a folder on the way is missing, or is a link or a file.
    pub fn find(path: &Path) -> io::Result<Option<Self>> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(None);
        };
        if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
            return Err(io::Error::other("it is not a real path"));
        }

        match open_folder(folder) {
            Ok(folder) => Ok(Some(Self {
                folder,
                name: name.to_owned(),
            })),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn state(&self) -> io::Result<Option<State>> {
        state_at(self.folder.as_fd(), &self.name)
    }

    pub fn folder_state(&self) -> io::Result<State> {
        state_of(&self.folder)
    }

    /// `None` if they cannot be read. Only files and folders have any that a user can set.
    pub fn attributes(&self, state: &State) -> io::Result<Option<Attributes>> {
        if !state.is_file() && !state.is_folder() {
            return Ok(None);
        }

        match self.open(OFlags::RDONLY) {
            Ok(file) => attributes::read(&file).map(Some),
            Err(Errno::ACCESS) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn open_to_read(&self) -> io::Result<File> {
        self.open_as_owner(OFlags::RDONLY, 0o400)
    }

    pub fn open_to_write(&self) -> io::Result<File> {
        self.open_as_owner(OFlags::WRONLY, 0o200)
    }

    /// An owner can always give itself a right, so a file's mode does not keep it out.
    fn open_as_owner(&self, access: OFlags, right: u32) -> io::Result<File> {
        match self.open(access) {
            Err(Errno::ACCESS) => {}
            other => return Ok(other?),
        }

        let state = self.state()?.ok_or(Errno::NOENT)?;
        self.set_mode(state.mode | right).or(Err(Errno::ACCESS))?;
        let opened = self.open(access);
        self.set_mode(state.mode)?;
        Ok(opened?)
    }

    fn open(&self, access: OFlags) -> Result<File, Errno> {
        // If a pipe has taken the file's place, this must not wait for its other end.
        let flags = access | SAFELY | OFlags::NONBLOCK | OFlags::NOCTTY;
        fs::openat(&self.folder, &self.name, flags, Mode::empty()).map(File::from)
    }

    /// The names in the folder that is here.
    pub fn list(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();

        for entry in fs::Dir::new(self.open_to_read()?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }

        Ok(names)
    }

    /// Makes an empty, private file.
    pub fn create_file(&self) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | SAFELY;
        Ok(fs::openat(&self.folder, &self.name, flags, mode_of(0o600))?.into())
    }

    /// Makes anything but an ordinary file.
    pub fn create(&self, kind: &Kind) -> io::Result<()> {
        let (folder, name) = (&self.folder, &self.name);

        match kind {
            Kind::Folder => fs::mkdirat(folder, name, mode_of(0o700))?,
            Kind::Link(target) => fs::symlinkat(&target.0, folder, name)?,
            #[cfg(target_os = "linux")]
            Kind::Pipe => fs::mkfifoat(folder, name, mode_of(0o600))?,
            #[cfg(target_os = "linux")]
            Kind::Socket => fs::mknodat(folder, name, fs::FileType::Socket, mode_of(0o600), 0)?,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }

        Ok(())
    }

    /// Gives what is here another name, in the journal's own folder.
    pub fn link_into(&self, kept: &Path) -> io::Result<()> {
        Ok(fs::linkat(
            &self.folder,
            &self.name,
            CWD,
            kept,
            AtFlags::empty(),
        )?)
    }

    pub fn link_to(&self, new: &Self) -> io::Result<()> {
        let flags = AtFlags::empty();
        Ok(fs::linkat(
            &self.folder,
            &self.name,
            &new.folder,
            &new.name,
            flags,
        )?)
    }

    pub fn rename_to(&self, new: &Self) -> io::Result<()> {
        Ok(fs::renameat(
            &self.folder,
            &self.name,
            &new.folder,
            &new.name,
        )?)
    }

    pub fn exchange_with(&self, other: &Self) -> io::Result<()> {
        let flags = fs::RenameFlags::EXCHANGE;
        Ok(fs::renameat_with(
            &self.folder,
            &self.name,
            &other.folder,
            &other.name,
            flags,
        )?)
    }

    /// A folder must be empty.
    pub fn remove(&self, state: &State) -> io::Result<()> {
        let flags = if state.is_folder() {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        Ok(fs::unlinkat(&self.folder, &self.name, flags)?)
    }

    /// Sets the owner where that is permitted, the attributes, the mode and the time.
    pub fn set_metadata(&self, wanted: &State) -> io::Result<()> {
        let present = self.state()?.ok_or(Errno::NOENT)?;

        // This comes first, as it clears the set-id bits.
        if present.owner != wanted.owner {
            let user = Some(Uid::from_raw(wanted.owner.0));
            let group = Some(Gid::from_raw(wanted.owner.1));
            let flags = AtFlags::SYMLINK_NOFOLLOW;
            where_permitted(fs::chownat(&self.folder, &self.name, user, group, flags))?;
        }

        if let Some(attributes) = &wanted.attributes
            && self.attributes(&present)?.as_ref() != Some(attributes)
        {
            where_permitted(self.change_mode(present.mode | 0o600))?;
            attributes::write(&self.open_to_read()?, attributes)?;
        }

        let present = self.state()?.ok_or(Errno::NOENT)?;
        if present.mode != wanted.mode && !matches!(wanted.kind, Kind::Link(_)) {
            // A program must not come to run as someone whom it did not run as before.
            let set_id_bits = if present.owner == wanted.owner {
                0
            } else {
                0o6000
            };
            self.set_mode(wanted.mode & !set_id_bits)?;
        }

        self.set_modified(wanted.modified)
    }

    pub fn set_modified(&self, Time(seconds, nanoseconds): Time) -> io::Result<()> {
        let times = Timestamps {
            last_access: Timespec {
                tv_sec: 0,
                tv_nsec: fs::UTIME_OMIT,
            },
            last_modification: Timespec {
                tv_sec: seconds,
                tv_nsec: nanoseconds.into(),
            },
        };

        let flags = AtFlags::SYMLINK_NOFOLLOW;
        where_permitted(fs::utimensat(&self.folder, &self.name, &times, flags))
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        Ok(self.change_mode(mode)?)
    }

    /// Linux's `fchmodat` always follows a link, so the inode is held first.
    #[cfg(target_os = "linux")]
    fn change_mode(&self, mode: u32) -> Result<(), Errno> {
        use std::os::fd::AsRawFd;

        let held = fs::openat(
            &self.folder,
            &self.name,
            OFlags::PATH | SAFELY,
            Mode::empty(),
        )?;
        if fs::FileType::from_raw_mode(fs::fstat(&held)?.st_mode) == fs::FileType::Symlink {
            return Err(Errno::LOOP);
        }
        fs::chmod(format!("/proc/self/fd/{}", held.as_raw_fd()), mode_of(mode))
    }

    #[cfg(not(target_os = "linux"))]
    fn change_mode(&self, mode: u32) -> Result<(), Errno> {
        fs::chmodat(
            &self.folder,
            &self.name,
            mode_of(mode),
            AtFlags::SYMLINK_NOFOLLOW,
        )
    }
}

fn mode_of(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as RawMode)
}

fn open_folder(path: &Path) -> Result<OwnedFd, Errno> {
    // One call does it, except on an old kernel or for a path that is longer than the kernel takes.
    #[cfg(target_os = "linux")]
    match fs::openat2(
        CWD,
        path,
        TO_SEARCH,
        Mode::empty(),
        fs::ResolveFlags::NO_SYMLINKS,
    ) {
        Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => {}
        other => return other,
    }

    let mut folder = fs::open("/", TO_SEARCH, Mode::empty())?;
    for name in path.iter().skip(1) {
        folder = fs::openat(&folder, name, TO_SEARCH, Mode::empty())?;
    }
    Ok(folder)
}
