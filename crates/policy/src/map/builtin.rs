//! The rows of clients' built-in tools, under Claude Code's names.

use std::path::Path;

use super::file::{Kind, RowFile, ScopeFile, ServerFile};
use super::reader::Reader;
use super::server::Inherited;
use super::values::At;
use super::{Confirmation, Connection, Rank, Server};
use crate::{Effect, Verdict};

/// The reserved server that `byleave hook` judges by. It is never launched or listed.
pub const BUILTIN: &str = "builtin";

type Shipped = (&'static str, Effect, &'static [(&'static str, Kind)]);

/// `Bash` is a read until its line says otherwise: any command that is not routine adds `execute`.
const ROWS: [Shipped; 12] = [
    ("Bash", Effect::Read, &[("command", Kind::Shell)]),
    ("Read", Effect::Read, &[("file_path", Kind::Path)]),
    ("ReadMany", Effect::Read, &[("paths[]", Kind::Tree)]),
    ("LS", Effect::Read, &[("path", Kind::Path)]),
    (
        "Glob",
        Effect::Read,
        &[("path", Kind::Path), ("pattern", Kind::Path)],
    ),
    ("Grep", Effect::Read, &[("path", Kind::Tree)]),
    ("Write", Effect::Write, &[("file_path", Kind::Path)]),
    ("Edit", Effect::Write, &[("file_path", Kind::Path)]),
    ("MultiEdit", Effect::Write, &[("file_path", Kind::Path)]),
    (
        "NotebookEdit",
        Effect::Write,
        &[("notebook_path", Kind::Path)],
    ),
    ("ApplyPatch", Effect::Write, &[("paths[]", Kind::Path)]),
    ("WebFetch", Effect::Read, &[("url", Kind::Url)]),
];

impl Reader<'_> {
    /// The shipped rows, as `adjusted` changes them. Until a file adjusts them, allow rules of every level count.
    pub(super) fn builtin(
        &self,
        adjusted: Option<&At<ServerFile>>,
        project: &Path,
        inherited: &Inherited,
    ) -> Server {
        fn shipped<T>(value: T) -> At<T> {
            At { offset: 0, value }
        }
        let mut at = adjusted
            .cloned()
            .unwrap_or_else(|| shipped(ServerFile::default()));
        if at.value.says_how_to_connect() {
            self.error(
                &at,
                "`builtin` stands for clients' own tools, and is never launched",
                "choose another name",
            );
        }
        for (name, effect, arguments) in ROWS {
            let row = &mut at
                .value
                .tools
                .entry(name.into())
                .or_insert_with(|| shipped(RowFile::default()))
                .value;
            row.effect.get_or_insert(effect);
            let arguments = arguments
                .iter()
                .map(|&(selector, kind)| (selector.into(), shipped(kind)));
            row.arguments.get_or_insert_default().extend(arguments);
        }
        let mut scope = self.scope(
            at.value
                .scope
                .as_ref()
                .unwrap_or(&shipped(ScopeFile::default())),
            Verdict::Ask,
        );
        scope.paths.get_or_insert_with(|| vec![project.into()]);
        scope.extends_to_allowed_paths = scope.outside == Verdict::Ask;
        let mut server = self.server(BUILTIN, &at, Connection::Client, Some(scope), inherited);
        if adjusted.is_none() {
            server.rank = Rank::MAX;
        }
        // A client's own tools have no `confirmed` argument.
        if server.confirmation == Confirmation::Handshake {
            server.confirmation = Confirmation::Person;
        }
        server
    }
}
