//! Drafting the new servers into the user's map, and applying it.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_auth::Vault;
use byleave_gateway::maps::{self, Applied};
use byleave_policy::{Map, Server};
use byleave_setup::clients::Launch;
use byleave_setup::draft;
use byleave_store::Entry;
use byleave_wire::{Catalog, Digest};
use serde::{Deserialize, Serialize};
use toml_edit::{Item, Table};

use super::found::ClientServer;
use super::tables::{free_name, section, table_of, unconfined};
use super::{Setup, files, secrets, versions};
use crate::commands::apply::{self, Change, launches};

/// The map's name for a server that was taken over. Its key is the entry's identity.
#[derive(Serialize, Deserialize)]
struct Imported(String);

impl Entry for Imported {
    const KIND: &'static str = "imported";
}

struct Newcomer {
    identity: Digest,
    name: String,
    launch: Launch,
}

/// Returns the server in force for each identity that has one which starts.
pub fn add_servers(setup: &Setup, found: &[ClientServer]) -> Result<HashMap<Digest, Arc<Server>>> {
    let dirs = setup.context.dirs();
    let existing = Map::load(&maps::read_files(&dirs)?, &dirs)?;
    let imported: HashMap<String, Imported> =
        setup.store.read(|tx| tx.list(""))?.into_iter().collect();
    let (mut names, mut newcomers) = (HashMap::<Digest, String>::new(), Vec::new());
    for server in found {
        let known = imported
            .get(&server.identity.to_string())
            .map(|name| name.0.clone())
            .filter(|name| existing.servers.contains_key(name));
        if !names.contains_key(&server.identity) {
            let name = known.unwrap_or_else(|| {
                let is_taken = |name: &str| {
                    existing.servers.contains_key(name) || names.values().any(|taken| taken == name)
                };
                let name = free_name(&server.entry.name, |name| {
                    is_taken(name) || matches!(name, "builtin" | "byleave" | "readonly" | "owndata")
                });
                newcomers.push(Newcomer {
                    identity: server.identity,
                    name: name.clone(),
                    launch: server.launch.clone(),
                });
                name
            });
            names.insert(server.identity, name);
        }
    }
    let Some(tables) = draft_all(setup, newcomers)? else {
        return Ok(HashMap::new());
    };
    let has_no_server = tables.is_empty() && existing.servers.is_empty();
    if has_no_server || !write_and_apply(setup, tables)? {
        return Ok(HashMap::new());
    }
    let applied = setup
        .store
        .read(|tx| Applied::load(tx, &dirs))?
        .unwrap_or_default();
    let map = Map::load(&applied.sources, &dirs)?;
    let working = names
        .into_iter()
        .filter(|(_, name)| applied.pins.contains_key(name));
    Ok(working
        .filter_map(|(identity, name)| Some((identity, Arc::clone(map.servers.get(&name)?))))
        .collect())
}

/// Whether a map is in force, after offering the user's file or a new one if none was.
pub fn ensure_applied(setup: &Setup) -> Result<bool> {
    let applied = setup
        .store
        .read(|tx| Applied::load(tx, &setup.context.dirs()))?;
    Ok(applied.is_some() || write_and_apply(setup, Vec::new())?)
}

/// `None` if the person will not have the servers started.
fn draft_all(
    setup: &Setup,
    mut newcomers: Vec<Newcomer>,
) -> Result<Option<Vec<(Newcomer, Table)>>> {
    if newcomers.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let dirs = setup.context.dirs();
    let alone = |newcomer: &Newcomer| unconfined(&dirs, &newcomer.name, &newcomer.launch);
    say!("\nTo read their tools, byleave will start these once, as your clients do:");
    for newcomer in &newcomers {
        say!(
            "server {}{}",
            newcomer.name,
            launches::of_connection(&alone(newcomer)?.connection)
        );
    }
    if !setup.confirm("Start them?")? {
        return Ok(None);
    }
    offer_pins(setup, &mut newcomers)?;
    let servers = newcomers.iter().map(alone).collect::<Result<Vec<_>>>()?;
    let catalogs = apply::inspect_all(&dirs, setup.store, servers.iter(), setup.person.name())?;
    let mut drafted = Vec::new();
    for (newcomer, catalog) in newcomers.into_iter().zip(catalogs) {
        match catalog {
            Ok(catalog) => drafted.push((draft_one(setup, &newcomer, &catalog)?, newcomer)),
            Err(why) => note!(
                "warning: {} stays as it is, because its tools cannot be read: {why}",
                newcomer.name
            ),
        }
    }
    let count: usize = drafted
        .iter()
        .map(|(_, newcomer)| secrets::in_launch(&newcomer.launch).len())
        .sum();
    if count > 0 {
        say!("\nSecrets that are written out in your clients' files: {count}.");
        if setup.confirm(
            "Move them into byleave's encrypted store? Otherwise they go into the map as they are.",
        )? {
            for (_, newcomer) in &mut drafted {
                secrets::move_to_store(setup, &newcomer.name, &mut newcomer.launch)?;
            }
        }
    }
    let with_launch = |(keys, newcomer): (Table, Newcomer)| {
        let table = table_of(&newcomer.launch, keys);
        (newcomer, table)
    };
    Ok(Some(drafted.into_iter().map(with_launch).collect()))
}

fn offer_pins(setup: &Setup, newcomers: &mut [Newcomer]) -> Result<()> {
    let mut floating: Vec<_> = newcomers
        .iter_mut()
        .filter(|newcomer| versions::unpinned(&newcomer.launch).is_some())
        .collect();
    if floating.is_empty()
        || !setup.confirm(
            "Pin the npx and uvx packages to today's versions, so that they cannot change unseen?",
        )?
    {
        return Ok(());
    }
    for newcomer in &mut floating {
        note!("Looking up the version of {}…", newcomer.name);
        match versions::pin(&mut newcomer.launch) {
            Some(package) => say!("  {} is pinned to {package}", newcomer.name),
            None => note!(
                "warning: the version of {} could not be looked up, so it is not pinned",
                newcomer.name
            ),
        }
    }
    Ok(())
}

fn draft_one(
    setup: &Setup,
    Newcomer { name, launch, .. }: &Newcomer,
    catalog: &Catalog,
) -> Result<Table> {
    let vault = Vault::new(setup.store, &setup.context.byleave_home);
    let expand = |text: &String| Ok(vault.expand(text)?.value.expose().to_owned());
    let env = launch
        .env
        .iter()
        .map(|(name, value)| Ok((name.clone(), expand(value)?)))
        .collect::<Result<_>>()?;
    let (args, url) = (
        launch.args.iter().map(expand).collect::<Result<Vec<_>>>()?,
        launch.url.as_ref().map(expand).transpose()?,
    );
    let (folder, home) = (
        launch.cwd.as_ref().unwrap_or(&setup.context.cwd),
        &setup.context.home,
    );
    let command = launch.command.as_deref();
    let mut draft = draft::server(
        &draft::Launch {
            name,
            command,
            args: &args,
            env: &env,
            url: url.as_deref(),
            folder,
            home,
        },
        catalog,
    );
    say!(
        "\n{name}: {} {}, {}",
        catalog.tools.len(),
        if catalog.tools.len() == 1 {
            "tool"
        } else {
            "tools"
        },
        if draft.ready {
            "with a ready map"
        } else {
            "with guessed rows"
        }
    );
    for note in &draft.notes {
        say!("  {note}");
    }
    confirm_guesses(setup, name, &mut draft.table)?;
    Ok(draft.table)
}

/// Only a person at a terminal can vouch for a guess.
fn confirm_guesses(setup: &Setup, server: &str, table: &mut Table) -> Result<()> {
    let rows = table
        .get_mut("tools")
        .and_then(Item::as_table_like_mut)
        .into_iter()
        .flat_map(|tools| tools.iter_mut());
    let mut guessed: Vec<_> = rows
        .filter(|(_, row)| row.get("drafted").is_some())
        .collect();
    if guessed.is_empty() {
        return Ok(());
    }
    for (tool, row) in &guessed {
        say!("  {} = {}", tool.get(), row.to_string().trim());
    }
    if !setup.yes
        && io::stdin().is_terminal()
        && setup.confirm(&format!(
            "Is each of these rows right for {server}? If you are not sure, say no."
        ))?
    {
        guessed
            .iter_mut()
            .filter_map(|(_, row)| row.as_table_like_mut())
            .for_each(|row| drop(row.remove("drafted")));
    } else {
        say!(
            "  Each of these asks until you take `drafted = true` off it and run `byleave apply`."
        );
    }
    Ok(())
}

fn write_and_apply(setup: &Setup, tables: Vec<(Newcomer, Table)>) -> Result<bool> {
    let path = setup.context.byleave_home.join(maps::MAP_FILE);
    let before = files::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut text = before
        .clone()
        .unwrap_or_else(|| draft::starter().to_owned());
    text.extend(
        tables
            .iter()
            .map(|(newcomer, table)| format!("\n{}", section(&newcomer.name, table.clone()))),
    );
    files::replace(&path, Some(&text))?;
    say!("\nThe map is {}.", path.display());
    let applying = || {
        let mut change = Change::read(setup.context, setup.store)?;
        // More than were just shown means that another file, such as a project's, brings commands of its own.
        let agreed =
            change.show_launches()? <= tables.len() || setup.confirm("Start these too?")?;
        Ok(agreed && change.apply(setup.person, setup.yes)?)
    };
    let applied: Result<bool> = applying();
    if matches!(applied, Ok(true)) {
        setup.store.write(|tx| {
            tables.iter().try_for_each(|(new, _)| {
                tx.put(&new.identity.to_string(), &Imported(new.name.clone()), None)
            })
        })?;
    } else {
        files::replace(&path, before.as_deref())?;
    }
    applied
}
