//! The state of reading one map file. The other modules add a method for each kind of table.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::source::{Lines, without_mark};
use super::values::{Names, Spanned};
use super::{Dirs, MapError, Origin, Rank, Source};
use crate::project::ProjectFolder;
use crate::selector::Selector;

/// Interprets one file. It notes each mistake and reads on, so that one run reports them all.
pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub rank: Rank,
    pub dirs: &'a Dirs,
    /// What `${project}` stands for. `None` when the client has no project.
    pub project: Option<ProjectFolder>,
    pub lines: Lines,
    pub errors: RefCell<Vec<MapError>>,
    /// What the file says that has no effect, because it would widen a higher file.
    pub ignored: RefCell<Vec<MapError>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        source: &'a Source,
        rank: Rank,
        dirs: &'a Dirs,
        project: Option<ProjectFolder>,
    ) -> Self {
        Self {
            source,
            rank,
            dirs,
            project,
            lines: Lines::new(&source.path, without_mark(&source.text)),
            errors: RefCell::default(),
            ignored: RefCell::default(),
        }
    }

    /// The line on which a value starts.
    pub fn origin<T>(&self, at: &Spanned<T>) -> Origin {
        self.lines.origin(at.offset)
    }

    /// Notes a mistake in a value.
    pub fn error<T>(
        &self,
        at: &Spanned<T>,
        cause: impl Into<String>,
        suggestion: impl Into<String>,
    ) {
        let error = MapError::new(&self.origin(at), cause, suggestion);
        self.errors.borrow_mut().push(error);
    }

    /// Notes that `what` has no effect, and that it belongs in `higher_file`.
    pub fn ignore<T>(&self, at: &Spanned<T>, what: &str, higher_file: &Path) {
        let cause = format!("{what} is ignored, because a lower level only narrows");
        let advice = format!("set it in {}", higher_file.display());

        let ignored = MapError::new(&self.origin(at), cause, advice);
        self.ignored.borrow_mut().push(ignored);
    }

    /// The absolute meaning of a path that is written in this file.
    pub fn path(&self, text: &str) -> PathBuf {
        self.source.resolve(text, self.dirs)
    }

    /// `None` after a mistake, which is noted.
    pub fn selector<T>(&self, at: &Spanned<T>, text: &str) -> Option<Selector> {
        match Selector::parse(text) {
            Ok(selector) => Some(selector),
            Err(error) => {
                let advice = "write one like `to`, `paths[]` or `files[].path`";
                self.error(at, error.to_string(), advice);
                None
            }
        }
    }

    /// Reads a table whose keys are selectors, such as `arguments`.
    pub fn selectors<'t, K: Copy + 't>(
        &self,
        table: impl IntoIterator<Item = (&'t String, &'t Spanned<K>)>,
    ) -> Vec<(Selector, K)> {
        let mut selectors = Vec::new();

        for (text, kind) in table {
            if let Some(selector) = self.selector(kind, text) {
                selectors.push((selector, kind.value));
            }
        }
        selectors
    }

    /// The people whom an `approver` key names, or `None` when the key is left out.
    pub fn approvers(&self, approver: Option<&Spanned<Names>>) -> Option<Vec<String>> {
        let approver = approver?;
        let names = approver.value.to_vec();

        if names.is_empty() || names.iter().any(|name| name.trim().is_empty()) {
            let advice = "name a person, or remove it to ask the caller's own";
            self.error(approver, "`approver` names nobody", advice);
        }
        Some(names)
    }
}
