//! Drafts a server's part of the map from how it is launched and what it lists.
//!
//! A well-known server gets its rows from a ready map. Any other row is guessed and marked
//! `drafted`, so that it asks until a person has checked it.

mod addresses;
mod data_file;
mod folders;
mod guess;
mod launch;
mod ready;
mod rows;
mod sandbox;
mod scope;
#[cfg(test)]
mod tests;

use byleave_wire::Catalog;
use toml_edit::{Array, InlineTable, Item, Table, Value, value};

pub use self::launch::ExpandedLaunch;
use self::ready::{Invocation, ReadyMap, Target};
use self::scope::Subject;

/// What a map says about one server, apart from how it is launched.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The keys for `[servers.NAME]`, with the rows in `tools`.
    pub table: Table,
    /// Sentences for the person who reviews it.
    pub notes: Vec<String>,
    /// Whether it comes from a ready map, and not from guesses alone.
    pub is_from_ready_map: bool,
}

/// The text that a new map starts with: some rules, and no server.
pub fn starter() -> &'static str {
    include_str!("../../maps/starter.toml")
}

/// Drafts the server's scope, and a row for each tool that it lists.
pub fn server(launch: &ExpandedLaunch, catalog: &Catalog) -> Draft {
    let invocation = Invocation::of(launch);
    let invocation = invocation.as_ref();
    let recognised = invocation.and_then(|known| ReadyMap::recognise(known, catalog));
    let is_from_ready_map = recognised.is_some();
    let ready = recognised.unwrap_or_else(ReadyMap::empty);

    let mut draft = Draft {
        table: ready.keys,
        notes: ready.recipe.notes.clone(),
        is_from_ready_map,
    };

    let is_bridged = invocation.is_some_and(|known| matches!(known.target, Target::Url(_)));
    let is_remote = is_bridged || launch.command.is_none();

    let rows = rows::for_catalog(catalog, &ready.rows, ready.recipe, is_remote);
    let guessed = rows::count_guessed(&rows);
    if guessed > 0 {
        draft.note(format!(
            "{guessed} of its {} rows are guessed, and ask each time until you check them and \
             remove `drafted = true`.",
            rows.len()
        ));
    }

    let subject = Subject {
        launch,
        invocation,
        recipe: ready.recipe,
        kinds: rows::kinds(&rows),
    };
    scope::fill(&mut draft, &subject);

    draft.table.fmt();
    draft.table.insert("tools", Item::Table(rows));
    draft
}

impl Draft {
    fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// Sets a key of the scope, unless it is set already. Returns whether it did.
    fn set_scope(&mut self, key: &str, limit: impl Into<Value>) -> bool {
        let entry = self.table.entry("scope");
        let scope = entry.or_insert(value(InlineTable::new()));
        let Some(scope) = scope.as_inline_table_mut() else {
            return false;
        };
        if scope.contains_key(key) {
            return false;
        }

        scope.insert(key, limit.into());
        scope.fmt();
        true
    }

    /// Lets the sandboxed server connect to a host.
    fn add_reach(&mut self, host: String) {
        let reach = self.table.entry("reach").or_insert(value(Array::new()));
        let Some(hosts) = reach.as_array_mut() else {
            return;
        };

        let is_listed = hosts.iter().any(|listed| listed.as_str() == Some(&host));
        if !is_listed {
            hosts.push(host);
        }
    }
}
