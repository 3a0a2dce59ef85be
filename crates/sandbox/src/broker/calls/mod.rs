//! The brokered system calls, in a form that no longer depends on the caller's memory.

mod arguments;
mod changes;
#[cfg(target_arch = "x86_64")]
mod legacy;
mod table;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;

use rustix::fs::{AtFlags, XattrFlags};
use rustix::fs::{FileType, Gid, Mode, OFlags, RenameFlags, ResolveFlags, Timestamps, Uid};
use rustix::io::{Errno, Result};

use self::arguments::Arguments;
use super::Brokered;
use super::caller::Caller;
use super::listener::Notification;
use super::lock::Hold;

/// The calls that libc does not name everywhere. Each has one number on every architecture.
pub(super) mod numbers {
    use libc::c_long;

    pub const FCHMODAT2: c_long = 452;
    pub const SETXATTRAT: c_long = 463;
    pub const REMOVEXATTRAT: c_long = 466;
    pub const OPEN_TREE_ATTR: c_long = 467;
    pub const FILE_SETATTR: c_long = 469;

    /// Every call up to this one has been checked for what it can do to a file.
    pub const NEWEST_KNOWN: c_long = FILE_SETATTR;
}

/// A system call's number, and how to read its arguments.
type Decoder = (libc::c_long, fn(&Arguments) -> Result<Call>);

pub(super) enum Call {
    Open(Open),
    Make(Place, Node),
    Remove(Place, AtFlags),
    Rename(Place, Place, RenameFlags),
    Link(Subject, Place),
    Change(Subject, Change),
    /// Gives a Unix socket a name in the file system.
    Bind(RawFd, Place),
    /// Gives a socket any other address.
    BindElsewhere,
    Socket(RawFd, SocketCall),
    Execute(Subject),
    ChangeRoot,
}

/// A path as the caller wrote it.
pub(super) struct Place {
    /// The descriptor of the folder in which a relative path starts, or `AT_FDCWD`.
    pub base: RawFd,
    pub text: OsString,
    /// The path of that folder, once it has been looked up.
    pub base_path: OnceCell<PathBuf>,
}

/// An existing file, as the caller named it.
pub(super) enum Subject {
    Path {
        place: Place,
        follow: bool,
    },
    /// A descriptor, which must be open for reading or writing.
    Descriptor(RawFd),
    /// Any descriptor, or `AT_FDCWD`.
    Handle(RawFd),
}

pub(super) struct Open {
    pub place: Place,
    pub flags: OFlags,
    pub mode: Mode,
    /// What openat2(2) adds. That call's flags lie in memory, where the caller can change them.
    pub resolve: Option<ResolveFlags>,
}

/// Something to make, other than by opening it.
pub(super) enum Node {
    Folder(Mode),
    Symlink(OsString),
    Other(FileType, Mode),
}

/// A change to an existing file that needs no open descriptor.
pub(super) enum Change {
    Length(u64),
    Mode(Mode),
    Owner(Option<Uid>, Option<Gid>),
    Times(Timestamps),
    SetAttribute(OsString, Vec<u8>, XattrFlags),
    RemoveAttribute(OsString),
}

pub(super) enum SocketCall {
    /// Connects to this `sockaddr`.
    Connect(Vec<u8>),
    /// Listens with this backlog.
    Listen(i32),
}

/// The numbers of the calls that go to the broker.
pub(super) fn brokered(kinds: Brokered) -> impl Iterator<Item = libc::c_long> {
    decoders(kinds).map(|&(number, _)| number)
}

fn decoders(kinds: Brokered) -> impl Iterator<Item = &'static Decoder> {
    let socket_calls = match kinds {
        Brokered::Files => &[],
        Brokered::FilesAndSockets => table::SOCKET_CALLS,
    };
    let decoders = table::CALLS.iter().chain(socket_calls);

    #[cfg(target_arch = "x86_64")]
    let decoders = decoders.chain(legacy::CALLS);

    decoders
}

impl Call {
    /// Copies all that the call's arguments point to.
    pub fn read(notification: &Notification) -> Result<Self> {
        let mut decoders = decoders(Brokered::FilesAndSockets);
        let found = decoders.find(|(number, _)| *number == notification.number);
        let (_, decode) = found.ok_or(Errno::NOSYS)?;

        decode(&Arguments {
            caller: Caller::new(notification.thread),
            values: notification.arguments,
        })
    }

    pub fn lock_needed(&self) -> Hold {
        match self {
            Self::Open(open) if !open.may_change() => Hold::Nothing,
            Self::BindElsewhere | Self::Socket(..) => Hold::Nothing,
            Self::Execute(_) | Self::ChangeRoot => Hold::Nothing,
            Self::Open(_) | Self::Make(..) | Self::Remove(..) | Self::Change(..) => Hold::Shared,
            Self::Rename(..) | Self::Link(..) | Self::Bind(..) => Hold::Exclusive,
        }
    }

    /// The path to name if the call fails.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Open(Open { place, .. })
            | Self::Make(place, _)
            | Self::Remove(place, _)
            | Self::Rename(_, place, _)
            | Self::Link(_, place)
            | Self::Bind(_, place)
            | Self::Change(Subject::Path { place, .. }, _)
            | Self::Execute(Subject::Path { place, .. }) => Some(place),
            _ => None,
        }
    }
}

impl Place {
    pub fn new(base: RawFd, text: impl Into<OsString>) -> Self {
        Self {
            base,
            text: text.into(),
            base_path: OnceCell::new(),
        }
    }
}

impl Open {
    pub fn reads(&self) -> bool {
        self.flags & OFlags::ACCMODE != OFlags::WRONLY
    }

    pub fn has_write_access(&self) -> bool {
        self.flags & OFlags::ACCMODE != OFlags::RDONLY
    }

    /// Linux also empties a file that is opened only for reading.
    pub fn writes(&self) -> bool {
        self.has_write_access() || self.flags.contains(OFlags::TRUNC)
    }

    fn may_change(&self) -> bool {
        self.writes() || self.flags.contains(OFlags::CREATE)
    }
}
