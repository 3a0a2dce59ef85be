//! A [`LineDecoder`] that is fed from an asynchronous source.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Frame, LineDecoder};
use crate::MAX_MESSAGE_BYTES;

const BUFFER_BYTES: usize = 64 << 10;
/// A buffer with less room than this is replaced, so that reads do not become small.
const MIN_READ_BYTES: usize = BUFFER_BYTES / 8;

/// Reads one message a line from a source such as a pipe.
pub struct LineReader<R> {
    source: R,
    buffer: BytesMut,
    /// What has been read from the source, and not yet given to the decoder.
    undecoded: Bytes,
    decoder: LineDecoder,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    /// Takes lines of up to [`MAX_MESSAGE_BYTES`].
    pub fn new(source: R) -> Self {
        Self::with_limit(source, MAX_MESSAGE_BYTES)
    }

    /// Takes lines of up to `limit` bytes.
    pub fn with_limit(source: R, limit: usize) -> Self {
        Self {
            source,
            buffer: BytesMut::new(),
            undecoded: Bytes::new(),
            decoder: LineDecoder::new(limit),
        }
    }

    /// The next line that is not blank, or `None` at the end. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Frame>> {
        loop {
            if let Some(line) = self.decoder.next(&mut self.undecoded) {
                return Ok(Some(line));
            }

            // Earlier lines share the buffer's memory, and may still be in use.
            let is_reclaimed = self.buffer.try_reclaim(BUFFER_BYTES);
            if !is_reclaimed && self.buffer.capacity() < MIN_READ_BYTES {
                self.buffer = BytesMut::with_capacity(BUFFER_BYTES);
            }

            let length = self.source.read_buf(&mut self.buffer).await?;
            if length == 0 {
                return Ok(self.decoder.finish());
            }
            self.undecoded = self.buffer.split().freeze();
        }
    }
}
