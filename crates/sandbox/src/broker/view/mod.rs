//! The file system as the confined processes see it.
//!
//! Every lookup starts at their root, and ends with a handle and a path that holds no link. What is
//! judged by that path is then done to that handle, so nothing can be swapped in between.

mod files;
mod mounts;
mod processes;
mod spelling;
mod tree;
mod walk;

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use self::mounts::Mounts;
use self::spelling::{relative, split_last_name};
use self::walk::Walk;
use super::caller::Caller;
use super::calls::{Place, Subject};

pub(super) use files::{Area, Entry, Found, Identity, Name, Reached, RealPath, Status};

/// Opens a file without reading it, and so without any effect on it.
pub(super) const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub(super) struct View {
    root: OwnedFd,
    /// The broker's own `/proc/self/fd`, through which a handle is opened properly.
    own_descriptors: OwnedFd,
    mounts: Mounts,
    /// Whether any process has called chroot(2), so that each caller's root must be looked up.
    roots_may_differ: bool,
}

/// How a path is to be followed.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    /// Whether a link in the last component is followed.
    pub follow: bool,
    pub restrictions: ResolveFlags,
}

impl Lookup {
    pub fn plain(follow: bool) -> Self {
        Self {
            follow,
            restrictions: ResolveFlags::empty(),
        }
    }
}

impl View {
    pub fn new(root: OwnedFd, writable: Vec<PathBuf>, temporary: Vec<PathBuf>) -> Result<Self> {
        Ok(Self {
            root,
            own_descriptors: rustix::fs::open("/proc/self/fd", HANDLE, Mode::empty())?,
            mounts: Mounts::new(writable, temporary),
            roots_may_differ: false,
        })
    }

    /// Learns the mounts from the first caller, which has run none of the confined code yet.
    pub fn prepare_for(&mut self, caller: Caller) -> Result<()> {
        self.mounts.load_once(caller, &self.root)
    }

    pub fn expect_other_roots(&mut self) {
        self.roots_may_differ = true;
    }

    pub fn roots_may_differ(&self) -> bool {
        self.roots_may_differ
    }

    pub fn root(&self) -> &OwnedFd {
        &self.root
    }

    pub fn writable(&self) -> &[PathBuf] {
        self.mounts.writable()
    }

    /// Whether moving or removing this path would take a mount with it.
    pub fn holds_a_mount(&self, path: &Path) -> bool {
        self.mounts.any_at_or_beneath(path)
    }

    /// The existing file that a call names.
    pub fn subject(&self, caller: Caller, subject: &Subject) -> Result<Found> {
        match subject {
            Subject::Path { place, follow } => self.find(caller, place, Lookup::plain(*follow)),
            Subject::Handle(libc::AT_FDCWD) => self.find_real(&caller.read_link("cwd")?),
            Subject::Handle(number) => self.identify(caller.descriptor(*number)?),
            Subject::Descriptor(number) => {
                let file = caller.descriptor(*number)?;

                if rustix::fs::fcntl_getfl(&file)?.contains(OFlags::PATH) {
                    return Err(Errno::BADF);
                }

                self.identify(file)
            }
        }
    }

    pub fn find(&self, caller: Caller, place: &Place, lookup: Lookup) -> Result<Found> {
        self.find_text(caller, place, &place.text, lookup)
    }

    /// The file that a path leads to, or else the name under which opening it would make one.
    pub fn reach(&self, caller: Caller, place: &Place, lookup: Lookup) -> Result<Reached> {
        match self.find_without_links(caller, place, &place.text, lookup) {
            Ok(found) => Ok(Reached::File(found)),
            Err(Errno::NOENT) => Ok(Reached::Vacancy(self.entry(caller, place)?)),
            Err(Errno::LOOP) => Walk::new(self, caller, place, lookup)?.along(&place.text),
            Err(errno) => Err(errno),
        }
    }

    /// The last name of a path, and the folder that it is in.
    pub fn entry(&self, caller: Caller, place: &Place) -> Result<Entry> {
        let (folder, name) = split_last_name(&place.text)?;
        let folder = self.find_text(caller, place, folder, Lookup::plain(true))?;

        self.entry_in(folder, name)
    }

    /// The file at a path that holds no link, except perhaps as its last name.
    pub fn find_real(&self, path: &Path) -> Result<Found> {
        let file = self.open_real(path, HANDLE | OFlags::NOFOLLOW)?;

        self.found_at(file, path.to_owned())
    }

    /// The entry for a path that holds no link.
    pub fn entry_real(&self, path: &Path) -> Result<Entry> {
        let (folder, name) = split_last_name(path.as_os_str())?;

        self.entry_in(self.find_real(Path::new(folder))?, name)
    }

    /// Opens the very file that a handle stands for. The kernel checks its permissions as usual.
    pub fn reopen(&self, file: &OwnedFd, flags: OFlags) -> Result<OwnedFd> {
        let (folder, name) = self.link_to(file);
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;

        rustix::fs::openat(folder, name, flags, Mode::empty())
    }

    /// A folder and the name of a link in it, by which any call can be made on a handle's file.
    pub fn link_to(&self, file: &OwnedFd) -> (&OwnedFd, String) {
        (&self.own_descriptors, file.as_raw_fd().to_string())
    }

    fn find_text(
        &self,
        caller: Caller,
        place: &Place,
        text: &OsStr,
        lookup: Lookup,
    ) -> Result<Found> {
        match self.find_without_links(caller, place, text, lookup) {
            Err(Errno::LOOP) => match Walk::new(self, caller, place, lookup)?.along(text)? {
                Reached::File(found) => Ok(found),
                Reached::Vacancy(_) => Err(Errno::NOENT),
            },
            outcome => outcome,
        }
    }

    /// Most paths are real as they are written, and the kernel follows those in one call. For any
    /// other this fails with `ELOOP`.
    fn find_without_links(
        &self,
        caller: Caller,
        place: &Place,
        text: &OsStr,
        lookup: Lookup,
    ) -> Result<Found> {
        if text.is_empty() {
            return Err(Errno::NOENT);
        }

        let goes_up = Path::new(text).iter().any(|name| name == "..");
        if goes_up || !lookup.restrictions.is_empty() {
            return Err(Errno::LOOP);
        }

        let mut flags = HANDLE;
        flags.set(OFlags::NOFOLLOW, !lookup.follow);

        let path = self.start_of(caller, place)?.join(relative(text));
        let file = self.open_real(&path, flags)?;

        self.found_at(file, path.components().collect())
    }

    fn open_real(&self, path: &Path, flags: OFlags) -> Result<OwnedFd> {
        let restrictions = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;

        rustix::fs::openat2(&self.root, path, flags, Mode::empty(), restrictions)
    }

    fn found_at(&self, file: OwnedFd, path: PathBuf) -> Result<Found> {
        let status = Status::of(&file)?;
        self.mounts.check_unmoved(&self.root, &path, status.mount)?;

        Ok(Found {
            file,
            status,
            name: Name::Real(self.real_path(path, status.mount)),
            aliases: Vec::new(),
        })
    }

    fn entry_in(&self, folder: Found, name: &OsStr) -> Result<Entry> {
        if !folder.status.kind.is_dir() {
            return Err(Errno::NOTDIR);
        }

        let folder_path = folder.real_path().ok_or(Errno::NOENT)?;
        let path = folder_path.path.join(name).components().collect();
        let aliases = folder.aliases.iter().map(|alias| alias.join(name));

        Ok(Entry {
            real: self.real_path(path, folder.status.mount),
            aliases: aliases.collect(),
            name: name.to_owned(),
            mount: folder.status.mount,
            folder: folder.file,
        })
    }

    fn real_path(&self, path: PathBuf, mount: u64) -> RealPath {
        let area = self.mounts.area_of(&path, mount);

        RealPath { path, area }
    }

    /// Finds an open file again beneath the root, since its descriptor may have come from outside.
    fn identify(&self, file: OwnedFd) -> Result<Found> {
        let status = Status::of(&file)?;

        let (folder, name) = self.link_to(&file);
        let label = rustix::fs::readlinkat(folder, name, Vec::new())?;
        let label = PathBuf::from(OsString::from_vec(label.into_bytes()));

        if label.is_absolute()
            && let Ok(found) = self.find_real(&label)
            && found.status.identity == status.identity
        {
            return Ok(found);
        }

        Ok(Found {
            file,
            status,
            name: Name::Lost {
                last: self.real_path(label, status.mount),
                held_for: None,
            },
            aliases: Vec::new(),
        })
    }
}

/// A path that leads the broker to a handle's file, for calls that take no folder.
pub(super) fn own_path(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
