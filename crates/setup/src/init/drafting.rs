//! Starting each new server once, and drafting its part of the map with the person.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_auth::SignedIn;
use byleave_policy::Server;
use byleave_wire::{Catalog, Digest};
use toml_edit::{Item, Table};

use super::{secrets, tables, versions};
use crate::Setup;
use crate::apply::launches;
use crate::clients::Launch;
use crate::draft::{self, Draft, ExpandedLaunch};
use crate::error::Result;

/// A server that the map does not have yet.
pub struct NewServer {
    pub fingerprint: Digest,
    /// The name that it will have in the map.
    pub name: String,
    pub launch: Launch,
}

/// A new server, with the scope and rows that were drafted for it.
pub struct DraftedServer {
    pub server: NewServer,
    pub keys: Table,
}

/// Drafts each server whose tools can be read. Returns `None` if the person will not have the
/// servers started.
pub fn draft_all(
    setup: &Setup,
    admin: &SignedIn,
    mut servers: Vec<NewServer>,
) -> Result<Option<Vec<DraftedServer>>> {
    if servers.is_empty() {
        return Ok(Some(Vec::new()));
    }

    setup.say("\nTo read their tools, byleave will start these once, as your clients do:")?;
    for server in unconfined(setup, &servers)? {
        setup.say(launches::describe_connection(&server))?;
    }
    if !setup.confirm("Start them?")? {
        return Ok(None);
    }

    offer_to_pin_versions(setup, &mut servers)?;
    let to_start = unconfined(setup, &servers)?;
    let inspections = setup.checks.inspect(None, &to_start, admin.name())?;

    let mut drafted = Vec::new();
    for (server, inspection) in servers.into_iter().zip(inspections) {
        match inspection {
            Ok(catalog) => drafted.push(draft_one(setup, server, &catalog)?),
            Err(why) => setup.warn(format!(
                "{} stays as it is, because its tools cannot be read: {why}",
                server.name
            )),
        }
    }

    offer_to_store_secrets(setup, admin, &mut drafted)?;
    Ok(Some(drafted))
}

fn unconfined(setup: &Setup, servers: &[NewServer]) -> Result<Vec<Arc<Server>>> {
    servers
        .iter()
        .map(|server| tables::unconfined_server(setup.dirs, &server.name, &server.launch))
        .collect()
}

fn offer_to_pin_versions(setup: &Setup, servers: &mut [NewServer]) -> Result<()> {
    let unpinned: Vec<_> = servers
        .iter_mut()
        .filter(|server| versions::is_unpinned(&server.launch))
        .collect();

    let question =
        "Pin the npx and uvx packages to today's versions, so that they cannot change unseen?";
    if unpinned.is_empty() || !setup.confirm(question)? {
        return Ok(());
    }

    for NewServer { name, launch, .. } in unpinned {
        let progress = format!("Looking up the version of {name}…");
        setup.console.note(&progress);

        match versions::pin(launch) {
            Some(package) => setup.say(format!("  {name} is pinned to {package}"))?,
            None => setup.warn(format!(
                "the version of {name} could not be looked up, so it is not pinned"
            )),
        }
    }
    Ok(())
}

fn offer_to_store_secrets(
    setup: &Setup,
    admin: &SignedIn,
    drafted: &mut [DraftedServer],
) -> Result<()> {
    let count: usize = drafted
        .iter()
        .map(|drafted| secrets::in_launch(&drafted.server.launch).len())
        .sum();
    if count == 0 {
        return Ok(());
    }

    setup.say(format!(
        "\nSecrets that are written out in your clients' files: {count}."
    ))?;
    let question =
        "Move them into byleave's encrypted store? Otherwise they go into the map as they are.";
    if !setup.confirm(question)? {
        return Ok(());
    }

    for DraftedServer { server, .. } in drafted {
        secrets::move_to_store(setup, admin, &server.name, &mut server.launch)?;
    }
    Ok(())
}

fn draft_one(setup: &Setup, server: NewServer, catalog: &Catalog) -> Result<DraftedServer> {
    let mut draft = draft_from_catalog(setup, &server, catalog)?;

    let count = catalog.tools.len();
    let noun = if count == 1 { "tool" } else { "tools" };
    let source = if draft.is_from_ready_map {
        "a ready map"
    } else {
        "guessed rows"
    };
    setup.say(format!("\n{}: {count} {noun}, with {source}", server.name))?;
    for note in &draft.notes {
        setup.say(format!("  {note}"))?;
    }

    review_guessed_rows(setup, &server.name, &mut draft.table)?;
    Ok(DraftedServer {
        server,
        keys: draft.table,
    })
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

    let expanded = ExpandedLaunch {
        name: &server.name,
        command: launch.command.as_deref(),
        args: &args,
        env: &env,
        folder: launch.cwd.as_ref().unwrap_or(&setup.dirs.cwd),
        home: &setup.dirs.home,
    };
    Ok(draft::server(&expanded, catalog))
}

/// Shows the guessed rows, and takes `drafted` off them if the person vouches for them.
fn review_guessed_rows(setup: &Setup, server: &str, keys: &mut Table) -> Result<()> {
    let Some(rows) = keys.get_mut("tools").and_then(Item::as_table_like_mut) else {
        return Ok(());
    };
    let guessed: Vec<_> = rows
        .iter_mut()
        .filter(|(_, row)| row.get("drafted").is_some())
        .collect();
    if guessed.is_empty() {
        return Ok(());
    }

    for (tool, row) in &guessed {
        setup.say(format!("  {} = {}", tool.get(), row.to_string().trim()))?;
    }

    // An answer that was given in advance cannot vouch for a guess.
    let question =
        format!("Is each of these rows right for {server}? If you are not sure, say no.");
    let is_vouched_for = setup.console.is_interactive() && setup.confirm(question)?;
    if !is_vouched_for {
        return setup.say(
            "  Each of these asks until you take `drafted = true` off it and run `byleave apply`.",
        );
    }

    for (_, row) in guessed {
        if let Some(row) = row.as_table_like_mut() {
            row.remove("drafted");
        }
    }
    Ok(())
}
