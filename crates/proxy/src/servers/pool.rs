//! Keeps one running server for each person and each server of the map.

use std::collections::HashMap;
use std::sync::Arc;

use byleave_gate::{Config, Gate, NotReady, View};
use byleave_store::PersonId;
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::confinement::SandboxExtension;
use super::launch::Recipe;
use super::running::RunningServer;

pub struct ServerPool {
    gate: Gate,
    by_person: Mutex<HashMap<PersonId, HashMap<String, Slot>>>,
}

struct Slot {
    server: Arc<RunningServer>,
    /// The newest configuration that is known to start the server in this way.
    serial: u64,
}

impl ServerPool {
    pub fn new(gate: &Gate) -> Self {
        Self {
            gate: gate.clone(),
            by_person: Mutex::default(),
        }
    }

    /// The server of this name that runs for the view's person.
    pub fn get(&self, view: &View, name: &str) -> Result<Arc<RunningServer>, NotReady> {
        let serial = view.config.serial;
        let person = &view.identity.person_id;
        let mut by_person = self.by_person.lock();

        let slot = by_person
            .get_mut(person)
            .and_then(|servers| servers.get_mut(name));

        // A call under an older configuration will be judged again, so it must replace nothing.
        if let Some(slot) = &slot
            && slot.serial >= serial
        {
            return Ok(Arc::clone(&slot.server));
        }

        let recipe = self.recipe(&view.config, name)?;
        if let Some(slot) = slot
            && slot.server.fingerprint == recipe.fingerprint()
        {
            slot.serial = serial;
            return Ok(Arc::clone(&slot.server));
        }

        let server = RunningServer::new(&self.gate, view, &recipe, None).map_err(unavailable)?;
        let slot = Slot {
            server: Arc::clone(&server),
            serial,
        };
        let servers = by_person.entry(person.clone()).or_default();
        servers.insert(name.to_owned(), slot);

        Ok(server)
    }

    /// A process of its own for one call, since a running sandbox cannot gain a folder.
    pub fn start_for_one_call(
        &self,
        view: &View,
        name: &str,
        extension: SandboxExtension,
    ) -> Result<Arc<RunningServer>, NotReady> {
        let recipe = self.recipe(&view.config, name)?;
        RunningServer::new(&self.gate, view, &recipe, Some(extension)).map_err(unavailable)
    }

    /// Lets go of the servers that are now started differently, or whose person has been removed.
    /// Each stops when its last call ends.
    pub fn retire_outdated(&self, config: &Config) {
        let mut by_person = self.by_person.lock();

        for (person, servers) in by_person.iter_mut() {
            servers.retain(|name, slot| {
                if slot.serial >= config.serial {
                    return true;
                }

                let recipe = self.recipe(config, name);
                config.directory.has_person_id(person)
                    && recipe.is_ok_and(|recipe| recipe.fingerprint() == slot.server.fingerprint)
            });
        }

        by_person.retain(|_, servers| !servers.is_empty());
    }

    /// Stops every server, and waits until they have ended.
    pub async fn stop(&self) {
        let by_person = std::mem::take(&mut *self.by_person.lock());
        let slots = by_person.values().flat_map(HashMap::values);

        join_all(slots.map(|slot| slot.server.stop())).await;
    }

    fn recipe<'a>(&'a self, config: &'a Config, name: &str) -> Result<Recipe<'a>, NotReady> {
        let server = config.policy().map().servers.get(name);

        match (server, config.launch_values(name)) {
            (Some(server), Some(Ok(values))) => Ok(Recipe {
                server,
                values,
                dirs: self.gate.dirs(),
                policy: Some(config.policy()),
            }),
            (_, Some(Err(error))) => Err(unavailable(error)),
            _ => Err(unavailable("it is not in the map")),
        }
    }
}

fn unavailable(cause: impl ToString) -> NotReady {
    NotReady::Unavailable(cause.to_string())
}
