//! The questions that judging may ask about the machine. Judging does no other I/O.

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The size of the largest text that judging reads.
pub(super) const MAX_TEXT_BYTES: u64 = 1 << 20;

/// All that judging learns about the world. [`Disk`](crate::Disk) answers from the real machine.
pub trait Facts {
    /// What is at `path`, without following a link in its last component. `None` when nothing is.
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>>;

    /// The target of a symbolic link, as the link spells it.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;

    /// At most `limit` of a folder's entries, in any order.
    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>>;

    /// The contents of a regular file of at most `limit` bytes. After an error, judging assumes the
    /// worst about what the file says.
    fn read(&self, _file: &Path, _limit: u64) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The text of a small file, such as `.gitignore`.
    fn read_text(&self, file: &Path) -> io::Result<String> {
        String::from_utf8(self.read(file, MAX_TEXT_BYTES)?).map_err(io::Error::other)
    }

    /// The size and time of a file, without following a link in its last component.
    fn stamp(&self, _file: &Path) -> io::Result<Stamp> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Whether the file system that holds `path`, or would hold it, ignores case in names.
    fn ignores_case(&self, path: &Path) -> bool;

    /// Whether byleave itself listens on this port of this machine.
    fn is_own_port(&self, port: u16) -> bool;

    /// The number of the user for whom byleave runs, on a system that has such numbers.
    fn user_id(&self) -> Option<u32> {
        None
    }

    /// The file of the program that is running, which clients start for every call.
    fn own_program(&self) -> Option<PathBuf> {
        None
    }

    /// What is known of the sandbox, and of the client's shell.
    fn machine(&self) -> &dyn MachineFacts {
        &NoSandbox
    }
}

/// What judging a shell line needs to know beyond the disk. Each is asked only when it matters.
pub trait MachineFacts: fmt::Debug + Send + Sync {
    /// Whether the line can run in the sandbox. The error says why not, and what to do.
    fn can_contain(&self) -> Result<(), String>;

    /// Whether processes that this project's contained commands started are still running.
    fn has_contained_processes(&self) -> bool {
        false
    }

    /// The entries of the client's `PATH`, if they are known.
    fn search_path(&self) -> Option<Vec<PathBuf>> {
        None
    }
}

/// The facts of a process that runs no contained commands.
#[derive(Debug)]
pub struct NoSandbox;

impl MachineFacts for NoSandbox {
    fn can_contain(&self) -> Result<(), String> {
        Err("this process has no sandbox for commands".into())
    }
}

/// The type of a directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Anything that is neither a folder nor a symbolic link.
    File,
    Folder,
    /// A symbolic link.
    Link,
}

/// What changes about a file when it is edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub modified: SystemTime,
}
