//! A rule's path pattern: where it starts, and what it matches from there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Rule;
use super::glob::{self, Case, Glob};
use crate::Facts;
use crate::kinds::path::{Readings, lexical};
use crate::map::with_real_paths;
use crate::project::Project;
use crate::text::alike;

/// The folders from which the path patterns of one file start.
#[derive(Clone)]
pub(crate) struct Anchors {
    /// Where `~/p` starts.
    pub home: PathBuf,
    /// Where `/p` starts, which for Claude Code is the root of the settings and not of the disk.
    pub slash_root: PathBuf,
    /// Where `p` and `./p` start.
    pub project: PathBuf,
    /// Where a relative deny or ask starts as well.
    pub cwd: PathBuf,
}

/// A rule's pattern, read as a path for the tools of one scope.
pub(crate) struct FilePattern {
    /// The literal part of the pattern, joined to each folder from which it starts.
    stems: Vec<PathBuf>,
    /// What must follow one of the stems.
    glob: Arc<Glob>,
    /// A relative deny or ask also matches at any depth.
    floating: Option<Floating>,
    exceptions: Vec<FilePattern>,
    /// An accepted offer names a real folder. A link that is later put in its place leads nowhere.
    follows_links: bool,
}

/// A pattern that matches at any depth.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Floating {
    /// The folders that the pattern is relative to.
    bases: Vec<PathBuf>,
    glob: Arc<Glob>,
}

/// A pattern whose literal parts are also known with their links resolved, as those are now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LocatedPattern {
    stems: Vec<PathBuf>,
    glob: Arc<Glob>,
    floating: Option<Floating>,
    exceptions: Vec<LocatedPattern>,
}

impl FilePattern {
    /// `roots` are the folders of the tool's scope. A relative pattern starts from each of them,
    /// and from the project.
    pub(super) fn new(text: &str, rule: &Rule, roots: &[PathBuf]) -> Self {
        let mut pattern = Self::without_exceptions(text, rule, roots);

        for exception in &rule.exceptions {
            let exception = Self::without_exceptions(exception, rule, roots);
            pattern.exceptions.push(exception);
        }
        pattern
    }

    fn without_exceptions(text: &str, rule: &Rule, roots: &[PathBuf]) -> Self {
        let mut segments = glob::segments(text);
        segments.retain(|segment| !matches!(*segment, "" | "."));

        let is_in_home = !text.starts_with('/') && segments.first() == Some(&"~");
        let starts = if is_in_home {
            segments.remove(0);
            vec![rule.anchors.home.clone()]
        } else {
            starting_folders(text, &segments, rule, roots)
        };

        let mut anchors = ["/", "./", "../", "**/"].into_iter();
        let is_anchored = is_in_home || anchors.any(|anchor| text.starts_with(anchor));
        let is_bare_name = !is_anchored && segments.len() == 1;

        // What names a folder covers all beneath it. In an allow rule, though, `notes/*` stays
        // within one level.
        if rule.restricts() || segments.iter().all(|segment| Glob::is_literal(segment)) {
            segments.push("**");
        }

        let mut floating = None;
        if rule.restricts() && !is_anchored {
            floating = Some(Floating {
                bases: starts.clone(),
                glob: Arc::new(Glob::wide(&[&["**"], segments.as_slice()].concat())),
            });
        }

        // As in gitignore, a name with no slash matches at any depth.
        if !rule.restricts() && is_bare_name {
            segments.insert(0, "**");
        }

        let first_wildcard = segments
            .iter()
            .position(|segment| !Glob::is_literal(segment));
        let (literal, rest) = segments.split_at(first_wildcard.unwrap_or(segments.len()));
        let stem = |mut start: PathBuf| {
            start.extend(literal);
            lexical(&start)
        };

        let glob = if rule.restricts() {
            Glob::wide(rest)
        } else {
            Glob::narrow(rest)
        };

        Self {
            stems: starts.into_iter().map(stem).collect(),
            glob: Arc::new(glob),
            floating,
            exceptions: Vec::new(),
            follows_links: !rule.is_remembered,
        }
    }

    /// The pattern, written out from each folder where it starts.
    pub fn spellings(&self) -> impl Iterator<Item = PathBuf> {
        self.stems.iter().map(|stem| stem.join(&self.glob.text))
    }

    /// Resolves the links in its literal parts, so that it can be matched against real paths.
    pub fn locate(&self, facts: &dyn Facts) -> LocatedPattern {
        let floating = self.floating.as_ref().map(|floating| Floating {
            bases: with_real_paths(&floating.bases, facts),
            glob: Arc::clone(&floating.glob),
        });
        let exceptions = self.exceptions.iter();

        let stems = if self.follows_links {
            with_real_paths(&self.stems, facts)
        } else {
            self.stems.clone()
        };

        LocatedPattern {
            stems,
            glob: Arc::clone(&self.glob),
            floating,
            exceptions: exceptions.map(|pattern| pattern.locate(facts)).collect(),
        }
    }
}

impl LocatedPattern {
    /// Makes what it says of the project's folder hold in the project's other worktrees too.
    #[must_use]
    pub fn in_every_worktree(mut self, project: &Project) -> Self {
        self.stems = project.in_every_worktree(&self.stems);

        let exceptions = self.exceptions.into_iter();
        self.exceptions = exceptions
            .map(|exception| exception.in_every_worktree(project))
            .collect();
        self
    }

    /// Whether its literal part passes through this path, so that a link there would redirect it.
    pub fn leads_through(&self, path: &Path) -> bool {
        self.stems.iter().any(|stem| stem.starts_with(path))
    }

    /// Whether it matches the path in exactly this case, as an allow rule must.
    pub fn matches(&self, path: &Path) -> bool {
        self.matches_in(path, Case::Sensitive)
    }

    /// Whether it matches the path, ignoring case if the file system of `file` does.
    pub fn matches_on_disk(&self, path: &Path, file: &Readings) -> bool {
        self.matches_where(path, file.ignores_case)
    }

    /// Whether it matches the path on a file system that does, or does not, ignore case.
    pub fn matches_where(&self, path: &Path, ignores_case: bool) -> bool {
        if ignores_case {
            self.matches_in(path, Case::Insensitive)
        } else {
            self.matches(path)
        }
    }

    fn matches_in(&self, path: &Path, case: Case) -> bool {
        let mut beneath_stems = self
            .stems
            .iter()
            .filter_map(|stem| beneath(path, stem, case));
        let matches = beneath_stems.any(|rest| self.glob.matches(rest, case))
            || self.matches_at_any_depth(path, case);

        // An exception loosens the rule, so it is matched as narrowly as an allow.
        matches
            && !self
                .exceptions
                .iter()
                .any(|exception| exception.matches(path))
    }

    fn matches_at_any_depth(&self, path: &Path, case: Case) -> bool {
        let Some(floating) = &self.floating else {
            return false;
        };

        let visible = below_outermost(path, &floating.bases);
        floating.glob.matches(visible, case)
    }
}

/// The folders from which a pattern starts, unless it is one that starts with `~`.
fn starting_folders(text: &str, segments: &[&str], rule: &Rule, roots: &[PathBuf]) -> Vec<PathBuf> {
    let anchors = &rule.anchors;
    let disk_root = anchors.project.ancestors().last();
    let disk_root = disk_root.unwrap_or(&anchors.project).to_owned();

    if text.starts_with("//") || (rule.restricts() && text.starts_with("**/")) {
        return vec![disk_root];
    }

    if text.starts_with('/') {
        // Claude Code starts this from the root of its settings, but most people mean the root of
        // the disk.
        let starts_literally = segments
            .first()
            .is_some_and(|first| Glob::is_literal(first));
        let mut folders = vec![anchors.slash_root.clone()];
        if rule.restricts() || (!rule.included && starts_literally) {
            folders.push(disk_root);
        }
        return folders;
    }

    let mut folders: BTreeSet<&PathBuf> = roots.iter().collect();
    folders.insert(&anchors.project);
    if rule.restricts() {
        folders.insert(&anchors.cwd);
    }
    folders.into_iter().cloned().collect()
}

/// The part of a path that a floating pattern sees. Leaving the base out keeps `src/**` from
/// matching the whole of a project that lives in `~/src`.
fn below_outermost<'a>(path: &'a Path, bases: &[PathBuf]) -> &'a Path {
    let remainders = bases.iter().filter_map(|base| path.strip_prefix(base).ok());
    let Some(longest) = remainders.max_by_key(|rest| rest.as_os_str().len()) else {
        return path;
    };

    // A base itself is matched by its own name.
    if longest.as_os_str().is_empty()
        && let Some(name) = path.file_name()
    {
        return Path::new(name);
    }
    longest
}

/// The rest of the path, if it starts with `stem`.
fn beneath<'a>(path: &'a Path, stem: &Path, case: Case) -> Option<&'a Path> {
    if case == Case::Sensitive {
        return path.strip_prefix(stem).ok();
    }

    let mut rest = path.iter();
    for expected in stem {
        let name = rest.next()?;
        if !alike(&name.to_string_lossy(), &expected.to_string_lossy()) {
            return None;
        }
    }
    Some(rest.as_path())
}
