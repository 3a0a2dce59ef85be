//! Adding the servers that were found to the user's map, and applying it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use byleave_auth::SignedIn;
use byleave_gate::maps::{self, Applied};
use byleave_policy::{Map, Server};
use byleave_store::{Entry, StoreError};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use super::discovery::FoundServer;
use super::drafting::{self, DraftedServer, NewServer};
use super::tables;
use crate::apply::MapChange;
use crate::error::Result;
use crate::{Setup, draft, files};

/// The names that a server in the map cannot have.
const RESERVED_NAMES: [&str; 4] = ["builtin", "byleave", "readonly", "owndata"];

/// The servers in force, by the fingerprint of the entries that each stands for.
pub type MappedServers = HashMap<Digest, Arc<Server>>;

/// The map's name for a server that was taken over. Its key is the entry's fingerprint.
#[derive(Serialize, Deserialize)]
struct ImportedName(String);

impl Entry for ImportedName {
    const KIND: &'static str = "imported";
}

/// Drafts the servers that the map lacks, and applies it. The result leaves out each server that
/// did not start, and is empty if the person declined.
pub fn add_servers(
    setup: &Setup,
    admin: &SignedIn,
    found: &[FoundServer],
) -> Result<MappedServers> {
    let existing = Map::load(&maps::read_files(setup.dirs)?, setup.dirs)?;
    let (names, new_servers) = choose_names(setup, &existing, found)?;

    let Some(drafted) = drafting::draft_all(setup, admin, new_servers)? else {
        return Ok(MappedServers::new());
    };
    if drafted.is_empty() && existing.servers.is_empty() {
        return Ok(MappedServers::new());
    }
    if !write_and_apply(setup, admin, &drafted)? {
        return Ok(MappedServers::new());
    }

    working_servers(setup, names)
}

/// The path of the user's map, whether or not there is one.
pub fn user_map(setup: &Setup) -> PathBuf {
    setup.dirs.byleave_home.join(maps::MAP_FILE)
}

/// Returns the name in the map for each fingerprint, and the servers that the map lacks.
fn choose_names(
    setup: &Setup,
    existing: &Map,
    found: &[FoundServer],
) -> Result<(HashMap<Digest, String>, Vec<NewServer>)> {
    let imported = setup.store.read(|tx| tx.list::<ImportedName>(""))?;
    let imported: HashMap<_, _> = imported.into_iter().collect();

    let mut names = HashMap::<Digest, String>::new();
    let mut new_servers = Vec::new();
    for server in found {
        let fingerprint = server.fingerprint;
        if names.contains_key(&fingerprint) {
            continue;
        }

        if let Some(ImportedName(name)) = imported.get(&fingerprint.to_string())
            && existing.servers.contains_key(name)
        {
            names.insert(fingerprint, name.clone());
            continue;
        }

        let name = tables::free_name(&server.entry.name, |name| {
            RESERVED_NAMES.contains(&name)
                || existing.servers.contains_key(name)
                || names.values().any(|chosen| chosen == name)
        });
        names.insert(fingerprint, name.clone());
        new_servers.push(NewServer {
            fingerprint,
            name,
            launch: server.launch.clone(),
        });
    }

    Ok((names, new_servers))
}

/// Those of the named servers whose tools are pinned, which shows that they start.
fn working_servers(setup: &Setup, names: HashMap<Digest, String>) -> Result<MappedServers> {
    let applied = load_applied(setup)?.unwrap_or_default();
    let map = Map::load(&applied.sources, setup.dirs)?;

    let mut working = MappedServers::new();
    for (fingerprint, name) in names {
        if applied.pins.contains_key(&name)
            && let Some(server) = map.servers.get(&name)
        {
            working.insert(fingerprint, Arc::clone(server));
        }
    }

    Ok(working)
}

/// What is in force, if anything is.
pub fn load_applied(setup: &Setup) -> Result<Option<Applied>> {
    Ok(setup.store.read(|tx| Applied::load(tx, setup.dirs))?)
}

/// Appends the servers to the user's map and has it reviewed. Returns whether it was applied.
fn write_and_apply(setup: &Setup, admin: &SignedIn, drafted: &[DraftedServer]) -> Result<bool> {
    let before = files::read(&user_map(setup))?;

    let mut text = before.as_deref().unwrap_or(draft::starter()).to_owned();
    for DraftedServer { server, keys } in drafted {
        text.push('\n');
        text += &tables::server_section(&server.name, &server.launch, keys.clone());
    }

    let is_applied = replace_and_apply(setup, admin, &text, drafted.len())?;
    if is_applied {
        remember_names(setup, drafted)?;
    }
    Ok(is_applied)
}

/// Makes this text the user's map and has it reviewed. Returns whether it was applied. If it was
/// not, the file is put back.
pub fn replace_and_apply(
    setup: &Setup,
    admin: &SignedIn,
    text: &str,
    agreed_launches: usize,
) -> Result<bool> {
    let path = user_map(setup);
    let before = files::read(&path)?;

    files::replace(&path, Some(text))?;
    setup.say(format!("\nThe map is {}.", path.display()))?;

    let applied = review(setup, admin, agreed_launches);
    if !matches!(applied, Ok(true)) {
        files::replace(&path, before.as_deref())?;
    }

    applied
}

/// `agreed_launches` is the number of new servers that the person has already agreed to start.
fn review(setup: &Setup, admin: &SignedIn, agreed_launches: usize) -> Result<bool> {
    let mut change = MapChange::new(setup, maps::read_files(setup.dirs)?)?;

    // Any further ones come from another file, such as a project's.
    let new_launches = change.show_launches()?;
    if new_launches > agreed_launches && !setup.confirm("Start these too?")? {
        return Ok(false);
    }

    change.start_and_apply(admin)
}

/// Lets a later `init` recognise these servers, instead of adding them again.
fn remember_names(setup: &Setup, drafted: &[DraftedServer]) -> Result<()> {
    setup.store.write(|tx| {
        for DraftedServer { server, .. } in drafted {
            let name = ImportedName(server.name.clone());
            tx.put(&server.fingerprint.to_string(), &name, None)?;
        }
        Ok::<_, StoreError>(())
    })?;

    Ok(())
}
