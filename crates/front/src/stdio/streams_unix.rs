//! Standard input and output on Unix.
//!
//! Pipes and sockets are made non-blocking, which spares each message a hand-over to a thread.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::stdio::{stdin, stdout};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Puts the streams' flags back when it is dropped, because the parent process may share them.
#[derive(Default)]
pub struct SavedFlags(Vec<(BorrowedFd<'static>, OFlags)>);

/// Returns the two streams, and a guard to keep for as long as they are used.
pub fn open() -> io::Result<(Input, Output, SavedFlags)> {
    let mut saved_flags = SavedFlags::default();

    // Tokio's pipe types only read and write, which works on a socket as well.
    let input: Input = match saved_flags.make_nonblocking(stdin())? {
        Some(stream) => Box::new(Receiver::from_owned_fd_unchecked(stream)?),
        None => Box::new(tokio::io::stdin()),
    };
    let output: Output = match saved_flags.make_nonblocking(stdout())? {
        Some(stream) => Box::new(Sender::from_owned_fd_unchecked(stream)?),
        None => Box::new(tokio::io::stdout()),
    };

    Ok((input, output, saved_flags))
}

impl SavedFlags {
    /// Returns a copy of the descriptor. A file or a terminal is left alone, and gives `None`.
    fn make_nonblocking(&mut self, stream: BorrowedFd<'static>) -> io::Result<Option<OwnedFd>> {
        let file_type = FileType::from_raw_mode(fstat(stream)?.st_mode);
        if !matches!(file_type, FileType::Fifo | FileType::Socket) {
            return Ok(None);
        }

        let flags = fcntl_getfl(stream)?;
        fcntl_setfl(stream, flags | OFlags::NONBLOCK)?;
        self.0.push((stream, flags));

        stream.try_clone_to_owned().map(Some)
    }
}

impl Drop for SavedFlags {
    fn drop(&mut self) {
        // Both streams may be one socket, whose original flags are those that were saved first.
        for &(stream, flags) in self.0.iter().rev() {
            let _ = fcntl_setfl(stream, flags);
        }
    }
}
