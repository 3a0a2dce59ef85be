//! bind(2) of a Unix socket to a path.
//!
//! The socket remembers the path as it was written, and programs ask for it back. So the broker
//! binds the caller's own spelling, from the caller's own root and working directory. It holds the
//! lock meanwhile, so that the spelling still leads where it was judged.

use std::os::fd::{OwnedFd, RawFd};

use rustix::fs::{CWD, Mode};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, WaitOptions, fchdir};
use rustix::thread::UnshareFlags;

use crate::broker::caller::Caller;
use crate::broker::calls::Place;
use crate::broker::checked;
use crate::broker::guard::Keep;
use crate::broker::serving::Service;
use crate::broker::view::{Entry, HANDLE, Status};

impl Service {
    pub(in crate::broker) fn bind(
        &self,
        caller: Caller,
        socket: RawFd,
        place: &Place,
    ) -> Result<()> {
        let socket = caller.descriptor(socket)?;

        let entry = match self.vacant_entry(caller, place) {
            Err(Errno::EXIST) => return Err(Errno::ADDRINUSE),
            outcome => outcome?,
        };

        self.guard.check_free_writing(&entry.real)?;

        let bind = || self.bind_in_place(&socket, place, &entry);
        self.guard
            .journalled(Keep::Content, &entry.real, || caller.with_umask(bind))
    }

    fn bind_in_place(&self, socket: &OwnedFd, place: &Place, entry: &Entry) -> Result<()> {
        // A process can change where these lead without asking the broker.
        let passes_through_proc = entry.aliases.iter().any(|alias| alias.starts_with("/proc"));

        if passes_through_proc || self.view.roots_may_differ() {
            fchdir(&entry.folder)?;
            return rustix::net::bind(socket, &SocketAddrUnix::new(&entry.name)?);
        }

        let address = SocketAddrUnix::new(&place.text)?;
        let root = self.view.root();

        // The working directory must be the one that was judged, which a thread could change.
        match place.base_path.get() {
            Some(folder) => fchdir(self.view.find_real(folder)?.file)?,
            None => fchdir(root)?,
        }

        if Status::of(root)?.mount == Status::at(CWD, "/")?.mount {
            return rustix::net::bind(socket, &address);
        }

        bind_beneath(root, socket, &address)
    }
}

/// Changing the root takes a new user namespace, which a process with threads cannot enter.
#[expect(unsafe_code, reason = "fork(2) has no safe wrapper")]
fn bind_beneath(root: &OwnedFd, socket: &OwnedFd, address: &SocketAddrUnix) -> Result<()> {
    let working_directory = rustix::fs::open(c".", HANDLE, Mode::empty())?;

    let bind = || {
        // SAFETY: this flag leaves the descriptors and the memory as they are.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER) }?;

        fchdir(root)?;
        rustix::process::chroot(c".")?;
        fchdir(&working_directory)?;
        rustix::net::bind(socket, address)
    };

    // SAFETY: the child makes only system calls, allocates nothing, and never returns.
    let Some(child) = Pid::from_raw(checked(unsafe { libc::fork() })? as i32) else {
        let status = bind().err().map_or(0, Errno::raw_os_error);

        // SAFETY: this ends the child without running anything of the parent's.
        unsafe { libc::_exit(status) }
    };

    let ended = retry_on_intr(|| rustix::process::waitpid(Some(child), WaitOptions::empty()))?;

    match ended.and_then(|(_, status)| status.exit_status()) {
        Some(0) => Ok(()),
        Some(errno) => Err(Errno::from_raw_os_error(errno)),
        None => Err(Errno::IO),
    }
}
