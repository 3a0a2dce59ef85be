//! The files that Git's settings make into code: its hooks, and the files that they include.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::Facts;
use crate::kinds::Entry;
use crate::kinds::git::{Config, Repository};
use crate::map::with_real_paths;

/// Git has some thirty kinds of hook, and ships a sample for half of them.
const MAX_HOOKS: usize = 256;

/// The hooks and settings files of the user, and of each repository that holds one of `starts`.
pub(crate) fn hooks_and_settings(
    starts: &[&Path],
    home: &Path,
    facts: &dyn Facts,
) -> io::Result<Vec<PathBuf>> {
    let mut tops = BTreeSet::new();
    for start in starts {
        if let Some(repository) = Repository::containing(start, facts) {
            tops.insert(repository.top);
        }
    }

    let mut hooks_folders = Vec::new();
    let mut paths = Vec::new();
    if tops.is_empty() {
        let config = Config::read(None, home, facts)?;
        hooks_folders.extend(config.paths("core.hookspath", home, home));
        paths.extend(config.files);
    }

    for top in tops {
        let repository = Repository { top };
        let config = Config::read(Some(&repository), home, facts)?;

        hooks_folders.push(repository.common_folder(facts).join("hooks"));
        hooks_folders.extend(config.paths("core.hookspath", &repository.top, home));
        paths.extend(config.files);
    }

    hooks_folders.dedup();
    for folder in hooks_folders {
        paths.extend(links_in(&folder, facts));
        paths.push(folder);
    }
    Ok(with_real_paths(&paths, facts))
}

/// A hook is often a link to a script that the project tracks.
fn links_in(folder: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let entries = facts.list(folder, MAX_HOOKS).unwrap_or_default();

    let links = entries.iter().filter(|(_, entry)| *entry == Entry::Link);
    links.map(|(name, _)| folder.join(name)).collect()
}
