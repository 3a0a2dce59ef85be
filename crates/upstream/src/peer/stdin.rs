//! A server's standard input, which can say that it has room before anything is written to it.
//!
//! A plain asynchronous write can wait for any length of time before its first byte, and a
//! permission that was checked before that wait would be out of date.

#[cfg(not(unix))]
pub use portable::Stdin;
#[cfg(unix)]
pub use unix::Stdin;

#[cfg(unix)]
mod unix {
    use std::io;
    use std::task::{Context, Poll, ready};

    use rustix::event::{PollFd, PollFlags, Timespec};
    use tokio::io::AsyncWriteExt;
    use tokio::net::unix::pipe;
    use tokio::process::ChildStdin;

    /// The writing end of the pipe to a server.
    pub struct Stdin(pub pipe::Sender);

    impl Stdin {
        /// A write of up to this size is taken whole or not at all.
        pub const ATOMIC_WRITE_BYTES: usize = rustix::pipe::PIPE_BUF;

        /// Takes over a child's input.
        pub fn new(stdin: ChildStdin) -> io::Result<Self> {
            pipe::Sender::from_owned_fd(stdin.into_owned_fd()?).map(Self)
        }

        /// Ready when a write would begin at once.
        pub fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
            loop {
                ready!(self.0.poll_write_ready(context))?;

                // The runtime calls a pipe writable until a write fails, so the kernel is asked.
                match self.0.try_io(|| self.check_room()) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    outcome => return Poll::Ready(outcome),
                }
            }
        }

        /// Writes what fits, and never waits.
        pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.try_write(bytes)
        }

        /// Writes the rest of a message that has begun.
        pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
            self.0.write_all(bytes).await
        }

        fn check_room(&self) -> io::Result<()> {
            let mut pipes = [PollFd::new(&self.0, PollFlags::OUT)];
            let no_wait = Timespec::default();
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut pipes, Some(&no_wait)))?;

            let events = pipes[0].revents();
            if events.intersects(PollFlags::ERR | PollFlags::HUP) {
                Err(io::ErrorKind::BrokenPipe.into())
            } else if events.is_empty() {
                Err(io::ErrorKind::WouldBlock.into())
            } else {
                Ok(())
            }
        }
    }
}

#[cfg(not(unix))]
mod portable {
    use std::io;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use futures_util::FutureExt;
    use tokio::io::{AsyncWrite, AsyncWriteExt};
    use tokio::process::ChildStdin;

    /// The writing end of the pipe to a server. A thread of the runtime makes each write.
    pub struct Stdin(ChildStdin);

    impl Stdin {
        /// No write is known to be taken whole, so each message is written by itself.
        pub const ATOMIC_WRITE_BYTES: usize = 0;

        /// Takes over a child's input.
        pub fn new(stdin: ChildStdin) -> io::Result<Self> {
            Ok(Self(stdin))
        }

        /// Ready when the pipe has taken all of the previous write.
        pub fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
            Pin::new(&mut self.0).poll_flush(context)
        }

        /// Writes what fits, and never waits.
        pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match self.0.write(bytes).now_or_never() {
                Some(outcome) => outcome,
                None => Err(io::ErrorKind::WouldBlock.into()),
            }
        }

        /// Writes the rest of a message that has begun.
        pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
            self.0.write_all(bytes).await
        }
    }
}
