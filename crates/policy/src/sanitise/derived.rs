//! A text that was made from another, with the way back from each position to its source.
//!
//! Secrets are searched for in such texts, and then masked where they stand in the source.

use std::ops::Range;

/// A copy of a source text in which some parts are replaced or left out.
#[derive(Default)]
pub(super) struct Derived {
    pub text: String,
    /// The position after each such part, in order.
    offsets: Vec<Offset>,
}

/// One position, in the derived text and in its source.
struct Offset {
    derived: usize,
    source: usize,
}

impl Derived {
    /// The source without some parts, which are in order and do not overlap.
    pub fn without(source: &str, parts: &[Range<usize>]) -> Self {
        let mut derived = Self::default();
        let mut copied_to = 0;

        for part in parts {
            derived.text.push_str(&source[copied_to..part.start]);
            derived.resume_at(part.end);
            copied_to = part.end;
        }

        derived.text.push_str(&source[copied_to..]);
        derived
    }

    /// Notes that what is appended next is copied from this position of the source.
    pub fn resume_at(&mut self, source: usize) {
        let derived = self.text.len();

        self.offsets.push(Offset { derived, source });
    }

    /// Whether any part differs from the source.
    pub fn has_changes(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// The part of the source that a part of this text came from.
    pub fn source_range(&self, range: Range<usize>) -> Range<usize> {
        self.source_position(range.start)..self.source_position(range.end)
    }

    fn source_position(&self, position: usize) -> usize {
        let changes_before = self
            .offsets
            .partition_point(|offset| offset.derived <= position);

        match self.offsets[..changes_before].last() {
            Some(offset) => offset.source + (position - offset.derived),
            None => position,
        }
    }
}
