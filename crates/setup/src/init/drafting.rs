//! Drafting a new server's part of the map from what it offers.

use std::collections::BTreeMap;

use byleave_policy::{Pins, Policy};
use byleave_wire::Catalog;
use toml_edit::{Array, Item, Table, value};

use super::naming::NewServer;
use super::{Init, tables};
use crate::Setup;
use crate::draft::{self, Draft, ExpandedLaunch};
use crate::error::Result;

/// A new server, with the scope and rows that were drafted for it.
pub struct DraftedServer {
    pub server: NewServer,
    pub draft: Draft,
    /// What it offers when it is started as its client starts it.
    pub catalog: Catalog,
}

impl DraftedServer {
    /// Each guessed row, as the map has it.
    pub fn guessed_rows(&self) -> Vec<String> {
        let rows = self.draft.table.get("tools").and_then(Item::as_table_like);

        let mut guessed = Vec::new();
        for (tool, row) in rows.iter().flat_map(|rows| rows.iter()) {
            if row.get("drafted").is_some() {
                guessed.push(format!("{tool} = {}", row.to_string().trim()));
            }
        }
        guessed
    }

    /// The draft's keys, with no row marked as a guess.
    pub fn confirmed_keys(&self) -> Table {
        let mut keys = self.draft.table.clone();

        if let Some(rows) = keys.get_mut("tools").and_then(Item::as_table_like_mut) {
            for row in rows
                .iter_mut()
                .filter_map(|(_, row)| row.as_table_like_mut())
            {
                row.remove("drafted");
            }
        }
        keys
    }

    /// Its part of the map, with any secrets still written out.
    pub fn section(&self) -> String {
        let NewServer { name, launch, .. } = &self.server;

        tables::server_section(name, launch, self.draft.table.clone())
    }
}

/// Fails if the draft does not load, so that one server cannot spoil the map for the others.
pub fn draft(init: &Init, server: NewServer, catalog: Catalog) -> Result<DraftedServer> {
    let setup = init.setup;
    let mut draft = draft_from_catalog(setup, &server, &catalog)?;

    // A map exposes neither unless it says so. A ready map may have said otherwise.
    for key in ["prompts", "resources"] {
        if catalog.capabilities.get(key).is_some() {
            let all = value(Array::from_iter(["*"]));
            draft.table.entry(key).or_insert(all);
        }
    }

    if server.launch.command.is_some() && init.options.unconfined.contains(&server.name) {
        draft.table.insert("sandbox", value(false));
    }

    let pins = Pins::from([(server.name.clone(), catalog.clone())]);
    let drafted = DraftedServer {
        server,
        draft,
        catalog,
    };

    let alone = tables::map_of(setup.dirs, drafted.section())?;
    match Policy::new(alone, &pins).errors() {
        Some(errors) => Err(errors.into()),
        None => Ok(drafted),
    }
}

/// The draft takes folders and hosts from the launch, so references in it are filled in first.
fn draft_from_catalog(setup: &Setup, server: &NewServer, catalog: &Catalog) -> Result<Draft> {
    let launch = &server.launch;
    let vault = setup.vault();
    let expand = |text: &str| -> Result<String> {
        let expanded = vault.expand(text)?;
        Ok(expanded.value.expose().to_owned())
    };

    let mut env = BTreeMap::new();
    for (name, value) in &launch.env {
        env.insert(name.clone(), expand(value)?);
    }
    let mut args = Vec::new();
    for argument in &launch.args {
        args.push(expand(argument)?);
    }

    let url = launch.url.as_deref().map(expand).transpose()?;

    let expanded = ExpandedLaunch {
        name: &server.name,
        command: launch.command.as_deref(),
        args: &args,
        env: &env,
        url: url.as_deref(),
        folder: launch.cwd.as_ref().unwrap_or(&setup.dirs.cwd),
        follows_project: launch.cwd.is_none(),
        home: &setup.dirs.home,
    };
    Ok(draft::server(&expanded, catalog))
}
