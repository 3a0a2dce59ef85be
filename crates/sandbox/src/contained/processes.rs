//! Finds and signals one command's processes.
//!
//! A process can leave its session and its parent, but not its mount namespace. So that is what
//! tells whose it is.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// How a command is known inside the sandbox.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    /// The number of its first process, and so of its process group.
    leader: i32,
    /// The inode of its mount namespace.
    namespace: u64,
}

impl Identity {
    pub fn of_this_process(namespace: &OwnedFd) -> io::Result<Self> {
        Ok(Self {
            leader: rustix::process::getpid().as_raw_pid(),
            namespace: rustix::fs::fstat(namespace)?.st_ino,
        })
    }
}

/// The processes of one command, as seen from outside.
pub(super) struct Processes {
    identity: Identity,
    /// The sandbox's `/proc`.
    proc: OwnedFd,
    /// While this is open, no later command's namespace gets the same inode.
    _namespace: OwnedFd,
}

impl Processes {
    pub fn new(identity: Identity, root: &OwnedFd, namespace: OwnedFd) -> io::Result<Self> {
        Ok(Self {
            identity,
            proc: rustix::fs::openat(root, "proc", FOLDER, Mode::empty())?,
            _namespace: namespace,
        })
    }

    pub fn exist(&self) -> bool {
        self.each().next().is_some()
    }

    pub fn signal_group(&self, signal: Signal) {
        // All are found first, so that a child which a signal's handler starts is left alone.
        let in_group = |process: &OwnedFd| group_of(process) == Some(self.identity.leader);
        let members: Vec<OwnedFd> = self.each().filter(in_group).collect();

        for member in members {
            send(&member, signal);
        }
    }

    /// A process that is forked meanwhile may be missed, so the caller repeats this.
    pub fn kill(&self) {
        for process in self.each() {
            send(&process, Signal::KILL);
        }
    }

    /// Each process's folder in `/proc`, which goes on meaning that process if its number is reused.
    fn each(&self) -> impl Iterator<Item = OwnedFd> {
        numbered_entries(&self.proc)
            .filter_map(|name| rustix::fs::openat(&self.proc, name, FOLDER, Mode::empty()).ok())
            .filter(|process| namespace_of(process) == Some(self.identity.namespace))
    }
}

/// This fails only if the process has just ended.
fn send(process: &OwnedFd, signal: Signal) {
    let _ = rustix::process::pidfd_send_signal(process, signal);
}

fn namespace_of(process: &OwnedFd) -> Option<u64> {
    if let Ok(namespace) = rustix::fs::statat(process, "ns/mnt", AtFlags::empty()) {
        return Some(namespace.st_ino);
    }

    // A process whose first thread has exited has a namespace only in its other threads.
    let threads = rustix::fs::openat(process, "task", FOLDER, Mode::empty()).ok()?;

    numbered_entries(&threads).find_map(|thread| {
        let link = format!("{}/ns/mnt", thread.to_string_lossy());
        let namespace = rustix::fs::statat(&threads, link, AtFlags::empty()).ok()?;

        Some(namespace.st_ino)
    })
}

fn group_of(process: &OwnedFd) -> Option<i32> {
    let file = rustix::fs::openat(process, "stat", OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut start = [0; 256];
    let length = rustix::io::read(&file, &mut start).ok()?;
    let stat = String::from_utf8_lossy(&start[..length]);

    // The line starts `pid (name) state parent group`, and the name may hold any bytes.
    let (_, after_name) = stat.rsplit_once(") ")?;
    after_name.split(' ').nth(2)?.parse().ok()
}

fn numbered_entries(folder: &OwnedFd) -> impl Iterator<Item = CString> + use<> {
    let entries = Dir::read_from(folder).into_iter().flatten();

    entries
        .map_while(Result::ok)
        .map(|entry| entry.file_name().to_owned())
        .filter(|name| name.to_bytes().iter().all(u8::is_ascii_digit))
}
