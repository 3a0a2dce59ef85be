//! What `.gitignore` and its like make a search skip.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::search::{Candidates, Search, is_named};
use crate::kinds::path::resolve;
use crate::kinds::{Entry, Facts};

/// The files from which ripgrep learns what to skip in a folder. Where they disagree, the first of
/// these decides, and among files of one name the deepest does.
pub const IGNORE_FILES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude"];

/// The ignore files that are in force in one folder.
#[derive(Clone, Default)]
pub struct IgnoreRules {
    /// Those of the outer folders first.
    files: Vec<Rc<IgnoreFile>>,
    is_in_repository: bool,
    /// One of them could not be read, and so may include anything.
    is_incomplete: bool,
}

struct IgnoreFile {
    /// One of [`IGNORE_FILES`].
    name: &'static str,
    patterns: Gitignore,
    place: Place,
}

/// Where a folder is, relative to the one that is searched.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Above,
    Within,
}

impl IgnoreRules {
    /// The rules that the folders above `root` impose on it.
    pub fn above(root: &Path, search: &Search, facts: &dyn Facts) -> Self {
        let ancestors: Vec<&Path> = root.ancestors().skip(1).collect();

        let mut rules = Self::default();
        for folder in ancestors.into_iter().rev() {
            rules.add_folder(folder, Place::Above, search, facts);
        }

        rules
    }

    /// Adds the ignore files of a folder that the search enters.
    pub fn enter(&mut self, folder: &Path, search: &Search, facts: &dyn Facts) {
        self.add_folder(folder, Place::Within, search, facts);
    }

    /// Whether the search skips an entry because it is ignored or hidden.
    pub fn skip(&self, path: &Path, entry: Entry, search: &Search) -> bool {
        if !search.depends_on_ignore_files() || self.is_incomplete {
            return false;
        }
        if is_named(path, &search.forced_names) {
            return false;
        }

        for name in IGNORE_FILES {
            for file in self.files.iter().rev().filter(|file| file.name == name) {
                if let Some(is_ignored) = file.ignores(path, entry) {
                    return is_ignored;
                }
            }
        }

        let name = path.file_name().unwrap_or_default();
        search.skips_hidden && name.as_encoded_bytes().starts_with(b".")
    }

    fn add_folder(&mut self, folder: &Path, place: Place, search: &Search, facts: &dyn Facts) {
        if !search.depends_on_ignore_files() {
            return;
        }
        let exists = |name: &str| may_exist(&folder.join(name), facts);

        // Git's files count only inside a repository, and not inside another one within it.
        if exists(".git") {
            self.is_in_repository = true;
            self.files.retain(|file| !belongs_to_git(file.name));
        }

        for name in IGNORE_FILES {
            let counts = if belongs_to_git(name) {
                self.is_in_repository
            } else {
                search.candidates == Candidates::NotIgnoredByRipgrep
            };
            if !counts || !exists(name) {
                continue;
            }

            match compile(folder, name, facts) {
                Some(patterns) => self.files.push(Rc::new(IgnoreFile {
                    name,
                    patterns,
                    place,
                })),
                None => self.is_incomplete = true,
            }
        }
    }
}

impl IgnoreFile {
    /// Whether the file ignores an entry or includes it. `None` if it says neither.
    fn ignores(&self, path: &Path, entry: Entry) -> Option<bool> {
        match self.patterns.matched(path, entry == Entry::Folder) {
            Match::None => None,
            Match::Whitelist(_) => Some(false),
            Match::Ignore(pattern) => {
                // Some versions of ripgrep miss a pattern with a folder in it when its file is
                // above where the search starts.
                let pattern = pattern.original().trim_start_matches("**/");
                let has_folder = pattern.trim_end_matches('/').contains('/');
                Some(self.place == Place::Within || !has_folder)
            }
        }
    }
}

/// A link that leads nowhere is no file to a search.
fn may_exist(path: &Path, facts: &dyn Facts) -> bool {
    let entry = match facts.entry(path) {
        Ok(Some(Entry::Link)) => match resolve(path, facts) {
            Ok(target) => facts.entry(&target),
            Err(_) => return true,
        },
        entry => entry,
    };

    !matches!(entry, Ok(None))
}

fn belongs_to_git(name: &str) -> bool {
    name.starts_with(".git")
}

fn compile(folder: &Path, name: &str, facts: &dyn Facts) -> Option<Gitignore> {
    let text = facts.read_text(&folder.join(name)).ok()?;

    // Collecting the components removes any final slash.
    let mut builder = GitignoreBuilder::new(folder.components().collect::<PathBuf>());

    for line in text.trim_start_matches('\u{feff}').lines() {
        // Leaving out a malformed line errs on the safe side, unless that line includes something.
        if builder.add_line(None, line).is_err() && line.starts_with('!') {
            return None;
        }
    }

    builder.build().ok()
}
