//! Drafting the new servers into the user's map, and applying it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_auth::Vault;
use byleave_gateway::maps::{self, Applied};
use byleave_policy::{Level, Map, Server, Source};
use byleave_setup::clients::Launch;
use byleave_setup::draft;
use byleave_store::Entry;
use byleave_wire::{Catalog, Digest};
use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::found::ClientServer;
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
    let place = setup.context.place();
    let existing = Map::load(&maps::read_files(&place)?, &place)?;
    let imported: HashMap<String, Imported> = setup.store.read(|tx| tx.list(""))?.into_iter().collect();
    let (mut names, mut newcomers) = (HashMap::<Digest, String>::new(), Vec::new());
    for server in found {
        let known = imported
            .get(&server.identity.to_string())
            .map(|name| name.0.clone())
            .filter(|name| existing.servers.contains_key(name));
        if !names.contains_key(&server.identity) {
            let name = known.unwrap_or_else(|| {
                let is_taken =
                    |name: &str| existing.servers.contains_key(name) || names.values().any(|taken| taken == name);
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
    let Some(tables) = draft_all(setup, newcomers)? else { return Ok(HashMap::new()) };
    if !write_and_apply(setup, tables)? {
        return Ok(HashMap::new());
    }
    let applied = setup.store.read(|tx| Applied::load(tx, &place))?.unwrap_or_default();
    let map = Map::load(&applied.sources, &place)?;
    let working = names.into_iter().filter(|(_, name)| applied.pins.contains_key(name));
    Ok(working.filter_map(|(identity, name)| Some((identity, Arc::clone(map.servers.get(&name)?)))).collect())
}

/// `None` if the person will not have the servers started.
fn draft_all(setup: &Setup, mut newcomers: Vec<Newcomer>) -> Result<Option<Vec<(Newcomer, Table)>>> {
    if newcomers.is_empty() {
        return Ok(Some(Vec::new()));
    }
    say!("\nTo read their tools, byleave will start these once, as your clients do:");
    for newcomer in &newcomers {
        say!("server {}{}", newcomer.name, launches::of_connection(&unconfined(setup, newcomer)?.connection));
    }
    if !setup.confirm("Start them?")? {
        return Ok(None);
    }
    offer_pins(setup, &mut newcomers)?;
    let servers = newcomers.iter().map(|newcomer| unconfined(setup, newcomer)).collect::<Result<Vec<_>>>()?;
    let catalogs = apply::inspect_all(setup.context, setup.store, servers.iter(), setup.person)?;
    let mut drafted = Vec::new();
    for (newcomer, catalog) in newcomers.into_iter().zip(catalogs) {
        match catalog {
            Ok(catalog) => drafted.push((draft_one(setup, &newcomer, &catalog)?, newcomer)),
            Err(why) => note!("warning: {} stays as it is, because its tools cannot be read: {why}", newcomer.name),
        }
    }
    let count: usize = drafted.iter().map(|(_, newcomer)| secrets::in_launch(&newcomer.launch).len()).sum();
    if count > 0 {
        say!("\nSecrets that are written out in your clients' files: {count}.");
        if setup.confirm("Move them into byleave's encrypted store? Otherwise they go into the map as they are.")? {
            for (_, newcomer) in &mut drafted {
                secrets::move_to_store(setup, &newcomer.name, &mut newcomer.launch)?;
            }
        }
    }
    Ok(Some(
        drafted
            .into_iter()
            .map(|(keys, newcomer)| (table_of(&newcomer.launch, keys), newcomer))
            .map(|(table, newcomer)| (newcomer, table))
            .collect(),
    ))
}

fn offer_pins(setup: &Setup, newcomers: &mut [Newcomer]) -> Result<()> {
    let mut floating: Vec<_> =
        newcomers.iter_mut().filter(|newcomer| versions::unpinned(&newcomer.launch).is_some()).collect();
    if floating.is_empty()
        || !setup.confirm("Pin the npx and uvx packages to today's versions, so that they cannot change unseen?")?
    {
        return Ok(());
    }
    for newcomer in &mut floating {
        note!("Looking up the version of {}…", newcomer.name);
        match versions::pin(&mut newcomer.launch) {
            Some(package) => say!("  {} is pinned to {package}", newcomer.name),
            None => note!("warning: the version of {} could not be looked up, so it is not pinned", newcomer.name),
        }
    }
    Ok(())
}

fn draft_one(setup: &Setup, Newcomer { name, launch, .. }: &Newcomer, catalog: &Catalog) -> Result<Table> {
    let vault = Vault::new(setup.store, &setup.context.byleave_home);
    let expand = |text: &String| Ok(vault.expand(text)?.value.expose().to_owned());
    let env = launch.env.iter().map(|(name, value)| Ok((name.clone(), expand(value)?))).collect::<Result<_>>()?;
    let (args, url) =
        (launch.args.iter().map(expand).collect::<Result<Vec<_>>>()?, launch.url.as_ref().map(expand).transpose()?);
    let (folder, home) = (launch.cwd.as_ref().unwrap_or(&setup.context.cwd), &setup.context.home);
    let command = launch.command.as_deref();
    let mut draft = draft::server(
        &draft::Launch { name, command, args: &args, env: &env, url: url.as_deref(), folder, home },
        catalog,
    );
    say!(
        "\n{name}: {} {}, {}",
        catalog.tools.len(),
        if catalog.tools.len() == 1 { "tool" } else { "tools" },
        if draft.ready { "with a ready map" } else { "with guessed rows" }
    );
    for note in &draft.notes {
        say!("  {note}");
    }
    confirm_guesses(setup, name, &mut draft.table)?;
    Ok(draft.table)
}

/// Only a person at a terminal can vouch for a guess.
fn confirm_guesses(setup: &Setup, server: &str, table: &mut Table) -> Result<()> {
    let rows = table.get_mut("tools").and_then(Item::as_table_like_mut).into_iter().flat_map(|tools| tools.iter_mut());
    let mut guessed: Vec<_> = rows.filter(|(_, row)| row.get("drafted").is_some()).collect();
    if guessed.is_empty() {
        return Ok(());
    }
    for (tool, row) in &guessed {
        say!("  {} = {}", tool.get(), row.to_string().trim());
    }
    if !setup.yes
        && io::stdin().is_terminal()
        && setup.confirm(&format!("Is each of these rows right for {server}? If you are not sure, say no."))?
    {
        guessed.iter_mut().filter_map(|(_, row)| row.as_table_like_mut()).for_each(|row| drop(row.remove("drafted")));
    } else {
        say!("  Each of these asks until you take `drafted = true` off it and run `byleave apply`.");
    }
    Ok(())
}

fn write_and_apply(setup: &Setup, tables: Vec<(Newcomer, Table)>) -> Result<bool> {
    let path = setup.context.byleave_home.join(maps::MAP_FILE);
    let before = files::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    if before.is_none() && tables.is_empty() {
        return Ok(false);
    }
    let mut text = before.clone().unwrap_or_else(|| draft::starter().to_owned());
    text.extend(tables.iter().map(|(newcomer, table)| format!("\n{}", section(&newcomer.name, table.clone()))));
    files::replace(&path, Some(&text))?;
    say!("\nThe map is {}. It starts:", path.display());
    let applying = || {
        let mut change = Change::read(setup.context, setup.store)?;
        // More than were just shown means that another file, such as a project's, brings commands of its own.
        let agreed = change.show_launches()? <= tables.len() || setup.confirm("Start these too?")?;
        Ok(agreed && change.apply(setup.person, setup.yes)?)
    };
    let applied: Result<bool> = applying();
    if matches!(applied, Ok(true)) {
        setup.store.write(|tx| {
            tables.iter().try_for_each(|(new, _)| tx.put(&new.identity.to_string(), &Imported(new.name.clone()), None))
        })?;
    } else {
        files::replace(&path, before.as_deref())?;
    }
    applied
}

/// The server alone, with no scope yet and so no sandbox.
fn unconfined(setup: &Setup, newcomer: &Newcomer) -> Result<Arc<Server>> {
    let keys = Table::from_iter(newcomer.launch.command.as_ref().map(|_| ("sandbox", false)));
    let (text, place) = (section(&newcomer.name, table_of(&newcomer.launch, keys)), setup.context.place());
    let source =
        Source { level: Level::User, path: place.byleave_home.join(maps::MAP_FILE), text, includes: BTreeMap::new() };
    Map::load(&[source], &place)?.servers.remove(&newcomer.name).context("the drafted map lost its server")
}

fn table_of(launch: &Launch, mut keys: Table) -> Table {
    let named = |values: &BTreeMap<String, String>| InlineTable::from_iter(values.iter());
    let mut env =
        keys.remove("env").and_then(|env| env.into_value().ok()?.as_inline_table().cloned()).unwrap_or_default();
    env.extend(&launch.env);
    let mut table = Table::new();
    table.extend(launch.command.as_ref().map(|command| ("command", value(command))));
    table.extend((!launch.args.is_empty()).then(|| ("args", value(Array::from_iter(&launch.args)))));
    table.extend((!env.is_empty()).then(|| ("env", value(env))));
    table.extend(launch.cwd.as_ref().map(|cwd| ("cwd", value(cwd.to_string_lossy().as_ref()))));
    table.extend(launch.url.as_ref().map(|url| ("url", value(url))));
    table.extend((!launch.headers.is_empty()).then(|| ("headers", value(named(&launch.headers)))));
    for (key, item) in keys.iter().filter_map(|(key, _)| keys.get_key_value(key)) {
        if !table.contains_key(key) {
            table.insert_formatted(key, item.clone());
        }
    }
    table
}

fn section(name: &str, table: Table) -> String {
    let mut servers = Table::from_iter([(name, Item::Table(table))]);
    servers.set_implicit(true);
    DocumentMut::from(Table::from_iter([("servers", Item::Table(servers))])).to_string()
}

/// The wanted name in the letters that names may have, with a number if it is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let words: Vec<_> =
        wanted.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').flat_map(|word| word.split("__")).collect();
    let plain: String =
        words.iter().filter(|word| !word.is_empty()).copied().collect::<Vec<_>>().join("-").chars().take(48).collect();
    let plain = Some(plain.trim_matches(['_', '-'])).filter(|plain| !plain.is_empty()).unwrap_or("server");
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    std::iter::once(plain.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
