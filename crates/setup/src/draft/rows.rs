//! Drafting a row for each tool that a server lists.

use std::collections::BTreeMap;

use byleave_wire::{Catalog, Json};
use toml_edit::{InlineTable, Item, Table, Value, value};

use super::ExpandedLaunch;
use super::guess::{self, Argument};
use super::scope::Kinds;

/// The rows for a catalog's tools. Those from the ready map keep their order and comments, and
/// guessed ones follow. `plain` lists the selectors that the ready map knows to need no check.
pub(super) fn for_catalog(
    launch: &ExpandedLaunch,
    catalog: &Catalog,
    ready_rows: &Table,
    plain: &[String],
) -> Table {
    let mut tools = BTreeMap::new();
    for tool in &catalog.tools {
        if let Some(name) = tool.get_str("name") {
            tools.insert(name, tool);
        }
    }

    let mut rows = ready_rows.clone();
    rows.retain(|name, _| tools.contains_key(name));
    // The table must not keep its heading's comments, or its place, from the ready map's file.
    rows.decor_mut().clear();
    rows.set_position(None);

    for (name, tool) in tools {
        let row = rows.entry(&name).or_insert_with(|| guess_row(&name, tool));
        let Some(row) = row.as_inline_table_mut() else {
            continue;
        };

        let arguments = guess::arguments(tool);
        remove_unknown_arguments(row, &arguments);
        check_new_arguments(row, &arguments, plain, launch);
        row.fmt();
    }

    rows
}

/// How many rows are marked as guesses.
pub(super) fn count_guessed(rows: &Table) -> usize {
    rows.iter()
        .filter(|(_, row)| row.get("drafted").is_some())
        .count()
}

/// Every kind of argument that the rows use.
pub(super) fn kinds(rows: &Table) -> Kinds<'_> {
    let mut kinds = Kinds::new();

    for (_, row) in rows {
        if let Some(arguments) = row.get("arguments").and_then(Item::as_inline_table) {
            kinds.extend(arguments.iter().filter_map(|(_, kind)| kind.as_str()));
        }
    }

    kinds
}

fn guess_row(name: &str, tool: &Json) -> Item {
    let mut row = InlineTable::new();
    row.insert("effect", guess::effect(name, tool).into());
    row.insert("arguments", InlineTable::new().into());
    row.insert("drafted", true.into());

    value(row)
}

/// Another version of the server may lack an argument that the ready map names, and a row that
/// names a missing argument would not load.
fn remove_unknown_arguments(row: &mut InlineTable, arguments: &[Argument]) {
    let exists = |selector: &str| arguments.iter().any(|known| known.selector == selector);

    retain_in(row, "arguments", |selector, _| exists(selector));
    retain_in(row, "force", |selector, _| exists(selector));
    retain_in(row, "effect_when", |_, condition| {
        let condition = condition.as_str();
        condition.is_some_and(|condition| arguments_named_in(condition).all(exists))
    });

    // An empty `arguments` stays, because it says that no argument needs a check.
    for key in ["force", "effect_when"] {
        let table = row.get(key).and_then(Value::as_inline_table);
        if table.is_some_and(InlineTable::is_empty) {
            row.remove(key);
        }
    }

    if let Some(base) = row.get("relative_to").and_then(Value::as_str)
        && let Some(reference) = base.strip_prefix("${args.")
        && !exists(reference.trim_end_matches('}'))
    {
        row.remove("relative_to");
    }
}

/// Filters the table at this key of the row, if there is one.
fn retain_in(row: &mut InlineTable, key: &str, keep: impl FnMut(&str, &mut Value) -> bool) {
    if let Some(table) = row.get_mut(key).and_then(Value::as_inline_table_mut) {
        table.retain(keep);
        table.fmt();
    }
}

/// The name that follows each `args.` in a condition.
fn arguments_named_in(condition: &str) -> impl Iterator<Item = &str> {
    condition.split("args.").skip(1).map(|rest| {
        let end = rest.find(|character: char| !character.is_alphanumeric());
        &rest[..end.unwrap_or(rest.len())]
    })
}

/// Gives a kind to each argument that looks as if it needs a check and has none. That makes even a
/// row from a ready map a guess.
fn check_new_arguments(
    row: &mut InlineTable,
    arguments: &[Argument],
    plain: &[String],
    launch: &ExpandedLaunch,
) {
    let is_read = row.get("effect").and_then(Value::as_str) == Some("read");
    let is_remote = launch.command.is_none();

    let checked = row.get_mut("arguments");
    let Some(checked) = checked.and_then(Value::as_inline_table_mut) else {
        return;
    };
    let count_before = checked.len();

    for Argument { selector, kind } in arguments {
        let Some(kind) = *kind else {
            continue;
        };

        // A remote server's paths are not this machine's, and a read addresses nobody.
        let is_harmless = (kind == "path" && is_remote) || (kind == "recipient" && is_read);
        if !is_harmless && !plain.contains(selector) {
            checked.get_or_insert(selector, kind);
        }
    }

    checked.fmt();
    if checked.len() > count_before {
        row.insert("drafted", true.into());
    }
}
