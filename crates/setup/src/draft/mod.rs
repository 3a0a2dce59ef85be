//! Drafts a server's part of the map from how it is launched and what it lists.

use std::collections::BTreeMap;
use std::path::Path;

use byleave_wire::Catalog;
use toml_edit::Table;

/// A server as a client's configuration launches it.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub name: &'a str,
    pub command: Option<&'a str>,
    pub args: &'a [String],
    /// With references expanded. Only paths and host names are ever copied from it.
    pub env: &'a BTreeMap<String, String>,
    pub url: Option<&'a str>,
    /// Where the server runs: its `cwd`, or else the project's folder.
    pub folder: &'a Path,
    pub home: &'a Path,
}

/// What a map says about one server, apart from how it is launched.
#[derive(Clone, Debug)]
pub struct Draft {
    /// Keys for `[servers.NAME]`, with the rows in `tools`.
    pub table: Table,
    /// Sentences for the person who reviews it.
    pub notes: Vec<String>,
    /// Whether it comes from a ready map, and not from guesses alone.
    pub ready: bool,
}

/// The head of a new map: its rules, and no server.
pub fn starter() -> &'static str {
    include_str!("../../maps/starter.toml")
}

/// Drafts the scope and a row for each listed tool.
pub fn server(_launch: &Launch, _catalog: &Catalog) -> Draft {
    Draft { table: Table::new(), notes: Vec::new(), ready: false }
}
