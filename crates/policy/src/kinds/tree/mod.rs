//! What lies beneath a folder that is searched or moved whole.

mod ignoring;
mod search;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(super) use ignoring::IGNORE_FILES;
pub use search::{Candidates, Links, Search};
pub(super) use search::{skipped_names, wanted_names};

use self::ignoring::IgnoreRules;
use super::git::{Repository, TrackedFile};
use super::path::{self, Readings};
use super::{Entry, Facts, Message, Problem};

/// How many entries are examined for one argument. A call that reaches more asks.
const MAX_ENTRIES: usize = 500_000;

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
        // When the index cannot be read, any file may be tracked.
        if self.readings.search.is_limited_to_tracked()
            && let Some(repository) = Repository::containing(root, self.facts)
            && let Some(tracked) = repository.tracked_files(self.facts)
        {
            return self.find_among_tracked(root, &tracked);
        }

        self.find_on_disk(root)
    }

    fn find_among_tracked(
        &mut self,
        root: &Path,
        tracked: &[TrackedFile],
    ) -> Result<Option<PathBuf>, Problem> {
        let search = &self.readings.search;

        for file in tracked {
            let Ok(relative) = file.path.strip_prefix(root) else {
                continue;
            };
            if search.filters_out(&file.path, Entry::File) {
                continue;
            }

            // To Git a link is only its text. A command that is given its name follows it.
            let mut entry = Entry::File;
            if search.links == Links::Filtered
                && let Ok(Some(on_disk)) = self.facts.entry(&file.path)
            {
                entry = on_disk;
            }

            let Some(found) = self.matching_name(root, relative, entry)? else {
                continue;
            };
            if search.candidates != Candidates::Edited || file.may_be_edited(self.facts) {
                return Ok(Some(found));
            }
        }

        Ok(None)
    }

    fn find_on_disk(&mut self, root: &Path) -> Result<Option<PathBuf>, Problem> {
        let search = &self.readings.search;

        // Each folder that is still to be listed, relative to the root.
        let mut pending = vec![(PathBuf::new(), IgnoreRules::above(root, search, self.facts))];

        while let Some((folder, mut ignore_rules)) = pending.pop() {
            ignore_rules.enter(&root.join(&folder), search, self.facts);

            for (name, entry) in self.list(root, &folder)? {
                let relative = folder.join(name);
                let path = root.join(&relative);
                if search.filters_out(&path, entry) || ignore_rules.skip(&path, entry, search) {
                    continue;
                }

                if let Some(found) = self.matching_name(root, &relative, entry)? {
                    return Ok(Some(found));
                }
                if entry == Entry::Folder {
                    pending.push((relative, ignore_rules.clone()));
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
