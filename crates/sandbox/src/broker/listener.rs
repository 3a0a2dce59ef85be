//! The kernel's interface for receiving and answering another process's system calls.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result};

use super::checked;

/// Makes the kernel switch straight between a caller and the broker, on one processor.
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub(super) struct Listener(OwnedFd);

/// One system call, whose thread now waits.
pub(super) struct Notification {
    pub id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

/// How a call that has not failed ends.
pub(super) enum Answer {
    /// It returns zero.
    Done,
    /// It returns a new descriptor for this file.
    Opened { file: OwnedFd, close_on_exec: bool },
    /// The kernel runs it after all, and reads its arguments anew. The caller may have changed
    /// them by then, so this is only for calls that the kernel itself keeps from doing harm.
    LeftToKernel,
    /// It goes on waiting, and is answered later.
    Deferred,
}

#[expect(unsafe_code, reason = "the seccomp ioctls have no safe wrappers")]
impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // SAFETY: this request takes a number, and no memory. Before Linux 6.6 it fails, which
        // costs only speed.
        unsafe {
            libc::ioctl(
                descriptor.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SYNC_WAKE_UP,
            )
        };

        Self(descriptor)
    }

    /// The next call. It fails with `ENOENT` if a signal has just withdrawn it.
    pub fn receive(&self) -> Result<Notification> {
        // SAFETY: the structure holds only integers, and the kernel wants them all zero.
        let mut received: libc::seccomp_notif = unsafe { std::mem::zeroed() };

        // SAFETY: this request fills a `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received) }?;

        Ok(Notification {
            id: received.id,
            thread: received.pid,
            number: received.data.nr.into(),
            arguments: received.data.args,
        })
    }

    /// Whether the caller still waits. If so, its thread's id has not passed to another.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        // SAFETY: this request reads a `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    /// Ends a call. A caller that has been killed meanwhile needs no answer.
    pub fn answer(&self, id: u64, outcome: Result<Answer>) {
        match outcome {
            Ok(Answer::Done) => self.send(id, 0, 0),
            Ok(Answer::LeftToKernel) => self.send(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE),
            Ok(Answer::Deferred) => {}
            Ok(Answer::Opened {
                file,
                close_on_exec,
            }) => {
                // This fails if the caller has no descriptor left.
                if let Err(errno) = self.send_file(id, &file, close_on_exec) {
                    self.send_error(id, errno);
                }
            }
            Err(errno) => self.send_error(id, errno),
        }
    }

    fn send_error(&self, id: u64, errno: Errno) {
        self.send(id, -errno.raw_os_error(), 0);
    }

    fn send(&self, id: u64, error: i32, flags: libc::c_ulong) {
        let mut response = libc::seccomp_notif_resp {
            id,
            val: 0,
            error,
            flags: flags as u32,
        };

        // SAFETY: this request reads a `seccomp_notif_resp`.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    fn send_file(&self, id: u64, file: &OwnedFd, close_on_exec: bool) -> Result<()> {
        let descriptor_flags = if close_on_exec { libc::O_CLOEXEC } else { 0 };

        let mut addition = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: descriptor_flags.cast_unsigned(),
        };

        // SAFETY: this request reads a `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) }
    }

    /// # Safety
    ///
    /// `T` must be the type that the kernel reads or writes for this request.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<()> {
        // SAFETY: the descriptor is open, and the caller vouches for the argument.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) })?;

        Ok(())
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
