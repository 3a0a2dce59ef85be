//! The map's rules on files, in a form that the sandbox can ask about every open.
//!
//! The answers are pure. Every path must be absolute, with its links resolved. The scope is not
//! checked here, because the sandbox shows a program nothing else.

mod approved;
mod building;
mod git_content;
mod git_files;
mod git_keys;
mod protection;
mod stop;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::git_files::GitFile;
pub(crate) use self::git_keys::runs_no_code;
pub use self::stop::Stop;
use crate::Opened;
use crate::protected::Protection;
use crate::rules::LocatedPattern;

/// What a confined program may do to each file that it can see. The default stops nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRules {
    /// The user's folders in which the program works. Anywhere else, what it writes is private.
    roots: Vec<PathBuf>,
    /// The deny rules, and then the ask rules.
    read_rules: Vec<PathRule>,
    edit_rules: Vec<PathRule>,
    ignores_case: bool,
    own_files: Vec<PathBuf>,
    credentials: BTreeSet<PathBuf>,
    /// Files and folders that run as code although their names do not say so.
    code: Vec<PathBuf>,
    /// The scripts and settings files that the map names, and byleave's own program.
    named_files: Vec<PathBuf>,
    /// The common folders of the repositories at the roots, which need not be called `.git`.
    git_folders: Vec<PathBuf>,
    /// Why nothing in the roots may be changed, if that is so.
    no_changes: Option<Stop>,
    opened: Opened,
    /// The paths of the one approved call that a server's process serves.
    approved: Vec<PathBuf>,
}

/// A `Read` or `Edit` rule that denies or asks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct PathRule {
    /// `None` for a rule that names no path, and so covers all the roots.
    pattern: Option<LocatedPattern>,
    stop: Stop,
}

impl FileRules {
    /// The rules for a call whose approval opens these paths.
    ///
    /// That lifts an ask rule or a protection only where the opened path itself falls under it. So
    /// opening a folder opens no protected file within it. Nothing lifts a deny rule.
    #[must_use]
    pub fn opening(mut self, opened: &Opened) -> Self {
        self.opened.add(opened);
        self.with_roots(opened)
    }

    /// The rules for a program that also works in the opened folders, with nothing lifted.
    pub(crate) fn with_roots(mut self, opened: &Opened) -> Self {
        self.roots.extend_from_slice(&opened.write);
        self
    }

    /// Whether a file's content, or a folder's names, may be read.
    pub fn may_read(&self, path: &Path) -> Result<(), Stop> {
        self.check_never(path)?;

        let opened = self.opened.read.iter().chain(&self.opened.write);
        self.check_rules(&self.read_rules, path, opened)
    }

    /// Whether a file may be made, changed, or be what another is linked or renamed to. If it
    /// [is judged by content](Self::is_judged_by_content), its new content must pass as well.
    pub fn may_write(&self, path: &Path) -> Result<(), Stop> {
        self.check_change(path)?;

        match self.git_file(path) {
            Some(GitFile::Hook) => self.stop_unless_opened(path),
            _ if self.protection(path) == Protection::Code => self.stop_unless_opened(path),
            _ => Ok(()),
        }
    }

    /// Whether a folder may be made, have its metadata changed, or be what another is renamed to.
    /// All that a renamed folder holds must be judged too, under its new name.
    pub fn may_write_folder(&self, path: &Path) -> Result<(), Stop> {
        self.check_change(path)?;

        if self.protection_of_folder(path) == Protection::Code {
            return self.stop_unless_opened(path);
        }
        Ok(())
    }

    /// Whether a symbolic link may be made, or renamed into place.
    pub fn may_write_link(&self, path: &Path, target: &Path) -> Result<(), Stop> {
        self.check_change(path)?;
        if !self.is_in_roots(path) {
            return Ok(());
        }

        // A link on the way to a file lets that file be made under another name.
        for rule in self.edit_rules.iter().chain(&self.read_rules) {
            let is_redirected = |pattern: &LocatedPattern| pattern.leads_through(path);
            if rule.pattern.as_ref().is_some_and(is_redirected) {
                return Err(rule.stop.clone());
            }
        }

        let redirects_git = match self.git_file(path) {
            // Git makes this link in a new folder of its own, to see whether links work there.
            Some(GitFile::InRecords) => target != Path::new("testing"),
            Some(GitFile::Other) | None => false,
            Some(_) => true,
        };
        if redirects_git || self.protection(path) != Protection::None {
            return self.stop_unless_opened(path);
        }
        Ok(())
    }

    /// Whether a file or link may be removed, or renamed away. What is renamed must also be
    /// [readable](Self::may_read).
    pub fn may_remove(&self, path: &Path) -> Result<(), Stop> {
        self.check_change(path)?;

        // Without a hook or a setting of its own, Git only runs less.
        if self.git_file(path).is_none() && self.protection(path) != Protection::None {
            return self.stop_unless_opened(path);
        }
        Ok(())
    }

    /// Whether a folder may be removed, or renamed away. All that a renamed folder holds must be
    /// judged too.
    pub fn may_remove_folder(&self, path: &Path) -> Result<(), Stop> {
        match self.git_file(path) {
            Some(_) => self.check_change(path),
            None => self.may_write_folder(path),
        }
    }

    /// Whether a write to the file must pass [`may_replace`](Self::may_replace) before it takes
    /// effect. These are Git's settings, and the files that say where Git finds them.
    pub fn is_judged_by_content(&self, path: &Path) -> bool {
        self.git_file(path)
            .is_some_and(GitFile::is_judged_by_content)
            && !self.is_opened(path)
    }

    /// Whether the file may get this content. `old` is what it holds now, if it exists.
    pub fn may_replace(&self, path: &Path, old: Option<&[u8]>, new: &[u8]) -> Result<(), Stop> {
        self.may_write(path)?;

        if !self.is_judged_by_content(path) || old == Some(new) {
            return Ok(());
        }
        self.check_git_content(path, old.unwrap_or_default(), new)
    }

    /// Stops what no rule or approval opens.
    fn check_never(&self, path: &Path) -> Result<(), Stop> {
        if self.own_files.iter().any(|own| self.is_beneath(path, own)) {
            return Err(Stop::OwnFile);
        }
        if path.ancestors().any(|up| self.credentials.contains(up)) {
            return Err(Stop::Credential);
        }
        Ok(())
    }

    /// The checks that every kind of change shares.
    fn check_change(&self, path: &Path) -> Result<(), Stop> {
        self.check_never(path)?;
        if !self.is_in_roots(path) {
            return Ok(());
        }

        if let Some(stop) = &self.no_changes {
            return Err(stop.clone());
        }
        self.check_rules(&self.edit_rules, path, self.opened.write.iter())
    }

    fn check_rules<'a>(
        &self,
        rules: &[PathRule],
        path: &Path,
        opened: impl Iterator<Item = &'a PathBuf> + Clone,
    ) -> Result<(), Stop> {
        for rule in rules.iter().filter(|rule| self.matches(rule, path)) {
            let mut covering = opened.clone().filter(|opened| path.starts_with(opened));
            let is_opened = covering.any(|opened| self.matches(rule, opened));
            let is_lifted = rule.stop.can_be_opened() && (is_opened || self.is_approved(path));

            if !is_lifted {
                return Err(rule.stop.clone());
            }
        }
        Ok(())
    }

    fn matches(&self, rule: &PathRule, path: &Path) -> bool {
        match &rule.pattern {
            Some(pattern) => pattern.matches_where(path, self.ignores_case),
            None => self.is_in_roots(path),
        }
    }

    fn stop_unless_opened(&self, path: &Path) -> Result<(), Stop> {
        if self.is_opened(path) {
            Ok(())
        } else {
            Err(Stop::Protected)
        }
    }

    /// Whether a person opened this protected file, or a protected folder that holds it.
    fn is_opened(&self, path: &Path) -> bool {
        let mut opened = self.opened.write.iter();
        opened.any(|opened| path.starts_with(opened) && self.is_protected(opened))
            || self.is_approved(path)
    }

    fn is_in_roots(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| self.is_beneath(path, root))
    }

    /// Whether the path is `place` or is inside it.
    fn is_beneath(&self, path: &Path, place: &Path) -> bool {
        if !self.ignores_case {
            return path.starts_with(place);
        }

        let lower_case = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        lower_case(path).starts_with(lower_case(place))
    }
}
