//! What `quote.html` needs to lay out text that is not byleave's.

use byleave_wire::reveal;

use crate::view::{Line, LineKind, Quote};

/// A stretch of a line whose characters are either all visible or all hidden.
pub(super) struct Run {
    pub is_hidden: bool,
    pub text: String,
}

impl Quote {
    /// Its CSS class.
    pub(super) fn class(&self) -> &'static str {
        match self.lines.as_slice() {
            [only] if only.kind == LineKind::Plain => "one",
            [first, ..] if first.kind == LineKind::Plain => "many",
            _ => "diff",
        }
    }
}

impl Line {
    /// Its CSS class, if it needs one.
    pub(super) fn class(&self) -> Option<&'static str> {
        match self.kind {
            LineKind::Plain | LineKind::Kept => None,
            LineKind::Added => Some("added"),
            LineKind::Removed => Some("removed"),
            LineKind::Remark => Some("gap"),
        }
    }

    /// The line in runs, so that the page can highlight the escapes of hidden characters.
    ///
    /// Text that was typed to look like such an escape is not highlighted.
    pub(super) fn runs(&self) -> Vec<Run> {
        if reveal(&self.text) == self.text {
            let text = self.text.clone();
            return vec![Run {
                is_hidden: false,
                text,
            }];
        }

        let mut runs: Vec<Run> = Vec::new();
        for character in self.text.chars() {
            let is_hidden = is_hidden(character);

            match runs.last_mut() {
                Some(run) if run.is_hidden == is_hidden => run.text.push(character),
                _ => runs.push(Run {
                    is_hidden,
                    text: character.into(),
                }),
            }
        }
        runs
    }
}

fn is_hidden(character: char) -> bool {
    let mut buffer = [0; 4];
    let text: &str = character.encode_utf8(&mut buffer);
    reveal(text) != text
}
