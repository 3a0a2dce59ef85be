//! Drafts a server's part of the map from how it is launched and what it lists.

mod guess;
mod launch;
mod ready;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use byleave_wire::Catalog;
use toml_edit::{Array, InlineTable, Item, Table, Value, value};

use self::ready::Ready;

/// A server as a client's configuration launches it.
#[derive(Clone, Copy, Debug)]
pub struct ExpandedLaunch<'a> {
    pub name: &'a str,
    pub command: Option<&'a str>,
    pub args: &'a [String],
    /// With references expanded. Only paths and host names are ever copied from it.
    pub env: &'a BTreeMap<String, String>,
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
    pub is_from_ready_map: bool,
}

/// The head of a new map: its rules, and no server.
pub fn starter() -> &'static str {
    include_str!("../../maps/starter.toml")
}

/// Drafts the scope and a row for each listed tool.
pub fn server(launch: &ExpandedLaunch, catalog: &Catalog) -> Draft {
    let ready = Ready::recognise(launch, catalog);
    let mut draft = Draft {
        table: Table::new(),
        notes: Vec::new(),
        is_from_ready_map: ready.is_some(),
    };
    let Ready {
        keys,
        rows: known,
        recipe,
    } = ready.unwrap_or_default();
    draft.table = keys;
    let rows = rows::for_catalog(launch, catalog, &known, &recipe.plain);

    let guessed = rows
        .iter()
        .filter(|(_, row)| row.get("drafted").is_some())
        .count();
    if draft.is_from_ready_map {
        draft
            .notes
            .push("Its rows come from a ready map, which is model-labelled.".to_owned());
        draft.notes.extend(recipe.notes.iter().cloned());
    }
    if guessed > 0 {
        draft.notes.push(format!(
            "{guessed} of its {} rows are guessed, and ask each time until you check them and remove `drafted = true`.",
            rows.len()
        ));
    }
    launch::fill(&mut draft, launch, &recipe, &rows::kinds(&rows));
    draft.table.fmt();
    draft.table.insert("tools", Item::Table(rows));
    draft
}

impl Draft {
    /// Sets a key of the scope, unless the ready map has. Returns whether it did.
    fn bound(&mut self, key: &str, bound: impl Into<Value>) -> bool {
        let scope = self
            .table
            .entry("scope")
            .or_insert(value(InlineTable::new()));
        let Some(scope) = scope
            .as_inline_table_mut()
            .filter(|scope| !scope.contains_key(key))
        else {
            return false;
        };
        scope.insert(key, bound.into());
        scope.fmt();
        true
    }

    fn add_reach(&mut self, host: String) {
        if let Some(hosts) = self
            .table
            .entry("reach")
            .or_insert(value(Array::new()))
            .as_array_mut()
            && !hosts.iter().any(|listed| listed.as_str() == Some(&host))
        {
            hosts.push(host);
        }
    }
}
