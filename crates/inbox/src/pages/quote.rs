//! What `quote.html` needs to lay out another's text.

use byleave_wire::reveal;

use crate::view::{Line, Quote, Role};

impl Quote {
    pub(super) fn class(&self) -> &'static str {
        match self.lines.as_slice() {
            [
                Line {
                    role: Role::Plain, ..
                },
            ] => "one",
            [
                Line {
                    role: Role::Plain, ..
                },
                ..,
            ] => "many",
            _ => "diff",
        }
    }
}

impl Line {
    pub(super) fn class(&self) -> Option<&'static str> {
        match self.role {
            Role::Plain | Role::Kept => None,
            Role::Added => Some("added"),
            Role::Removed => Some("removed"),
            Role::Gap => Some("gap"),
        }
    }

    /// Runs of text, each with whether it is hidden characters. Their escapes are marked, and typed look-alikes are not.
    pub(super) fn runs(&self) -> Vec<(bool, String)> {
        if reveal(&self.text) == self.text {
            return vec![(false, self.text.clone())];
        }
        let mut runs: Vec<(bool, String)> = Vec::new();
        for letter in self.text.chars() {
            let hidden = reveal(letter.encode_utf8(&mut [0; 4])).len() != letter.len_utf8();
            match runs.last_mut() {
                Some((run_is_hidden, run)) if *run_is_hidden == hidden => run.push(letter),
                _ => runs.push((hidden, letter.into())),
            }
        }
        runs
    }
}
