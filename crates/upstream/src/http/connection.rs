//! One HTTP connection, which checks each request's permission as its first byte is written.
//!
//! hyper writes from a task of its own, some time after it is given a request. The check therefore
//! sits in the stream beneath hyper, where no wait can come between it and the write.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::rt::{Read, ReadBufCursor, Write};
use parking_lot::Mutex;

use crate::error::{Fault, root_cause};
use crate::permission::{Origin, PermissionCheck};

/// A connected socket, with or without TLS.
pub trait Stream: Read + Write + Send + Unpin {}
impl<T: Read + Write + Send + Unpin> Stream for T {}

/// An open connection, which takes one request at a time.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    state: Arc<Mutex<WriteState>>,
}

/// Why a connection gave no response.
pub enum SendError {
    /// The connection closed before any of the request was written.
    ClosedBeforeWriting,
    Failed(Fault),
}

/// How far the latest request has been written.
enum WriteState {
    /// Nothing is left to write.
    Flushed,
    /// The next write is the first of a request, and must pass this check.
    Unchecked(PermissionCheck),
    Begun,
    /// The request failed its check. Nothing more is written.
    Refused(Fault),
    /// The request was given up before it began. Nothing more is written.
    Abandoned,
}

/// The stream that hyper writes to.
struct CheckedStream {
    stream: Box<dyn Stream>,
    state: Arc<Mutex<WriteState>>,
}

/// Keeps a request that hyper has buffered from being written after its caller has gone.
struct AbandonOnDrop<'a>(&'a Mutex<WriteState>);

impl Connection {
    /// Starts to speak HTTP/1.1 on a stream.
    pub async fn open(stream: Box<dyn Stream>) -> hyper::Result<Self> {
        let state = Arc::new(Mutex::new(WriteState::Flushed));
        let checked = CheckedStream {
            stream,
            state: Arc::clone(&state),
        };

        let (sender, driver) = http1::handshake(checked).await?;
        tokio::spawn(driver);
        Ok(Self { sender, state })
    }

    /// Whether it can take a request now.
    ///
    /// A server may answer before it has read all of a request. The rest of that one must be
    /// written first, or it would be mistaken for the beginning of the next.
    pub fn is_ready(&self) -> bool {
        self.sender.is_ready() && matches!(*self.state.lock(), WriteState::Flushed)
    }

    /// Whether it will never take another request.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Writes a request if its permission holds, and waits for the head of the response.
    pub async fn send(
        &mut self,
        request: Request<Full<Bytes>>,
        origin: &Origin,
    ) -> Result<Response<Incoming>, SendError> {
        *self.state.lock() = WriteState::Unchecked(PermissionCheck::new(origin.clone()));

        let guard = AbandonOnDrop(&self.state);
        let response = self.sender.send_request(request).await;
        drop(guard);

        match &*self.state.lock() {
            WriteState::Begun | WriteState::Flushed => {
                response.map_err(|error| SendError::Failed(broken(&error)))
            }
            WriteState::Refused(fault) => Err(SendError::Failed(fault.clone())),
            WriteState::Unchecked(_) | WriteState::Abandoned => Err(SendError::ClosedBeforeWriting),
        }
    }
}

/// The fault of a request whose connection failed after the request had begun.
pub fn broken(error: &hyper::Error) -> Fault {
    let cause = root_cause(error);
    Fault::Lost(format!("the connection to the server broke: {cause}"))
}

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        if matches!(*state, WriteState::Unchecked(_)) {
            *state = WriteState::Abandoned;
        }
    }
}

impl CheckedStream {
    /// Makes a write, and first checks the permission if it is the first write of a request.
    fn poll_checked(
        &mut self,
        context: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut dyn Stream>, &mut Context<'_>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        match &mut *state {
            WriteState::Flushed | WriteState::Begun => {}
            WriteState::Unchecked(check) => {
                if let Err(fault) = ready!(check.poll_begin(context)) {
                    *state = WriteState::Refused(fault);
                    return Poll::Ready(Err(io::ErrorKind::PermissionDenied.into()));
                }
            }
            WriteState::Refused(_) | WriteState::Abandoned => {
                return Poll::Ready(Err(io::ErrorKind::PermissionDenied.into()));
            }
        }

        // If the socket has no room, the state stays as it is, and the check is made again.
        let written = ready!(write(Pin::new(&mut *self.stream), context));
        *state = WriteState::Begun;
        Poll::Ready(written)
    }
}

impl Read for CheckedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Write for CheckedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_checked(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_checked(context, |stream, context| {
            stream.poll_write_vectored(context, slices)
        })
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(context))?;

        // hyper flushes the stream only once its own buffer is empty.
        let mut state = self.state.lock();
        if matches!(*state, WriteState::Begun) {
            *state = WriteState::Flushed;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
