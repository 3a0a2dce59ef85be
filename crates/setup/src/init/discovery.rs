//! Finding the servers that clients start today.

use byleave_wire::{Digest, reveal_line};

use super::Options;
use crate::clients::{Client, ConfigFile, Launch, ServerEntry};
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

        let entries = match read_entries(&file) {
            Ok(entries) => entries,
            Err(error) if options.named_files.is_empty() => {
                setup.warn(error.to_string());
                continue;
            }
            Err(error) => return Err(error),
        };

        if !entries.is_empty() {
            setup.say(format!("{} ({})", file.path.display(), file.client.agent()))?;
        }
        for entry in entries {
            discovery.add(setup, options, &file, entry)?;
        }
    }

    Ok(discovery)
}

impl Discovery {
    fn add(
        &mut self,
        setup: &Setup,
        options: &Options,
        file: &ConfigFile,
        entry: ServerEntry,
    ) -> Result<()> {
        let name = reveal_line(&entry.name);
        if entry.is_routed() {
            self.already_routed += 1;
            return setup.say(format!("  {name}: already goes through byleave"));
        }

        let launch = match file.launch(&entry, options.folders) {
            Ok(launch) => launch,
            Err(why) => return setup.say(format!("  {name}: stays as it is, because {why}")),
        };
        setup.say(format!("  {name}"))?;

        self.servers.push(FoundServer {
            file: file.clone(),
            fingerprint: fingerprint(&entry.name, &launch)?,
            entry,
            launch,
        });
        Ok(())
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
