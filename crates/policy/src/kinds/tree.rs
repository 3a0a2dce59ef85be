//! What lies beneath a folder that is searched or moved whole.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::path::{self, Readings};
use super::{Entry, Facts, Message, Problem};
use crate::text::wildcard;

/// How many entries are examined for one argument. A call that reaches more asks.
const MAX_ENTRIES: usize = 500_000;

/// The files from which ripgrep learns what to skip in a folder.
pub(super) const IGNORE_FILES: [&str; 4] =
    [".gitignore", ".ignore", ".rgignore", ".git/info/exclude"];

/// What a search certainly does not read.
///
/// Each pattern is matched against one name, not a path, and has no wildcard but `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// If there are any of these patterns, a file is read only if it matches one.
    pub only_files: Vec<String>,
    pub skipped_files: Vec<String>,
    pub skipped_folders: Vec<String>,
    /// Whether names that start with a dot are skipped, as ripgrep does unless an ignore file
    /// includes one again with `!`.
    pub skips_hidden: bool,
}

/// The first path beneath the folder for which `matches` holds.
///
/// `matches` is shown each entry under every name of the folder, and also each link's target.
/// Links are not descended into.
pub fn find(
    readings: &Readings,
    facts: &dyn Facts,
    matches: impl FnMut(&Path) -> bool,
) -> Result<Option<PathBuf>, Problem> {
    let mut finder = Finder {
        readings,
        facts,
        matches,
        entries_left: MAX_ENTRIES,
    };

    for root in &readings.resolved {
        if let Some(found) = finder.find_beneath(root)? {
            return Ok(Some(found));
        }
    }

    Ok(None)
}

/// At most `limit` of a folder's entries. A file has none, and neither has a folder that is gone
/// or closed to this user.
pub(super) fn entries(
    folder: &Path,
    limit: usize,
    facts: &dyn Facts,
) -> Result<Vec<(OsString, Entry)>, Problem> {
    let error = match facts.list(folder, limit) {
        Ok(entries) => return Ok(entries),
        Err(error) => error,
    };

    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied => {
            Ok(Vec::new())
        }
        _ => Err(path::unreadable(folder, &error)),
    }
}

/// The state of one call of [`find`].
struct Finder<'a, F> {
    readings: &'a Readings,
    facts: &'a dyn Facts,
    matches: F,
    entries_left: usize,
}

impl<F: FnMut(&Path) -> bool> Finder<'_, F> {
    fn find_beneath(&mut self, root: &Path) -> Result<Option<PathBuf>, Problem> {
        let search = &self.readings.search;

        // The ignore files of the folders above apply here too.
        let mut inherited = Vec::new();
        for ancestor in root.ancestors().skip(1) {
            inherited.extend(search.reincluded_by(ancestor, self.facts));
        }

        // Each folder that is still to be listed, relative to the root.
        let mut pending = vec![(PathBuf::new(), inherited)];

        while let Some((folder, mut reincluded)) = pending.pop() {
            reincluded.extend(search.reincluded_by(&root.join(&folder), self.facts));

            for (name, entry) in self.list(root, &folder)? {
                if let Some(name) = name.to_str()
                    && search.skips(name, entry, &reincluded)
                {
                    continue;
                }

                let relative = folder.join(name);

                if let Some(found) = self.matching_name(root, &relative, entry)? {
                    return Ok(Some(found));
                }

                if entry == Entry::Folder {
                    pending.push((relative, reincluded.clone()));
                }
            }
        }

        Ok(None)
    }

    /// Lists one folder, and counts its entries against the limit.
    fn list(&mut self, root: &Path, folder: &Path) -> Result<Vec<(OsString, Entry)>, Problem> {
        let listed = entries(&root.join(folder), self.entries_left + 1, self.facts)?;

        if listed.len() > self.entries_left {
            let message = Message::new()
                .quote_path(root)
                .say(format!(" holds more than {MAX_ENTRIES} entries"));
            return Err(Problem::CannotTell(message));
        }

        self.entries_left -= listed.len();
        Ok(listed)
    }

    /// The first name of one entry that matches.
    fn matching_name(
        &mut self,
        root: &Path,
        relative: &Path,
        entry: Entry,
    ) -> Result<Option<PathBuf>, Problem> {
        let real_name = root.join(relative);

        if (self.matches)(&real_name) {
            return Ok(Some(real_name));
        }

        for alias in &self.readings.aliases {
            let other_name = alias.join(relative);

            if (self.matches)(&other_name) {
                return Ok(Some(other_name));
            }
        }

        if entry != Entry::Link {
            return Ok(None);
        }

        match path::resolve(&real_name, self.facts) {
            Ok(target) if (self.matches)(&target) => Ok(Some(target)),
            // A link that loops, or leads through `/proc`, has no one target to compare.
            Ok(_) | Err(Problem::Refused(_)) => Ok(None),
            Err(problem) => Err(problem),
        }
    }
}

impl Search {
    /// Whether the search passes over an entry. `reincluded` has the patterns of the hidden names
    /// that ignore files bring back.
    fn skips(&self, name: &str, entry: Entry, reincluded: &[String]) -> bool {
        if self.skips_hidden && name.starts_with('.') && !matches_any(reincluded, name) {
            return true;
        }

        match entry {
            Entry::File => {
                let is_wanted = self.only_files.is_empty() || matches_any(&self.only_files, name);
                !is_wanted || matches_any(&self.skipped_files, name)
            }
            Entry::Folder => matches_any(&self.skipped_folders, name),
            Entry::Link => false,
        }
    }

    /// Patterns that cover at least every name that the `!` lines of a folder's ignore files bring
    /// back.
    fn reincluded_by(&self, folder: &Path, facts: &dyn Facts) -> Vec<String> {
        let mut patterns = Vec::new();

        if !self.skips_hidden {
            return patterns;
        }

        for name in IGNORE_FILES {
            let file = folder.join(name);

            if matches!(facts.entry(&file), Ok(None)) {
                continue;
            }

            // A file that cannot be read could bring back anything.
            let Ok(text) = facts.read_text(&file) else {
                patterns.push("*".to_owned());
                continue;
            };

            for line in text.trim_start_matches('\u{feff}').lines() {
                if let Some(pattern) = line.strip_prefix('!') {
                    patterns.push(name_pattern(pattern).to_owned());
                }
            }
        }

        patterns
    }
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| wildcard(pattern, name))
}

/// Widens a pattern from an ignore file to one for a single name, with no wildcard but `*`.
fn name_pattern(pattern: &str) -> &str {
    if pattern.contains(['?', '[', '{', '\\']) {
        return "*";
    }

    let pattern = pattern.trim_end().trim_end_matches('/');

    match pattern.rsplit_once('/') {
        Some((_, name)) => name,
        None => pattern,
    }
}
