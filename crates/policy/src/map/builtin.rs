//! The rows of clients' built-in tools, under Claude Code's names.

use std::path::Path;

use super::file::{RowFile, ScopeFile, ServerFile};
use super::reader::Reader;
use super::server_reader::Inherited;
use super::values::Spanned;
use super::{Confirmation, Connection, Kind, Rank, Scope, Server, Work};
use crate::{Effect, Verdict};

/// The name of the reserved server by which `byleave hook` judges a client's own tools. It is
/// never launched or listed.
pub const BUILTIN: &str = "builtin";

/// The row of [`BUILTIN`] that judges a contained command's connection. Its `host` is a name or an
/// address with its port, such as `example.com:443`.
pub const CONNECT: &str = "Connect";

/// A tool's name, its effect, and the kind of each judged argument.
type ShippedRow = (&'static str, Effect, &'static [(&'static str, Kind)]);

/// `Bash` is a read until its line says otherwise: any command that is not routine adds `execute`.
const SHIPPED_ROWS: [ShippedRow; 13] = [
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
    (CONNECT, Effect::Read, &[("host", Kind::Url)]),
];

impl Reader<'_> {
    /// The server of the shipped rows, with the changes that `[servers.builtin]` makes to them.
    pub(super) fn builtin(
        &self,
        adjustments: Option<&Spanned<ServerFile>>,
        project: &Path,
        inherited: &Inherited,
    ) -> Server {
        let mut table = match adjustments {
            Some(table) => table.clone(),
            None => unwritten(ServerFile::default()),
        };
        if table.value.says_how_to_connect() {
            let cause = "`builtin` stands for clients' own tools, and is never launched";
            self.error(&table, cause, "choose another name");
        }
        if table.value.reads.is_some() {
            let cause = "`reads` is for a server that byleave launches";
            self.error(&table, cause, "add the folder to `scope.paths`");
        }
        add_shipped_rows(&mut table.value);

        self.ignore_project_work(&mut table);

        let scope = self.builtin_scope(&table.value, project);
        let mut server = self.server(BUILTIN, &table, Connection::Client, Some(scope), inherited);

        self.read_work(&mut server, &table.value);

        // Until some file claims the server, the allow rules of every level count for it.
        if adjustments.is_none() {
            server.rank = Rank::MAX;
        }

        // A client's own tools have no `confirmed` argument to shake hands with.
        if server.confirmation == Confirmation::Handshake {
            server.confirmation = Confirmation::Person;
        }
        server
    }

    /// By default it is the project, and a call outside it asks.
    fn builtin_scope(&self, table: &ServerFile, project: &Path) -> Scope {
        let blank = unwritten(ScopeFile::default());
        let mut scope = self.scope(table.scope.as_ref().unwrap_or(&blank), Verdict::Ask);

        // A lower level may turn `client` into `contained`, so neither takes in the home folder.
        let may_be_contained = table
            .work
            .as_ref()
            .is_some_and(|work| work.value != Work::Ask);
        if scope.paths.is_none() && may_be_contained {
            scope.names_project = true;
            let folder = self.project.as_ref().map(|project| project.folder.clone());
            scope.paths = Some(Vec::from_iter(folder));
            scope.project.clone_from(&self.project);
        }

        scope.paths.get_or_insert_with(|| vec![project.into()]);
        scope.extends_to_allowed_paths = scope.outside == Verdict::Ask;
        scope
    }
}

/// A file may give a shipped row another effect or more arguments, but cannot take one away.
fn add_shipped_rows(table: &mut ServerFile) {
    for (name, effect, arguments) in SHIPPED_ROWS {
        let entry = table.tools.entry(name.into());
        let row = &mut entry.or_insert_with(|| unwritten(RowFile::default())).value;
        row.effect.get_or_insert(effect);

        let judged = row.arguments.get_or_insert_default();
        for &(selector, kind) in arguments {
            judged.insert(selector.into(), unwritten(kind));
        }
    }
}

/// A value that is in no file. Its origin is the first line of the file that is being read.
fn unwritten<T>(value: T) -> Spanned<T> {
    Spanned { offset: 0, value }
}
