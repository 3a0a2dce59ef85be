//! Which of the files beneath a folder a search reads.

use std::path::{Path, PathBuf};

use ignore::types::TypesBuilder;

use crate::kinds::Entry;
use crate::text::wildcard;

/// What a search certainly does not read. By default it reads everything.
///
/// Each pattern is matched against one name, not a path, and has no wildcard but `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Search {
    pub candidates: Candidates,
    /// If there are any of these patterns, a file is read only if it matches one.
    pub only_files: Vec<String>,
    /// Whether `only_files` match in any case.
    pub ignores_case: bool,
    /// A file or folder that matches one of these is read even if it is hidden or ignored.
    pub forced_names: Vec<String>,
    pub skipped_files: Vec<String>,
    pub skipped_folders: Vec<String>,
    /// Absolute paths that are left out, with all that is beneath them.
    pub skipped_paths: Vec<PathBuf>,
    /// Whether names that start with a dot are skipped, unless an ignore file says otherwise.
    pub skips_hidden: bool,
    pub links: Links,
}

/// Which symbolic links a search reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Links {
    /// Any, since a link may lead to a folder, to which the patterns for files do not apply.
    #[default]
    Any,
    /// Those that the patterns for files let through.
    Filtered,
    Skipped,
}

/// The files that a search starts from, before its patterns narrow them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Candidates {
    #[default]
    All,
    /// Those that ripgrep's ignore files, which include Git's, leave.
    NotIgnoredByRipgrep,
    /// Those that Git's ignore files leave.
    NotIgnoredByGit,
    /// Those that Git tracks.
    Tracked,
    /// Those that Git tracks, and that have changed since they were staged.
    Edited,
}

impl Search {
    /// A search of these candidates, with no patterns.
    pub fn of(candidates: Candidates) -> Self {
        Self {
            candidates,
            ..Self::default()
        }
    }

    /// Narrows a search as ripgrep's options `--glob` and `--type` do.
    #[must_use]
    pub fn with_ripgrep_filters(mut self, globs: &[&str], types: &[&str]) -> Self {
        let mut wanted = Vec::new();
        let mut skipped = Vec::new();
        for glob in globs {
            match glob.strip_prefix('!') {
                Some(negated) => skipped.push(negated.trim_start_matches("**/")),
                None => wanted.push(*glob),
            }
        }

        // A file that a glob asks for is read whatever its type, and even if an earlier glob left
        // it out.
        if !wanted.is_empty() {
            self.only_files = wanted_names(&wanted);
            if self.only_files.is_empty() {
                return Self::default();
            }

            self.forced_names = self.only_files.clone();
            return self;
        }

        self.skipped_files = skipped_names(&skipped);
        self.skipped_folders = skipped_names(&skipped);

        // A hidden file is read if it is of a type that is asked for.
        if !types.is_empty() {
            self.only_files = names_of_types(types);
            self.skips_hidden = false;
        }

        self
    }

    /// Whether a change to an ignore file could make the search read more.
    pub fn depends_on_ignore_files(&self) -> bool {
        matches!(
            self.candidates,
            Candidates::NotIgnoredByRipgrep | Candidates::NotIgnoredByGit
        )
    }

    /// Whether it reads only files that Git tracks.
    pub fn is_limited_to_tracked(&self) -> bool {
        matches!(self.candidates, Candidates::Tracked | Candidates::Edited)
    }

    /// Whether the last name of a path is among `only_files`, if there are any.
    pub fn wants_name(&self, path: &Path) -> bool {
        if self.only_files.is_empty() || is_named(path, &self.only_files) {
            return true;
        }
        if !self.ignores_case {
            return false;
        }

        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let mut patterns = self.only_files.iter();
        patterns.any(|pattern| wildcard(&pattern.to_lowercase(), &name))
    }

    /// Whether its patterns leave an entry out.
    pub(super) fn filters_out(&self, path: &Path, entry: Entry) -> bool {
        if self
            .skipped_paths
            .iter()
            .any(|skipped| path.starts_with(skipped))
        {
            return true;
        }

        match (entry, self.links) {
            (Entry::File, _) | (Entry::Link, Links::Filtered) => {
                !self.wants_name(path) || is_named(path, &self.skipped_files)
            }
            (Entry::Folder, _) => is_named(path, &self.skipped_folders),
            (Entry::Link, Links::Any) => false,
            (Entry::Link, Links::Skipped) => true,
        }
    }
}

/// Whether the last name of a path matches one of the patterns.
pub fn is_named(path: &Path, patterns: &[String]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();

    patterns.iter().any(|pattern| wildcard(pattern, &name))
}

/// The patterns that certainly leave a name out. A glob that is not understood leaves out nothing.
pub fn skipped_names(globs: &[&str]) -> Vec<String> {
    let simple = globs.iter().filter(|glob| is_simple(glob));

    simple.map(|glob| glob.to_string()).collect()
}

/// The patterns of which a file's name must match one. A glob that is not understood could match
/// any file, so then there are none.
pub fn wanted_names(globs: &[&str]) -> Vec<String> {
    let mut names = Vec::new();

    for glob in globs {
        for alternative in expand_final_braces(glob) {
            let name = alternative.rsplit('/').next().unwrap_or(&alternative);
            if !is_simple(name) {
                return Vec::new();
            }
            names.push(name.to_owned());
        }
    }

    names
}

/// The patterns for ripgrep's file types, such as `*.py` for `py`. Empty if any is not known.
fn names_of_types(types: &[&str]) -> Vec<String> {
    let definitions = TypesBuilder::new().add_defaults().definitions();

    let mut globs = Vec::new();
    for name in types {
        let Some(definition) = definitions.iter().find(|known| known.name() == *name) else {
            return Vec::new();
        };
        globs.extend(definition.globs().iter().map(String::as_str));
    }

    wanted_names(&globs)
}

/// Turns `*.{ts,tsx}` into `*.ts` and `*.tsx`.
fn expand_final_braces(glob: &str) -> Vec<String> {
    let Some((start, endings)) = glob.strip_suffix('}').and_then(|glob| glob.split_once('{'))
    else {
        return vec![glob.to_owned()];
    };
    if endings.contains(['{', '}']) {
        return vec![glob.to_owned()];
    }

    let endings = endings.split(',');
    endings.map(|ending| format!("{start}{ending}")).collect()
}

/// Whether a glob is for one name, and has no wildcard but `*`.
fn is_simple(glob: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "*._-".contains(character);

    !glob.is_empty() && glob.chars().all(is_plain)
}
