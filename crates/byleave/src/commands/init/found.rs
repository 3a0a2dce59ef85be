//! The servers that clients start today.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use byleave_setup::clients::{Client, ConfigFile, Entry, Launch};
use byleave_wire::{Digest, reveal_line};

use super::files;
use crate::context::Context;

pub struct Found {
    /// Whose files were looked at.
    pub clients: Vec<Client>,
    pub servers: Vec<ClientServer>,
    pub already_routed: usize,
}

/// One entry of one client's file.
pub struct ClientServer {
    pub file: ConfigFile,
    pub entry: Entry,
    pub launch: Launch,
    /// The same for entries with one name and one launch, which share a server in the map.
    pub identity: Digest,
}

/// A file that was named must be readable. One that was only found is skipped, with the reason.
pub fn find(named: &[PathBuf], context: &Context) -> Result<Found> {
    let folders = context.folders();
    let configs: Vec<_> = if named.is_empty() {
        ConfigFile::find(&folders)
    } else {
        named
            .iter()
            .map(|path| ConfigFile::at(path, &folders))
            .collect()
    };
    let mut found = Found {
        clients: configs.iter().map(|file| file.client).collect(),
        servers: Vec::new(),
        already_routed: 0,
    };
    for file in configs {
        let reading = files::read(&file.path)
            .and_then(|text| Ok(file.entries(&text.context("there is no such file")?)?));
        let entries = match reading.with_context(|| format!("cannot read {}", file.path.display()))
        {
            Ok(entries) => entries,
            Err(error) if !named.is_empty() => return Err(error),
            Err(error) => {
                note!("warning: {error:#}");
                continue;
            }
        };
        if !entries.is_empty() {
            say!("{} ({})", file.path.display(), file.client.agent());
        }
        for entry in entries {
            let name = reveal_line(&entry.name).into_owned();
            match file.launch(&entry, &folders) {
                _ if entry.is_routed() => {
                    say!("  {name}: already goes through byleave");
                    found.already_routed += 1;
                }
                Err(why) => say!("  {name}: stays as it is, because {why}"),
                Ok(launch) => {
                    say!("  {name}");
                    let identity = Digest::of(serde_json::to_vec(&(&entry.name, &launch))?);
                    found.servers.push(ClientServer {
                        file: file.clone(),
                        entry,
                        launch,
                        identity,
                    });
                }
            }
        }
    }
    Ok(found)
}
