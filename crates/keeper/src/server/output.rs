//! Carries a command's output to its client, sanitised and as it comes.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use byleave_policy::{Sanitiser, StreamSanitiser};
use rustix::event::{PollFd, PollFlags};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const BUFFER_BYTES: usize = 64 * 1024;

/// After this much silence, an unfinished line is shown.
const PAUSE: Duration = Duration::from_millis(20);

/// One of the client's streams, as `byleave exec` has handed it over.
#[derive(Clone)]
pub struct ClientStream(Arc<File>);

/// A client's stream that is not kept open by this, since a client reads it to its end.
pub struct WeakClientStream(Weak<File>);

/// The way from a command's standard output and error to the client's.
pub struct Output {
    exited: CancellationToken,
    /// Each relay sends how many bytes it has read, once it has caught up with the command's exit.
    caught_up: Vec<oneshot::Receiver<usize>>,
}

/// Copies from one pipe to one of the client's streams.
struct Relay {
    from: pipe::Receiver,
    to: ClientStream,
    sanitiser: StreamSanitiser,
    buffer: Vec<u8>,
    bytes_read: usize,
}

impl ClientStream {
    pub fn new(descriptor: OwnedFd) -> Self {
        Self(Arc::new(descriptor.into()))
    }

    /// The stream is shared with the client, so it cannot be made non-blocking.
    pub async fn write(&self, text: String) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }

        let file = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || write_all(&file, text.as_bytes())).await?
    }

    pub fn downgrade(&self) -> WeakClientStream {
        WeakClientStream(Arc::downgrade(&self.0))
    }

    fn is_same_as(&self, other: &Self) -> io::Result<bool> {
        let one = rustix::fs::fstat(&*self.0)?;
        let other = rustix::fs::fstat(&*other.0)?;

        Ok(one.st_dev == other.st_dev && one.st_ino == other.st_ino)
    }
}

impl WeakClientStream {
    /// The text is dropped if the stream has been closed.
    pub async fn write(&self, text: String) -> io::Result<()> {
        match self.0.upgrade() {
            Some(file) => ClientStream(file).write(text).await,
            None => Ok(()),
        }
    }
}

impl Output {
    /// Starts relaying, and returns the descriptors to which the command is to write.
    ///
    /// The relays go on for as long as a background job holds those.
    pub fn start(
        stdout: &ClientStream,
        stderr: &ClientStream,
        sanitiser: &Sanitiser,
        tasks: &TaskTracker,
    ) -> io::Result<(Self, [OwnedFd; 2])> {
        let mut output = Self {
            exited: CancellationToken::new(),
            caught_up: Vec::new(),
        };

        let to_stdout = output.add_relay(stdout, sanitiser, tasks)?;

        // One pipe keeps the order of the two streams, where the client reads them as one.
        let to_stderr = if stdout.is_same_as(stderr)? {
            to_stdout.try_clone()?
        } else {
            output.add_relay(stderr, sanitiser, tasks)?
        };

        Ok((output, [to_stdout, to_stderr]))
    }

    /// Waits until the client has all that was written before the command exited. Returns its size.
    pub async fn catch_up(self) -> usize {
        self.exited.cancel();

        let mut bytes = 0;
        for relay in self.caught_up {
            bytes += relay.await.unwrap_or_default();
        }

        bytes
    }

    fn add_relay(
        &mut self,
        to: &ClientStream,
        sanitiser: &Sanitiser,
        tasks: &TaskTracker,
    ) -> io::Result<OwnedFd> {
        let (reader, writer) = io::pipe()?;
        let (report, caught_up) = oneshot::channel();

        let relay = Relay {
            from: pipe::Receiver::from_owned_fd(reader.into())?,
            to: to.clone(),
            sanitiser: StreamSanitiser::new(sanitiser.clone()),
            buffer: vec![0; BUFFER_BYTES],
            bytes_read: 0,
        };
        tasks.spawn(relay.run(self.exited.clone(), report));
        self.caught_up.push(caught_up);

        Ok(writer.into())
    }
}

impl Relay {
    /// An error closes the pipe, so the command gets SIGPIPE as it would from its client.
    async fn run(
        mut self,
        exited: CancellationToken,
        report: oneshot::Sender<usize>,
    ) -> io::Result<()> {
        self.copy_until(&exited).await?;
        self.copy_what_waits().await?;
        self.flush().await?;
        let _ = report.send(self.bytes_read);

        // What follows comes from background jobs.
        self.copy_until(&CancellationToken::new()).await?;
        self.flush().await
    }

    /// Copies until `stop` is cancelled, or every writer has closed the pipe.
    async fn copy_until(&mut self, stop: &CancellationToken) -> io::Result<()> {
        let mut has_paused = true;

        loop {
            let read = tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                read = self.from.read(&mut self.buffer) => Some(read?),
                () = tokio::time::sleep(PAUSE), if !has_paused => None,
            };
            has_paused = read.is_none();

            match read {
                Some(0) => return Ok(()),
                Some(length) => self.pass_on(length).await?,
                None => self.to.write(self.sanitiser.pause()).await?,
            }
        }
    }

    /// Copies what is in the pipe now, and no more, since a background job may write for ever.
    async fn copy_what_waits(&mut self) -> io::Result<()> {
        let mut waiting = rustix::io::ioctl_fionread(&self.from)? as usize;

        while waiting > 0 {
            let length = self.from.read(&mut self.buffer).await?;
            if length == 0 {
                break;
            }

            self.pass_on(length).await?;
            waiting = waiting.saturating_sub(length);
        }

        Ok(())
    }

    /// Passes on the first `length` bytes of the buffer.
    async fn pass_on(&mut self, length: usize) -> io::Result<()> {
        self.bytes_read += length;

        let text = self.sanitiser.feed(&self.buffer[..length]);
        self.to.write(text).await
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.to.write(self.sanitiser.flush()).await
    }
}

/// Also waits for room in a stream that the client has made non-blocking.
fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let mut awaited = [PollFd::new(&file, PollFlags::OUT)];
                rustix::io::retry_on_intr(|| rustix::event::poll(&mut awaited, None))?;
            }
            Err(error) => return Err(error),
        }
    }

    Ok(())
}
