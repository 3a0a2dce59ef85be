//! What the applied servers say about themselves now.

use anyhow::Result;
use byleave_policy::review::{Finding, Topic};
use byleave_policy::{Map, Pins, Server};
use byleave_wire::{Catalog, reveal_line};

use crate::commands::apply::inspect_all;
use crate::commands::view::View;

/// The catalog of each server whose launch is as it was applied: the live one when there is a `person` to start it
/// for, and otherwise its pin.
pub fn catalogs(
    view: &View,
    files: &Map,
    person: Option<&str>,
    findings: &mut Vec<Finding>,
) -> Result<Pins> {
    let (Some(applied), Some(store)) = (&view.applied, &view.store) else {
        return Ok(Pins::new());
    };
    // INVARIANT: what is started comes from the applied map, never from the files.
    let map = Map::load(&applied.sources, &view.dirs)?;
    let is_unchanged = |server: &Server| {
        files
            .servers
            .get(&server.name)
            .is_some_and(|it| it.connection == server.connection)
    };
    let servers: Vec<_> = map
        .proxied_servers()
        .filter(|server| is_unchanged(server))
        .collect();
    let mut catalogs = applied.pins.clone();
    catalogs.retain(|name, _| servers.iter().any(|server| server.name == *name));
    let Some(person) = person else {
        return Ok(catalogs);
    };
    let inspected = inspect_all(&view.dirs, store, servers.iter().copied(), person)?;
    for (server, catalog) in servers.iter().zip(inspected) {
        match catalog {
            Ok(live) => {
                findings.extend(unpinned(
                    server,
                    catalogs.get(&server.name).unwrap_or(&Catalog::default()),
                    &live,
                ));
                catalogs.insert(server.name.clone(), live);
            }
            Err(why) => {
                let text = format!("the server `{}` did not start: {why}", server.name);
                findings.push(Finding::problem(
                    Topic::BrokenServer,
                    Some(&server.origin),
                    text,
                    "mend its launch, then apply",
                ));
            }
        }
    }
    Ok(catalogs)
}

/// The tools with a row that take no calls until their definition is applied.
fn unpinned(server: &Server, pinned: &Catalog, live: &Catalog) -> Option<Finding> {
    let by_name = |catalog: &Catalog| -> std::collections::HashMap<String, _> {
        catalog
            .tools
            .iter()
            .rev()
            .filter_map(|tool| Some((tool.get_str("name")?.into(), tool.clone())))
            .collect()
    };
    let (pinned, live) = (by_name(pinned), by_name(live));
    let changed = server.row_names().filter(|&name| {
        live.get(name)
            .is_some_and(|now| pinned.get(name) != Some(now))
    });
    let changed: Vec<String> = changed
        .map(|name| format!("`{}`", reveal_line(name)))
        .collect();
    let text = format!(
        "these tools of `{}` are not as they were pinned, and refuse calls: {}",
        server.name,
        changed.join(", ")
    );
    let advice = "run `byleave apply`, which shows each difference";
    (!changed.is_empty())
        .then(|| Finding::problem(Topic::ChangedDefinition, Some(&server.origin), text, advice))
}
