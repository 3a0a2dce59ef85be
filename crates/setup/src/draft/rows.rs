//! A row for each tool that a server lists.

use std::collections::{BTreeMap, BTreeSet};

use byleave_wire::{Catalog, Json};
use toml_edit::{InlineTable, Item, Table, Value, value};

use super::ExpandedLaunch;
use super::guess::{self, Argument};

/// Known rows keep their order and comments, and guessed ones follow.
pub(super) fn for_catalog(
    launch: &ExpandedLaunch,
    catalog: &Catalog,
    known: &Table,
    plain: &[String],
) -> Table {
    let tools: BTreeMap<_, _> = catalog
        .tools
        .iter()
        .filter_map(|tool| Some((tool.get_str("name")?, tool)))
        .collect();
    let mut rows = known.clone();
    rows.retain(|name, _| tools.contains_key(name));
    rows.decor_mut().clear();
    rows.set_position(None);
    for (name, tool) in tools {
        let row = rows.entry(&name).or_insert_with(|| guessed(&name, tool));
        if let Some(row) = row.as_inline_table_mut() {
            let arguments = guess::arguments(tool);
            drop_what_is_gone(row, &arguments);
            add_what_is_new(row, &arguments, plain, launch.command.is_some());
            row.fmt();
        }
    }
    rows
}

/// Every kind that the rows use.
pub(super) fn kinds(rows: &Table) -> BTreeSet<&str> {
    let arguments = rows
        .iter()
        .filter_map(|(_, row)| row.get("arguments")?.as_inline_table());
    arguments
        .flat_map(|arguments| arguments.iter())
        .filter_map(|(_, kind)| kind.as_str())
        .collect()
}

fn guessed(name: &str, tool: &Json) -> Item {
    let effect = guess::effect(name, tool);
    let row = [
        ("effect", Value::from(effect)),
        ("arguments", InlineTable::new().into()),
        ("drafted", true.into()),
    ];
    value(InlineTable::from_iter(row))
}

/// Another version of the server may lack an argument that the ready map names.
fn drop_what_is_gone(row: &mut InlineTable, arguments: &[Argument]) {
    let exists = |selector: &str| {
        arguments
            .iter()
            .any(|argument| argument.selector == selector)
    };
    let tests_what_exists = |condition: &str| {
        condition.split("args.").skip(1).all(|rest| {
            rest.split(|c: char| !c.is_alphanumeric())
                .next()
                .is_some_and(exists)
        })
    };
    for key in ["arguments", "force", "effect_when"] {
        let Some(table) = row.get_mut(key).and_then(Value::as_inline_table_mut) else {
            continue;
        };
        match key {
            "effect_when" => {
                table.retain(|_, condition| condition.as_str().is_some_and(tests_what_exists))
            }
            _ => table.retain(|selector, _| exists(selector)),
        }
        table.fmt();
        if table.is_empty() && key != "arguments" {
            row.remove(key);
        }
    }
    let base = row
        .get("relative_to")
        .and_then(Value::as_str)
        .and_then(|text| text.strip_prefix("${args."));
    if base.is_some_and(|name| !exists(name.trim_end_matches('}'))) {
        row.remove("relative_to");
    }
}

/// An argument that looks as if it needs a check gets one, and makes even a ready row a guess.
fn add_what_is_new(
    row: &mut InlineTable,
    arguments: &[Argument],
    plain: &[String],
    is_local: bool,
) {
    let is_read = row.get("effect").and_then(Value::as_str) == Some("read");
    let Some(checked) = row
        .get_mut("arguments")
        .and_then(Value::as_inline_table_mut)
    else {
        return;
    };
    let before = checked.len();
    for argument in arguments
        .iter()
        .filter(|argument| !plain.contains(&argument.selector))
    {
        // A remote server's paths are not this machine's, and a read addresses nobody.
        let applies =
            |kind: &&str| (is_local || *kind != "path") && (!is_read || *kind != "recipient");
        if let Some(kind) = argument.kind.filter(applies) {
            checked.get_or_insert(&argument.selector, kind);
        }
    }
    checked.fmt();
    if checked.len() > before {
        row.insert("drafted", true.into());
    }
}
