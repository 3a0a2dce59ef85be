//! Compares a server's rows with the tools that it offers.

use std::collections::{BTreeMap, BTreeSet};

use byleave_wire::{Catalog, Json};

use super::{Finding, Severity, Topic};
use crate::Server;
use crate::text::{joined, nearest, quoted};

/// Names the tools with a row whose `live` definition is not the `pinned` one. They refuse calls
/// until the new definition is applied.
pub fn changed_definitions(server: &Server, pinned: &Catalog, live: &Catalog) -> Option<Finding> {
    let pinned = definitions_by_name(pinned);
    let live = definitions_by_name(live);

    let mut changed = Vec::new();
    for name in server.row_names() {
        if live.contains_key(name) && live.get(name) != pinned.get(name) {
            changed.push(quoted(name));
        }
    }
    if changed.is_empty() {
        return None;
    }

    let text = format!(
        "these tools of `{}` are not as they were pinned, and refuse calls: {}",
        server.name,
        changed.join(", ")
    );
    let advice = "run `byleave apply`, which shows each difference";
    let origin = Some(&server.origin);
    Some(Finding::problem(
        Topic::ChangedDefinition,
        origin,
        text,
        advice,
    ))
}

/// Finds the rows that have no tool, and the tools that have no row.
pub(super) fn find_unmatched(server: &Server, catalog: &Catalog, findings: &mut Vec<Finding>) {
    let offered: BTreeSet<String> = definitions_by_name(catalog).into_keys().collect();
    let without_row: Vec<&String> = offered
        .iter()
        .filter(|name| !server.rows.contains_key(*name))
        .collect();

    for (name, row) in &server.rows {
        if offered.contains(name) {
            continue;
        }

        let text = format!("`{}` has no tool `{name}`", server.name);
        let advice = nearest(name, &without_row).unwrap_or_else(|| "remove the row".into());
        let mut finding = Finding::problem(Topic::RowWithoutTool, Some(&row.origin), text, advice);

        // Denying a tool that some version of the server lacks does no harm.
        if row.is_denied() {
            finding.severity = Severity::Warning;
        }
        findings.push(finding);
    }

    if !without_row.is_empty() {
        let names = joined(without_row.iter().map(|name| quoted(name)), ", ");
        let text = format!(
            "these tools of `{}` have no row, and are hidden: {names}",
            server.name
        );
        let advice = r#"add a row for each, with mode = "deny" if it should stay hidden"#;
        let origin = Some(&server.origin);
        findings.push(Finding::warning(
            Topic::ToolWithoutRow,
            origin,
            text,
            advice,
        ));
    }
}

/// Of two definitions with one name, the first counts.
fn definitions_by_name(catalog: &Catalog) -> BTreeMap<String, &Json> {
    let mut by_name = BTreeMap::new();

    for definition in &catalog.tools {
        if let Some(name) = definition.get_str("name") {
            by_name.entry(name.into_owned()).or_insert(definition);
        }
    }
    by_name
}
