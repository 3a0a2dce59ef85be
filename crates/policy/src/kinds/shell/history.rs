//! What a line has done so far that changes the meaning of its other parts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Access;
use crate::kinds::path::Readings;
use crate::kinds::tree::{Candidates, IGNORE_FILES, Search};

/// The disk is looked at before the line runs, so it does not show what earlier commands of the
/// line will have done. This does.
#[derive(Default)]
pub struct History {
    /// The files that are already in the analysis. Those that are used whole have a search.
    pub recorded: HashSet<(PathBuf, Access, Option<Search>)>,
    pub wrote_file: bool,
    /// The untracked files that the line may make Git track.
    pub staged: Option<Candidates>,
    /// Where links may have appeared.
    pub new_links: Vec<PathBuf>,
    /// The line has made a link that a wildcard could match, or a file whose name a wildcard
    /// would turn into an option.
    pub confuses_wildcards: bool,
    pub used_wildcard: bool,
    /// The line has made a file whose name `xargs` or the shell would cut up.
    pub made_odd_name: bool,
    /// A command gets its files from a listing.
    pub used_listing: bool,
    /// How many commands may have read from the shell's own standard input.
    pub input_readers: usize,
    /// The line has written a file called `HEAD`, which can make a folder a Git repository.
    pub made_repository: bool,
    /// The line has written an ignore file, which can bring hidden files back into a search.
    pub changed_ignore_file: bool,
    /// A search was taken to skip some files, which an ignore file could change.
    pub relied_on_ignore_files: bool,
    /// The line has run something that may remove a folder.
    pub changed_disk: bool,
    /// The line has set a variable that later commands may act on.
    pub changed_environment: bool,
    /// The present part is repeated, or runs beside others, so a later part may act before it.
    pub is_concurrent: bool,
    /// Some part of the line was concurrent in that sense.
    pub has_concurrent_part: bool,
    /// How many times the line has changed folder.
    pub folder_changes: usize,
    /// How many times it has used `break` or `continue`.
    pub loop_exits: usize,
}

impl History {
    /// Notes what writing this path may mean for the rest of the line.
    pub fn note_write(&mut self, path: &Path, readings: &Readings) {
        self.wrote_file = true;

        if readings.names().any(is_ignore_file) {
            self.changed_ignore_file = true;
        }

        if path.ends_with("HEAD") {
            self.made_repository = true;
        }

        for name in path {
            if name.as_encoded_bytes().starts_with(b"-") {
                self.confuses_wildcards = true;
            }
        }
    }

    /// Whether a later part may have changed what an earlier one was taken to mean.
    pub fn may_race(&self) -> bool {
        if !self.has_concurrent_part {
            return false;
        }

        !self.new_links.is_empty()
            || self.made_repository
            || (self.confuses_wildcards && self.used_wildcard)
            || (self.used_listing && (self.confuses_wildcards || self.made_odd_name))
            || (self.changed_ignore_file && self.relied_on_ignore_files)
    }
}

fn is_ignore_file(path: &Path) -> bool {
    IGNORE_FILES.iter().any(|name| path.ends_with(name))
}
