//! Which server of the map stands for each entry of the clients' files.

use std::collections::HashMap;

use byleave_store::{Entry, StoreError};
use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use super::discovery::FoundServer;
use super::{Init, tables};
use crate::Setup;
use crate::clients::Launch;
use crate::error::Result;

/// The names that a server in the map cannot have.
const RESERVED_NAMES: [&str; 4] = ["builtin", "byleave", "readonly", "owndata"];

/// An entry of a client's file, with the server that stands for it.
#[derive(Clone)]
pub struct Takeover<'a> {
    pub found: &'a FoundServer,
    /// The server's name in the map.
    pub server: String,
}

/// A server that the map does not have yet.
pub struct NewServer {
    pub fingerprint: Digest,
    /// The name that it will have in the map.
    pub name: String,
    pub launch: Launch,
}

/// The map's name for a server that was taken over. Its key is the entry's fingerprint.
#[derive(Serialize, Deserialize)]
struct ImportedName(String);

impl Entry for ImportedName {
    const KIND: &'static str = "imported";
}

/// Gives every entry a server, and returns those of them that the map lacks too.
pub fn choose<'a>(init: &Init<'a>) -> Result<(Vec<Takeover<'a>>, Vec<NewServer>)> {
    let existing = &init.map_files.map.servers;
    let imported = init.setup.store.read(|tx| tx.list::<ImportedName>(""))?;

    let mut names = HashMap::new();
    for (fingerprint, ImportedName(name)) in imported {
        if existing.contains_key(&name) {
            names.insert(fingerprint, name);
        }
    }

    let mut takeovers = Vec::new();
    let mut new_servers = Vec::<NewServer>::new();
    for found in &init.discovery.servers {
        let name = names.entry(found.fingerprint.to_string());
        let name = name.or_insert_with(|| {
            let name = tables::free_name(&found.entry.name, |name| {
                RESERVED_NAMES.contains(&name)
                    || existing.contains_key(name)
                    || new_servers.iter().any(|other| other.name == name)
            });

            new_servers.push(NewServer {
                fingerprint: found.fingerprint,
                name: name.clone(),
                launch: found.launch.clone(),
            });
            name
        });

        let server = name.clone();
        takeovers.push(Takeover { found, server });
    }

    Ok((takeovers, new_servers))
}

/// Lets a later `init` recognise these servers, instead of adding them again.
pub fn remember<'a>(setup: &Setup, servers: impl Iterator<Item = &'a NewServer>) -> Result<()> {
    setup.store.write(|tx| {
        for server in servers {
            let name = ImportedName(server.name.clone());
            tx.put(&server.fingerprint.to_string(), &name, None)?;
        }
        Ok::<_, StoreError>(())
    })?;

    Ok(())
}
