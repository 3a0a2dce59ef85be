//! What is at hand while one file is read.

use std::cell::RefCell;
use std::path::PathBuf;

use super::source::Lines;
use super::values::{At, Names};
use super::{Dirs, MapError, Origin, Rank, Source};
use crate::selector::Selector;

/// Gathers mistakes and reads on, so that one run reports them all.
pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub rank: Rank,
    pub dirs: &'a Dirs,
    pub lines: Lines,
    pub errors: RefCell<Vec<MapError>>,
    pub ignored: RefCell<Vec<MapError>>,
}

impl Reader<'_> {
    pub fn origin<T>(&self, at: &At<T>) -> Origin {
        self.lines.origin(at.offset)
    }

    pub fn error<T>(&self, at: &At<T>, cause: impl Into<String>, suggestion: impl Into<String>) {
        self.errors
            .borrow_mut()
            .push(MapError::new(&self.origin(at), cause, suggestion));
    }

    /// Notes something that would widen what `above` defines.
    pub fn ignore<T>(&self, at: &At<T>, what: &str, above: impl std::fmt::Display) {
        let cause = format!("{what} is ignored, because a lower level only narrows");
        self.ignored.borrow_mut().push(MapError::new(
            &self.origin(at),
            cause,
            format!("set it in {above}"),
        ));
    }

    pub fn path(&self, text: &str) -> PathBuf {
        self.source.resolve(text, self.dirs)
    }

    /// Reads each entry with a parser whose messages may end in `; suggestion`.
    pub fn each<T>(
        &self,
        entries: &[At<String>],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let report = |entry: &At<String>, message: String| {
            let (cause, suggestion) = message
                .rsplit_once("; ")
                .unwrap_or((&message, "correct or remove it"));
            self.error(entry, cause, suggestion);
        };
        entries
            .iter()
            .filter_map(|entry| {
                parse(&entry.value)
                    .map_err(|message| report(entry, message))
                    .ok()
            })
            .collect()
    }

    pub fn selector<T>(&self, at: &At<T>, text: &str) -> Option<Selector> {
        Selector::parse(text)
            .map_err(|cause| {
                self.error(
                    at,
                    cause,
                    "write one like `to`, `paths[]` or `files[].path`",
                )
            })
            .ok()
    }

    pub fn approvers(&self, approver: Option<&At<Names>>) -> Option<Vec<String>> {
        let names = approver?.value.to_vec();
        if names.is_empty() || names.iter().any(|name| name.trim().is_empty()) {
            self.error(
                approver?,
                "`approver` names nobody",
                "name a person, or remove it to ask the caller's own",
            );
        }
        Some(names)
    }
}
