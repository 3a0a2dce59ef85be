//! What a line has done so far that changes the meaning of its other parts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Access;
use crate::kinds::path::Readings;
use crate::kinds::tree::IGNORE_FILES;

#[derive(Default)]
pub struct Touched {
    pub recorded: HashSet<(PathBuf, Access, bool)>,
    /// Where links may have appeared, which the disk does not show yet.
    pub linked: Vec<PathBuf>,
    /// It has made a file whose name a wildcard would turn into an option, or a link that one could match.
    pub confuses_wildcards: bool,
    pub used_wildcard: bool,
    /// It has written a file called `HEAD`, which can make a folder a git repository.
    pub made_repository: bool,
    /// It has written an ignore file, which can bring hidden files back into a search.
    pub changed_ignoring: bool,
    pub skipped_hidden: bool,
    /// It has run something that may remove a folder.
    pub changed_disk: bool,
    /// It has set a variable that later commands may act on.
    pub changed_environment: bool,
    /// The part being followed is repeated, or runs beside others, so a later part may act before it.
    pub is_out_of_turn: bool,
    /// Some part was out of turn.
    is_unordered: bool,
    /// How many times it has changed folder, and left a loop early.
    pub moves: usize,
    pub breaks: usize,
}

impl Touched {
    /// Begins a part of the line. Returns what `is_out_of_turn` must be again when the part ends.
    pub fn enter(&mut self, is_out_of_turn: bool) -> bool {
        let outer = self.is_out_of_turn;
        self.is_out_of_turn |= is_out_of_turn;
        self.is_unordered |= is_out_of_turn;
        outer
    }

    pub fn note_write(&mut self, path: &Path, readings: &Readings) {
        self.changed_ignoring |= readings
            .names()
            .any(|name| IGNORE_FILES.iter().any(|file| name.ends_with(file)));
        self.made_repository |= path.ends_with("HEAD");
        self.confuses_wildcards |= path
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(b"-"));
    }

    /// Whether a later part may have changed what an earlier one was taken to mean.
    pub fn may_race(&self) -> bool {
        self.is_unordered
            && (!self.linked.is_empty()
                || self.made_repository
                || (self.confuses_wildcards && self.used_wildcard)
                || (self.changed_ignoring && self.skipped_hidden))
    }
}
