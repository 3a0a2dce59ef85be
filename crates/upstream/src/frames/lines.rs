//! One message a line.

use bytes::{Buf, Bytes};

use super::{Collector, Frame};

pub struct Lines(Collector);

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self(Collector::new(limit, 0))
    }

    /// Consumes `input` up to the end of the next line that is not blank, or else whole.
    pub fn next(&mut self, input: &mut Bytes) -> Option<Frame> {
        while let Some(end) = memchr::memchr(b'\n', input) {
            self.0.push(input.split_to(end));
            input.advance(1);
            if let Some(line) = self.finish() {
                return Some(line);
            }
        }
        self.0.push(std::mem::take(input));
        None
    }

    /// The line so far, unless it is blank. At the end of a stream, that is a last line with no line feed.
    pub fn finish(&mut self) -> Option<Frame> {
        let mut line = self.0.take();
        if let Ok(bytes) = &mut line {
            bytes.truncate(bytes.trim_ascii_end().len());
        }
        Some(line).filter(|line| !line.as_ref().is_ok_and(Bytes::is_empty))
    }
}
