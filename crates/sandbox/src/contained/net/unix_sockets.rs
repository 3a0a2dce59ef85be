//! Tells the Unix sockets on which commands listen from the user's own, which may lie in the same
//! folders.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::process::Pid;

/// The request of unix(7) that opens the file to which a socket is bound.
const SIOCUNIXFILE: libc::Ioctl = 0x89e0;

/// Past this many sockets, the oldest is forgotten.
const MAX_REMEMBERED: usize = 4096;

/// A file, told from a later one that gets the same inode by when it was made.
#[derive(PartialEq, Eq)]
struct FileIdentity {
    device: (u32, u32),
    inode: u64,
    made: (i64, u32),
}

/// The files of the sockets on which commands have listened.
#[derive(Default)]
pub(super) struct UnixServers(Mutex<VecDeque<FileIdentity>>);

impl UnixServers {
    /// Remembers a command's socket, if it is bound to a file.
    pub fn note(&self, socket: &OwnedFd) {
        let Some(identity) = bound_file(socket).as_ref().and_then(identity_of) else {
            return;
        };

        let mut known = self.0.lock();

        if known.len() == MAX_REMEMBERED {
            known.pop_front();
        }
        known.push_back(identity);
    }

    pub fn contains(&self, file: &OwnedFd) -> bool {
        identity_of(file).is_some_and(|identity| self.0.lock().contains(&identity))
    }
}

/// Opens the file that a thread of the command means by a path.
pub(super) fn find(root: &OwnedFd, path: &Path, thread: Pid) -> io::Result<OwnedFd> {
    let cwd = fs::read_link(format!("/proc/{thread}/cwd"))?;

    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let resolution = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
    let file = rustix::fs::openat2(root, cwd.join(path), flags, Mode::empty(), resolution)?;

    Ok(file)
}

#[expect(unsafe_code, reason = "this ioctl(2) has no safe wrapper")]
fn bound_file(socket: &OwnedFd) -> Option<OwnedFd> {
    // SAFETY: the request takes no memory. A socket of another family refuses it.
    let file = unsafe { libc::ioctl(socket.as_raw_fd(), SIOCUNIXFILE, 0usize) };

    // SAFETY: the descriptor is new, so nothing else owns it.
    (file > 0).then(|| unsafe { OwnedFd::from_raw_fd(file) })
}

fn identity_of(file: &OwnedFd) -> Option<FileIdentity> {
    let wanted = StatxFlags::INO | StatxFlags::BTIME | StatxFlags::MTIME;
    let status = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, wanted).ok()?;

    // Nothing writes to a socket's file, so where its birth is not recorded, this time will do.
    let made = if status.stx_mask & StatxFlags::BTIME.bits() == 0 {
        status.stx_mtime
    } else {
        status.stx_btime
    };

    Some(FileIdentity {
        device: (status.stx_dev_major, status.stx_dev_minor),
        inode: status.stx_ino,
        made: (made.tv_sec, made.tv_nsec),
    })
}
