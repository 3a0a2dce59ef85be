//! The signals of init, and of the commands that it forks.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

/// A descriptor that is readable once a child has exited.
pub(super) struct ChildExits(OwnedFd);

impl ChildExits {
    /// This blocks SIGCHLD, until [`restore_defaults`].
    #[expect(unsafe_code, reason = "signalfd(2) has no safe wrapper")]
    pub fn watch() -> io::Result<Self> {
        let mut signals = empty_set();

        // SAFETY: the set is initialised, and outlives each call.
        let descriptor = unsafe {
            libc::sigaddset(&raw mut signals, libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
            libc::signalfd(
                -1,
                &raw const signals,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            )
        };

        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }

        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// Makes the descriptor unreadable until the next exit.
    pub fn clear(&self) {
        let mut notice = [0; size_of::<libc::signalfd_siginfo>()];
        let _ = rustix::io::read(&self.0, &mut notice);
    }
}

impl AsFd for ChildExits {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Makes no signal ignored, handled or blocked, as a program expects at its start. Process 1 then
/// cannot be sent any signal from inside the sandbox.
#[expect(unsafe_code, reason = "signal(2) has no safe wrapper")]
pub(super) fn restore_defaults() {
    let nothing = empty_set();

    // SAFETY: no handler is installed, and the set is initialised.
    unsafe {
        for signal in 1..=libc::SIGSYS {
            libc::signal(signal, libc::SIG_DFL);
        }

        libc::sigprocmask(libc::SIG_SETMASK, &raw const nothing, std::ptr::null_mut());
    }
}

#[expect(unsafe_code, reason = "sigemptyset(3) has no safe wrapper")]
fn empty_set() -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();

    // SAFETY: a set is plain numbers, for which zero is valid, and the call only writes to it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        set.assume_init()
    }
}
