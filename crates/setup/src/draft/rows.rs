//! Drafting a row for each tool that a server lists.

use std::collections::{BTreeMap, BTreeSet};

use byleave_policy::Effect;
use byleave_wire::{Catalog, Json};
use toml_edit::{InlineTable, Item, Table, Value, value};

use super::guess::{self, Argument};
use super::ready::Recipe;

/// The kinds of argument that a server's rows use, such as `path` and `sql`.
pub(super) type Kinds<'a> = BTreeSet<&'a str>;

/// The rows for a catalog's tools. Those from the ready map keep their order and comments, and
/// guessed ones follow.
pub(super) fn for_catalog(
    catalog: &Catalog,
    ready_rows: &Table,
    recipe: &Recipe,
    is_remote: bool,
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

    let is_shared = guess::is_shared_service(catalog);
    for (name, tool) in tools {
        let arguments = guess::arguments(tool);
        let entry = rows.entry(&name);
        let row = entry.or_insert_with(|| guess_row(tool, &arguments, is_shared));
        let Some(row) = row.as_inline_table_mut() else {
            continue;
        };

        remove_unknown_arguments(row, &arguments);
        check_new_arguments(row, &arguments, recipe, is_remote);
        add_collections(row, &arguments, recipe);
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

fn guess_row(tool: &Json, arguments: &[Argument], is_shared: bool) -> Item {
    let effect = guess::effect(tool, arguments, is_shared);

    let mut row = InlineTable::new();
    row.insert("effect", effect.to_string().into());
    add_conditions(&mut row, guess::added_effects(effect, arguments));
    row.insert("arguments", InlineTable::new().into());
    row.insert("drafted", true.into());

    value(row)
}

/// Adds to the row's `effect_when`. An effect that it has already is added on either condition.
fn add_conditions(row: &mut InlineTable, conditions: BTreeMap<Effect, String>) {
    for (effect, condition) in conditions {
        let entry = row.entry("effect_when");
        let table = entry.or_insert(InlineTable::new().into());
        let Some(table) = table.as_inline_table_mut() else {
            return;
        };

        let effect = effect.to_string();
        let either = match table.get(&effect).and_then(Value::as_str) {
            Some(known) if known.contains(&condition) => continue,
            Some(known) => format!("{known} || {condition}"),
            None => condition,
        };
        table.insert(effect, either.into());
        table.fmt();
    }
}

/// Another version of the server may lack an argument that the ready map names, and a row that
/// names a missing argument would not load.
fn remove_unknown_arguments(row: &mut InlineTable, arguments: &[Argument]) {
    let selectors: BTreeSet<_> = arguments.iter().map(Argument::selector).collect();
    let exists = |selector: &str| {
        let parent = selector.rsplit_once('.').map(|(parent, _)| parent);
        let mut free_form = arguments.iter().filter(|known| known.is_free_form());

        selectors.contains(selector.trim_end_matches("[,]"))
            || free_form.any(|known| Some(known.selector().as_str()) == parent)
    };

    // A row that runs statements is a read only because they are judged.
    let mut has_lost_its_check = false;
    retain_in(row, "arguments", |selector, kind| {
        let is_kept = exists(selector);
        has_lost_its_check |= !is_kept && matches!(kind.as_str(), Some("sql" | "shell"));
        is_kept
    });
    if has_lost_its_check {
        row.insert("effect", "execute".into());
        row.insert("drafted", true.into());
    }

    retain_in(row, "force", |selector, _| exists(selector));
    // A condition that rests on an argument's absence must stay when the argument is gone.
    retain_in(row, "effect_when", |_, condition| {
        let tested = condition.as_str().and_then(only_tests_presence_of);
        tested.is_none_or(exists)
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

/// The argument's name, if the whole condition is `has(args.NAME)`.
fn only_tests_presence_of(condition: &str) -> Option<&str> {
    let name = condition.strip_prefix("has(args.")?.strip_suffix(')')?;
    (!name.contains(')')).then_some(name)
}

/// Gives a kind to each argument that looks as if it needs a check and has none. That makes even a
/// row from a ready map a guess.
fn check_new_arguments(
    row: &mut InlineTable,
    arguments: &[Argument],
    recipe: &Recipe,
    is_remote: bool,
) {
    let is_read = row.get("effect").and_then(Value::as_str) == Some("read");
    let Some(checked) = checked_arguments(row) else {
        return;
    };

    let mut added = Vec::new();
    for argument in arguments {
        let Some(kind) = argument.kind else {
            continue;
        };
        let selector = argument.selector();

        // A remote server's paths are not this machine's, and a read addresses nobody.
        let is_harmless = (kind == "path" && is_remote) || (kind == "recipient" && is_read);
        let is_known = recipe.plain.contains(&selector)
            || checked.contains_key(&selector)
            || checked.contains_key(&format!("{selector}[,]"));
        if !is_harmless && !is_known {
            checked.insert(selector, kind.into());
            added.push(argument);
        }
    }
    checked.fmt();

    if added.is_empty() || row.contains_key("drafted") {
        return;
    }
    if is_read {
        add_conditions(row, guess::added_effects(Effect::Read, added));
    }
    row.insert("drafted", true.into());
}

/// An optional argument is left out, because each call without its collection would ask.
fn add_collections(row: &mut InlineTable, arguments: &[Argument], recipe: &Recipe) {
    let Some(checked) = checked_arguments(row) else {
        return;
    };

    for argument in arguments {
        let selector = argument.selector();
        let holds_a_name = argument.is_required && argument.may_be("string");
        if holds_a_name && recipe.collections.contains(&selector) {
            checked.get_or_insert(selector, "collection");
        }
    }
    checked.fmt();
}

fn checked_arguments(row: &mut InlineTable) -> Option<&mut InlineTable> {
    row.get_mut("arguments")?.as_inline_table_mut()
}
