//! What lies beneath a folder that is searched or moved whole.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::path::{self, Readings};
use super::{Entry, Facts, Problem};

const MAX_ENTRIES: usize = 500_000;

/// The first thing beneath the path that `matches`, which is shown each entry under every name of the folder, and
/// each link's target. Links are not descended into.
pub fn find(
    readings: &Readings,
    facts: &dyn Facts,
    mut matches: impl FnMut(&Path) -> bool,
) -> Result<Option<PathBuf>, Problem> {
    let mut budget = MAX_ENTRIES;
    for root in &readings.resolved {
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let entries = entries(&root.join(&folder), budget + 1, facts)?;
            budget = budget.checked_sub(entries.len()).ok_or_else(|| {
                Problem::CannotTell(format!("{} holds more than {MAX_ENTRIES} entries", path::shown(root)))
            })?;
            for (name, entry) in entries {
                let relative = folder.join(name);
                let target = (entry == Entry::Link).then(|| path::resolve(&root.join(&relative), facts).ok()).flatten();
                let names = std::iter::once(root).chain(&readings.aliases).map(|name| name.join(&relative));
                if let Some(found) = names.chain(target).find(|name| matches(name)) {
                    return Ok(Some(found));
                }
                if entry == Entry::Folder {
                    folders.push(relative);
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
    facts.list(folder, limit).or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied => Ok(Vec::new()),
        _ => Err(path::unreadable(folder, &error)),
    })
}
