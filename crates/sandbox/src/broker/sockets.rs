//! Passes a command's connections to the sandbox's network, since a process has only one listener.

use std::io;
use std::os::fd::{OwnedFd, RawFd};

use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::caller::Caller;
use super::calls::SocketCall;
use super::errno_of;
use super::listener::Answer;

/// Sees connect(2) and listen(2) before the kernel does.
///
/// Each method gets a duplicate of the caller's socket. It returns the call's outcome, or `None`
/// to leave the call to the kernel. The command's other calls wait meanwhile, so it must not block.
pub trait SocketCalls: Send + Sync {
    /// `address` is the `sockaddr` as the caller gave it.
    fn connect(&self, socket: OwnedFd, address: &[u8], thread: Pid) -> Option<io::Result<()>>;

    fn listen(&self, socket: OwnedFd, backlog: i32) -> Option<io::Result<()>>;
}

pub(super) fn pass_on(
    network: &dyn SocketCalls,
    caller: Caller,
    socket: RawFd,
    call: &SocketCall,
) -> Result<Answer> {
    let socket = caller.descriptor(socket)?;
    let thread = Pid::from_raw(caller.thread.cast_signed()).ok_or(Errno::SRCH)?;

    let outcome = match call {
        SocketCall::Connect(address) => network.connect(socket, address, thread),
        SocketCall::Listen(backlog) => network.listen(socket, *backlog),
    };

    match outcome {
        Some(Ok(())) => Ok(Answer::Done),
        Some(Err(error)) => Err(errno_of(error)),
        None => Ok(Answer::LeftToKernel),
    }
}
