//! Rewrites a text, with a visible mark in the place of each part that is taken out.

use std::borrow::Cow;
use std::ops::Range;

use super::hidden;

// No mark needs an escape in JSON, so JSON inside a text stays valid.

/// What stands in place of a secret.
pub(crate) const MASK: &str = "[masked by byleave]";

/// How every mark for hidden text ends. Its start says what was removed.
pub(super) const REMOVAL_MARK_END: &str = " removed by byleave]";

/// The parts of one text that are to be taken out. They may overlap, and be in any order.
#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

/// Why a part is taken out, from the least to the most important.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Removal {
    /// A colour code in a command's output, which leaves no mark.
    Colour,
    Hidden,
    Secret,
}

struct Edit {
    range: Range<usize>,
    removal: Removal,
}

impl Edits {
    pub fn add(&mut self, range: Range<usize>, removal: Removal) {
        self.0.push(Edit { range, removal });
    }

    /// The text with these parts replaced. It is not copied if there are none.
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(text);
        }

        let mut edited = String::with_capacity(text.len());
        let mut copied_to = 0;

        for Edit { range, removal } in self.merged() {
            edited.push_str(text.get(copied_to..range.start).unwrap_or(""));
            copied_to = range.end;

            match removal {
                Removal::Colour => {}
                Removal::Hidden => push_removal_mark(&mut edited, text.get(range).unwrap_or("")),
                Removal::Secret => edited.push_str(MASK),
            }
        }

        edited.push_str(text.get(copied_to..).unwrap_or(""));
        Cow::Owned(edited)
    }

    /// The edits in order. Those that overlap become one, and so does a run of hidden characters.
    fn merged(mut self) -> Vec<Edit> {
        self.0.sort_unstable_by_key(|edit| edit.range.start);

        self.0.dedup_by(|next, previous| {
            let overlaps = next.range.start < previous.range.end;
            let continues_run = next.range.start == previous.range.end
                && next.removal == Removal::Hidden
                && previous.removal == Removal::Hidden;

            if overlaps || continues_run {
                previous.range.end = previous.range.end.max(next.range.end);
                previous.removal = previous.removal.max(next.removal);
            }

            overlaps || continues_run
        });

        self.0
    }
}

/// A short control sequence is spelled out, so that a reader can tell what a file does. Anything
/// else could carry words that were meant for the model alone, and is not shown.
fn push_removal_mark(text: &mut String, removed: &str) {
    match hidden::plain_control_sequence(removed) {
        Some(sequence) => {
            text.push_str("[ESC[");
            text.push_str(sequence);
        }
        None => text.push_str("[hidden text"),
    }

    text.push_str(REMOVAL_MARK_END);
}
