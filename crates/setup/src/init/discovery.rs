//! Finding the servers that clients start today.

use std::collections::HashMap;
use std::path::PathBuf;

use byleave_wire::{Digest, Secret, reveal_line};

use super::report::Ungoverned;
use super::{Options, secrets};
use crate::clients::{Client, ConfigFile, Launch, ServerEntry, Switches, Unroutable, bundled};
use crate::error::{Result, SetupError};
use crate::{Setup, files};

/// What the clients' files hold.
#[derive(Default)]
pub struct Discovery {
    /// The clients whose files were looked at.
    pub clients: Vec<Client>,
    /// The servers that byleave can take over.
    pub servers: Vec<FoundServer>,
    /// How many entries already go through byleave.
    pub already_routed: usize,
    /// What byleave cannot take over.
    pub ungoverned: Vec<Ungoverned>,
    /// The secrets that are written out in any entry.
    pub secrets: Vec<Secret>,
}

/// One entry of one client's file, which byleave can take over.
pub struct FoundServer {
    pub file: ConfigFile,
    pub entry: ServerEntry,
    pub launch: Launch,
    /// A digest of its name and launch. Entries with the same one share a server in the map.
    pub fingerprint: Digest,
}

/// Reads the clients' files, and lists their servers for the person.
///
/// A file that the person named must be readable. One that was only found is skipped with a
/// warning.
pub fn discover(setup: &Setup, options: &Options) -> Result<Discovery> {
    let mut discovery = Discovery::default();

    for file in config_files(options) {
        discovery.clients.push(file.client);

        match read_entries(&file) {
            Ok(entries) => discovery.add_file(setup, options, &file, entries)?,
            Err(error) if options.named_files.is_empty() => {
                setup.warn(error.to_string());
                discovery.ungoverned.push(Ungoverned::unreadable(&file));
            }
            Err(error) => return Err(error),
        }
    }

    if options.named_files.is_empty() {
        let bundled = bundled::find(options.folders).into_iter();
        discovery.ungoverned.extend(bundled.map(Ungoverned::from));
    }

    if discovery.servers.is_empty() {
        setup.say(discovery.why_none())?;
    }
    Ok(discovery)
}

impl Discovery {
    fn add_file(
        &mut self,
        setup: &Setup,
        options: &Options,
        file: &ConfigFile,
        entries: Vec<ServerEntry>,
    ) -> Result<()> {
        let mut switches_by_project = HashMap::<Option<PathBuf>, Switches>::new();
        let mut names = Vec::new();

        for entry in entries {
            self.secrets.extend(secrets::in_entry(&entry));

            let name = reveal_line(&entry.name).into_owned();
            if entry.is_routed() {
                self.already_routed += 1;
                names.push(format!("{name} (already goes through byleave)"));
                continue;
            }
            names.push(name);

            let switches = switches_by_project.entry(entry.project.clone());
            let switches = switches.or_insert_with(|| {
                let project = entry.project.as_ref().unwrap_or(&options.folders.cwd);
                Switches::read(file.client, project, options.folders)
            });

            let is_on = switches.check(file, &entry);
            let launch = is_on.and_then(|()| file.launch(&entry, options.folders));
            self.add_entry(file, entry, launch)?;
        }

        if names.is_empty() {
            return Ok(());
        }
        let (path, agent) = (file.path.display(), file.client.agent());
        setup.say(format!("{path} ({agent}): {}", names.join(", ")))
    }

    fn add_entry(
        &mut self,
        file: &ConfigFile,
        entry: ServerEntry,
        launch: std::result::Result<Launch, Unroutable>,
    ) -> Result<()> {
        let mut launch = match launch {
            Ok(launch) => launch,
            Err(why) => {
                self.ungoverned.push(Ungoverned::entry(file, &entry, why));
                return Ok(());
            }
        };

        // The digest comes first, so that it is the same from any shell.
        let fingerprint = fingerprint(&entry.name, &launch)?;
        launch.keep_inherited_variables(file.client, &entry.name);

        self.servers.push(FoundServer {
            file: file.clone(),
            entry,
            launch,
            fingerprint,
        });
        Ok(())
    }

    fn why_none(&self) -> &'static str {
        if self.already_routed > 0 {
            "Every server that byleave can take over already goes through it."
        } else if !self.ungoverned.is_empty() {
            "byleave can take over none of the servers that it found."
        } else {
            "No MCP servers were found. Name a client's file with --from, or write the map by \
             hand and run `byleave apply`."
        }
    }
}

fn config_files(options: &Options) -> Vec<ConfigFile> {
    if options.named_files.is_empty() {
        return ConfigFile::find(options.folders);
    }

    let named = options.named_files.iter();
    named
        .map(|path| ConfigFile::at(path, options.folders))
        .collect()
}

fn read_entries(file: &ConfigFile) -> Result<Vec<ServerEntry>> {
    let path = file.path.clone();
    let Some(text) = files::read(&path)? else {
        return Err(SetupError::NoSuchFile(path));
    };

    file.entries(&text)
        .map_err(|cause| SetupError::Parse { path, cause })
}

/// The store has these as keys, so the JSON that is hashed must not change.
fn fingerprint(name: &str, launch: &Launch) -> Result<Digest> {
    match serde_json::to_vec(&(name, launch)) {
        Ok(json) => Ok(Digest::of(json)),
        Err(cause) => {
            let name = name.to_owned();
            Err(SetupError::Unserialisable { name, cause })
        }
    }
}
