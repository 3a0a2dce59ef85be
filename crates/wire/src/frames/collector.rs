//! Joining the pieces in which a message arrives.

use bytes::Bytes;

use super::outline::Outline;
use super::{BYTE_ORDER_MARK, Frame, Oversized};

/// The most that is reserved for a message merely because the one before it was large.
const MAX_GUESSED_BYTES: usize = 4 << 20;

/// Joins the pieces of one message after another. A message that comes in one piece is not copied.
pub struct Collector {
    limit: usize,
    /// The likely size of the next message that comes in several pieces.
    expected: usize,
    collected: Collected,
}

enum Collected {
    OnePiece(Bytes),
    Joined(Vec<u8>),
    Oversized(Outline),
}

impl Collector {
    /// Keeps messages of up to `limit` bytes. `expected` is the likely size of the first, or zero.
    pub fn new(limit: usize, expected: usize) -> Self {
        Self {
            limit,
            expected: expected.min(limit),
            collected: Collected::OnePiece(Bytes::new()),
        }
    }

    /// Adds the next piece of the current message.
    pub fn push(&mut self, piece: Bytes) {
        if piece.is_empty() {
            return;
        }

        match &mut self.collected {
            Collected::Oversized(outline) => outline.push(&piece),
            Collected::OnePiece(first) if first.len() + piece.len() > self.limit => {
                self.collected = Collected::oversized(first, &piece);
            }
            Collected::Joined(joined) if joined.len() + piece.len() > self.limit => {
                self.collected = Collected::oversized(joined, &piece);
            }
            Collected::OnePiece(first) if first.is_empty() => *first = piece,
            Collected::OnePiece(first) => {
                let capacity = self.expected.max(first.len() + piece.len());
                let mut joined = Vec::with_capacity(capacity);
                joined.extend_from_slice(first);
                joined.extend_from_slice(&piece);
                self.collected = Collected::Joined(joined);
            }
            Collected::Joined(joined) => joined.extend_from_slice(&piece),
        }
    }

    /// Whether the current message has passed the limit.
    pub fn is_oversized(&self) -> bool {
        matches!(self.collected, Collected::Oversized(_))
    }

    /// Ends the current message, and returns it without any byte order mark.
    pub fn take(&mut self) -> Frame {
        let collected = std::mem::replace(&mut self.collected, Collected::OnePiece(Bytes::new()));
        let bytes = match collected {
            Collected::OnePiece(bytes) => bytes,
            Collected::Joined(joined) => {
                let with_margin = joined.len() + joined.len() / 16;
                self.expected = with_margin.min(MAX_GUESSED_BYTES);
                joined.into()
            }
            Collected::Oversized(outline) => {
                let outline = outline.finish();
                return Err(Oversized { outline });
            }
        };

        if bytes.starts_with(BYTE_ORDER_MARK) {
            return Ok(bytes.slice(BYTE_ORDER_MARK.len()..));
        }
        Ok(bytes)
    }
}

impl Collected {
    fn oversized(start: &[u8], next: &[u8]) -> Self {
        let mut outline = Outline::of(start);
        outline.push(next);
        Self::Oversized(outline)
    }
}
