//! Reading lines from a pipe.

use std::io;

use byleave_wire::MAX_MESSAGE_BYTES;
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::frames::{Frame, Lines};

const BUFFER_BYTES: usize = 64 << 10;

pub struct LineReader<R> {
    source: R,
    buffer: BytesMut,
    unread: Bytes,
    lines: Lines,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(source: R) -> Self {
        Self::with_limit(source, MAX_MESSAGE_BYTES)
    }

    pub fn with_limit(source: R, limit: usize) -> Self {
        Self {
            source,
            buffer: BytesMut::new(),
            unread: Bytes::new(),
            lines: Lines::new(limit),
        }
    }

    /// The next line that is not blank. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Frame>> {
        loop {
            if let Some(line) = self.lines.next(&mut self.unread) {
                return Ok(Some(line));
            }
            if !self.buffer.try_reclaim(BUFFER_BYTES) && self.buffer.capacity() < BUFFER_BYTES / 8 {
                self.buffer = BytesMut::with_capacity(BUFFER_BYTES);
            }
            if self.source.read_buf(&mut self.buffer).await? == 0 {
                return Ok(self.lines.finish());
            }
            self.unread = self.buffer.split().freeze();
        }
    }
}
