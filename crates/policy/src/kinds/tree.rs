//! What lies beneath a folder that is searched or moved whole.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::path::{self, Readings};
use super::{Entry, Facts, Problem};
use crate::text::wildcard;

const MAX_ENTRIES: usize = 500_000;

pub(super) const IGNORE_FILES: [&str; 4] =
    [".gitignore", ".ignore", ".rgignore", ".git/info/exclude"];

/// What a search certainly does not read. Its patterns are for one name, and have no wildcard but `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// If there are any, a file must match one.
    pub only_files: Vec<String>,
    pub skipped_files: Vec<String>,
    pub skipped_folders: Vec<String>,
    /// As ripgrep does, unless an ignore file asks for one back with `!`.
    pub skips_hidden: bool,
}

impl Search {
    fn skips(&self, name: &str, entry: Entry, wanted_back: &[String]) -> bool {
        let matches = |patterns: &[String]| patterns.iter().any(|pattern| wildcard(pattern, name));
        (self.skips_hidden && name.starts_with('.') && !matches(wanted_back))
            || match entry {
                Entry::File => {
                    matches(&self.skipped_files)
                        || !(self.only_files.is_empty() || matches(&self.only_files))
                }
                Entry::Folder => matches(&self.skipped_folders),
                Entry::Link => false,
            }
    }

    /// Patterns for at least every name that the `!` lines of a folder's ignore files bring back.
    fn wanted_back(&self, folder: &Path, facts: &dyn Facts) -> Vec<String> {
        let files = IGNORE_FILES
            .iter()
            .filter(|_| self.skips_hidden)
            .map(|name| folder.join(name));
        let present = files.filter(|file| !matches!(facts.entry(file), Ok(None)));
        let texts: Vec<String> = present
            .map(|file| facts.read_text(&file).unwrap_or_else(|_| "!*".into()))
            .collect();
        let lines = texts
            .iter()
            .flat_map(|text| text.trim_start_matches('\u{feff}').lines());
        let name = |pattern: &str| match pattern.trim_end().trim_end_matches('/').rsplit('/').next()
        {
            Some(name) if !pattern.contains(['?', '[', '{', '\\']) => name.to_owned(),
            _ => "*".to_owned(),
        };
        lines
            .filter_map(|line| line.strip_prefix('!'))
            .map(name)
            .collect()
    }
}

/// The first thing beneath the path that `matches`, which is shown each entry under every name of the folder, and
/// each link's target. Links are not descended into.
pub fn find(
    readings: &Readings,
    facts: &dyn Facts,
    mut matches: impl FnMut(&Path) -> bool,
) -> Result<Option<PathBuf>, Problem> {
    let mut budget = MAX_ENTRIES;
    for root in &readings.resolved {
        let search = &readings.search;
        let inherited: Vec<String> = root
            .ancestors()
            .skip(1)
            .flat_map(|it| search.wanted_back(it, facts))
            .collect();
        let mut folders = vec![(PathBuf::new(), inherited)];
        while let Some((folder, mut wanted_back)) = folders.pop() {
            wanted_back.extend(search.wanted_back(&root.join(&folder), facts));
            let entries = entries(&root.join(&folder), budget + 1, facts)?;
            budget = budget.checked_sub(entries.len()).ok_or_else(|| {
                Problem::CannotTell(format!(
                    "{} holds more than {MAX_ENTRIES} entries",
                    path::shown(root)
                ))
            })?;
            for (name, entry) in entries {
                if name
                    .to_str()
                    .is_some_and(|name| search.skips(name, entry, &wanted_back))
                {
                    continue;
                }
                let relative = folder.join(name);
                let target = (entry == Entry::Link)
                    .then(|| path::resolve(&root.join(&relative), facts).ok())
                    .flatten();
                let names = std::iter::once(root)
                    .chain(&readings.aliases)
                    .map(|name| name.join(&relative));
                if let Some(found) = names.chain(target).find(|name| matches(name)) {
                    return Ok(Some(found));
                }
                if entry == Entry::Folder {
                    folders.push((relative, wanted_back.clone()));
                }
            }
        }
    }
    Ok(None)
}

/// Empty for a file, and for a folder that is gone or closed to this user.
pub(super) fn entries(
    folder: &Path,
    limit: usize,
    facts: &dyn Facts,
) -> Result<Vec<(std::ffi::OsString, Entry)>, Problem> {
    facts
        .list(folder, limit)
        .or_else(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied => {
                Ok(Vec::new())
            }
            _ => Err(path::unreadable(folder, &error)),
        })
}
