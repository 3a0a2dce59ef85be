//! One message a line, as on standard input and output.

use bytes::{Buf, Bytes};

use super::{Collector, Frame, is_empty};

/// Cuts a stream into lines, wherever its pieces happen to end.
pub struct LineDecoder(Collector);

impl LineDecoder {
    /// Lines of more than `limit` bytes are reported as oversized.
    pub fn new(limit: usize) -> Self {
        Self(Collector::new(limit, 0))
    }

    /// Consumes `input` up to the end of the next line that is not blank, and returns that line.
    ///
    /// If no such line ends within `input`, all of it is consumed.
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

    /// The line so far, unless it is blank.
    ///
    /// At the end of a stream, that is a last line with no line feed.
    pub fn finish(&mut self) -> Option<Frame> {
        let mut line = self.0.take();
        if let Ok(bytes) = &mut line {
            bytes.truncate(bytes.trim_ascii_end().len());
        }

        if is_empty(&line) { None } else { Some(line) }
    }
}
