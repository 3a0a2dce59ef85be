//! Standard input and output without a hand-over to another thread, when they are pipes or sockets.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::stdio::{stdin, stdout};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Puts the streams' flags back when dropped, because the process that started this one may share them.
#[derive(Default)]
pub struct Restore(Vec<(BorrowedFd<'static>, OFlags)>);

pub fn open() -> io::Result<(Input, Output, Restore)> {
    let mut restore = Restore::default();
    // Tokio's pipe types only read and write, which a socket takes as well.
    let input: Input = match restore.unblock(stdin())? {
        Some(stream) => Box::new(Receiver::from_owned_fd_unchecked(stream)?),
        None => Box::new(tokio::io::stdin()),
    };
    let output: Output = match restore.unblock(stdout())? {
        Some(stream) => Box::new(Sender::from_owned_fd_unchecked(stream)?),
        None => Box::new(tokio::io::stdout()),
    };
    Ok((input, output, restore))
}

impl Restore {
    /// `None` for a file or a terminal.
    fn unblock(&mut self, stream: BorrowedFd<'static>) -> io::Result<Option<OwnedFd>> {
        if !matches!(
            FileType::from_raw_mode(fstat(stream)?.st_mode),
            FileType::Fifo | FileType::Socket
        ) {
            return Ok(None);
        }
        let flags = fcntl_getfl(stream)?;
        fcntl_setfl(stream, flags | OFlags::NONBLOCK)?;
        self.0.push((stream, flags));
        stream.try_clone_to_owned().map(Some)
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // Backwards, since both may be one socket.
        for &(stream, flags) in self.0.iter().rev() {
            let _ = fcntl_setfl(stream, flags);
        }
    }
}
