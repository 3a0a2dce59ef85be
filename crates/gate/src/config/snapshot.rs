//! The configuration at one moment: the map, people, agents and secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_auth::{AuthError, Directory, Vault};
use byleave_policy::{ClientRules, Dirs, Map, Pins, Policy, Sanitiser};
use byleave_store::{Store, StoreError};
use byleave_wire::Secret;

use super::compiled_map::CompiledMap;
use super::error::ConfigError;
use super::launch_values::LaunchValues;
use crate::maps::{self, Applied, MapsError};

/// Where a gate's configuration comes from.
#[derive(Clone)]
pub struct ConfigSource {
    pub store: Store,
    pub dirs: Dirs,
    /// The definitions of an embedded server's tools, which that program supplies itself.
    pub embedded_tools: Pins,
    pub client_rules: ClientRules,
    pub secrets: SecretsNeeded,
}

/// Whether a gate can work on a machine that lacks the key to the stored secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretsNeeded {
    /// Results pass through this process, so it must know every secret in order to mask it.
    Always,
    /// No result passes through this process. It masks its log with the secrets that it can read.
    IfKeyIsPresent,
}

/// Everything that a verdict rests on. The store's epoch and the files' stamps say when it is old.
pub struct Config {
    /// Counts this process's loads, so that of two configurations the newer one is known.
    pub serial: u64,
    pub(crate) epoch: i64,
    pub directory: Directory,
    /// Masks every secret that this process knows.
    pub sanitiser: Arc<Sanitiser>,
    launch_values: BTreeMap<String, Result<LaunchValues, AuthError>>,
    map: Arc<CompiledMap>,
}

/// What is read from the store, in one transaction.
struct Stored {
    epoch: i64,
    directory: Directory,
    applied: Option<Applied>,
    secrets: Result<Vec<Secret>, AuthError>,
}

impl Config {
    /// Loads everything, or fails. Nothing is left out or replaced by a default. It blocks.
    pub(crate) fn load(
        source: &ConfigSource,
        previous: Option<&Self>,
    ) -> Result<Self, ConfigError> {
        let vault = Vault::new(&source.store, &source.dirs.byleave_home);
        let stored = read_store(source, &vault)?;

        if stored.directory.owner().is_none() {
            return Err(ConfigError::NoOwner);
        }

        let Some(applied) = stored.applied else {
            // If the files are broken, that is the more useful thing to report.
            let files = maps::read_files(&source.dirs)?;
            Map::load(&files, &source.dirs).map_err(MapsError::Invalid)?;
            return Err(ConfigError::NothingApplied);
        };

        let map = compile(applied, source, previous)?;
        let settings = &map.in_force.policy.map().settings;
        let directory = stored.directory.trusting(&settings.oauth);

        let mut secrets = match stored.secrets {
            Ok(secrets) => secrets,
            Err(error) if error.is_transient() || source.secrets == SecretsNeeded::Always => {
                return Err(ConfigError::Secrets(error));
            }
            Err(_) => Vec::new(),
        };
        let launch_values = fill_in_servers(map.in_force.policy.map(), &vault, &mut secrets)?;

        Ok(Self {
            serial: previous.map_or(0, |previous| previous.serial + 1),
            epoch: stored.epoch,
            directory,
            sanitiser: Arc::new(Sanitiser::new(&secrets)),
            launch_values,
            map,
        })
    }

    /// The applied map, narrowed by the files.
    pub fn policy(&self) -> &Policy {
        &self.map.in_force.policy
    }

    /// What a person has applied, with the pinned definitions.
    pub fn applied(&self) -> &Applied {
        &self.map.applied
    }

    /// How a server is started or reached, or why that cannot be said. `None` if it is not mapped.
    pub fn launch_values(&self, server: &str) -> Option<&Result<LaunchValues, AuthError>> {
        self.launch_values.get(server)
    }

    pub(crate) fn files_have_changed(&self) -> bool {
        self.map.is_outdated()
    }

    pub(crate) fn look_at_files(&self) {
        self.map.look_at_files();
    }
}

fn read_store(source: &ConfigSource, vault: &Vault) -> Result<Stored, StoreError> {
    source.store.read(|tx| {
        Ok(Stored {
            epoch: tx.epoch()?,
            directory: Directory::load(tx)?,
            applied: Applied::load(tx, &source.dirs)?,
            secrets: vault.all_secrets(tx),
        })
    })
}

/// Most reloads are for a change of people or agents, and can keep the compiled map.
fn compile(
    mut applied: Applied,
    source: &ConfigSource,
    previous: Option<&Config>,
) -> Result<Arc<CompiledMap>, MapsError> {
    let previous = previous.map(|previous| &previous.map);

    if let Some(previous) = previous
        && previous.applied.version == applied.version
        && !previous.is_outdated()
    {
        return Ok(Arc::clone(previous));
    }

    // What a person has pinned is never replaced. An embedded server has no pins.
    for (server, catalog) in &source.embedded_tools {
        let pin = applied.pins.entry(server.clone());
        pin.or_insert_with(|| catalog.clone());
    }

    let mut compiled = CompiledMap::load(applied, &source.dirs, previous.map(Arc::as_ref))?;
    compiled
        .in_force
        .policy
        .narrow_by_client(&source.client_rules);
    Ok(Arc::new(compiled))
}

/// Fills in every server's values, and adds the secrets in them to `secrets`.
fn fill_in_servers(
    map: &Map,
    vault: &Vault,
    secrets: &mut Vec<Secret>,
) -> Result<BTreeMap<String, Result<LaunchValues, AuthError>>, ConfigError> {
    let mut by_server = BTreeMap::new();

    for (name, server) in &map.servers {
        let values = match LaunchValues::fill_in(server, vault) {
            Ok(values) => {
                secrets.extend_from_slice(&values.secrets);
                Ok(values)
            }
            Err(unfilled) if unfilled.error.is_transient() => {
                return Err(ConfigError::Secrets(unfilled.error));
            }
            // A secret or variable that is not set stops only the server that needs it.
            Err(unfilled) => {
                secrets.extend(unfilled.secrets);
                Err(unfilled.error)
            }
        };

        by_server.insert(name.clone(), values);
    }

    Ok(by_server)
}
