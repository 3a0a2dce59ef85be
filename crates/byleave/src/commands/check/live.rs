//! Finds out which tools the applied servers offer now.

use std::sync::Arc;

use anyhow::Result;
use byleave_policy::review::{Finding, Topic, changed_definitions};
use byleave_policy::{Map, Pins, Policy, Server};

use crate::commands::apply::Checks;
use crate::commands::view::MapView;

/// The applied servers that the files still launch in the same way. Only those may be started.
#[derive(Default)]
pub struct UnchangedServers {
    servers: Vec<Arc<Server>>,
    pins: Pins,
}

impl UnchangedServers {
    pub fn find(view: &MapView, files: &Map) -> Result<Self> {
        let mut unchanged = Self::default();
        let Some(applied) = &view.applied else {
            return Ok(unchanged);
        };

        // INVARIANT: what is started comes from the applied map, never from the files.
        let applied_map = Map::load(&applied.sources, &view.dirs)?;
        for server in applied_map.proxied_servers() {
            let in_files = files.servers.get(&server.name);
            if in_files.is_none_or(|edited| edited.connection != server.connection) {
                continue;
            }

            unchanged.servers.push(Arc::clone(server));
            if let Some(pin) = applied.pins.get(&server.name) {
                unchanged.pins.insert(server.name.clone(), pin.clone());
            }
        }
        Ok(unchanged)
    }

    /// Their catalogs as they were when the map was applied.
    pub fn pinned_catalogs(self) -> Pins {
        self.pins
    }

    /// Starts each one for this person and reads its catalog. One that does not start keeps its
    /// pin. That, and any tool that differs from its pin, is added to `findings`.
    pub fn live_catalogs(
        self,
        view: &MapView,
        person: &str,
        findings: &mut Vec<Finding>,
    ) -> Result<Pins> {
        let mut catalogs = self.pins;
        let Some(store) = &view.store else {
            return Ok(catalogs);
        };

        let applied = view
            .applied
            .as_ref()
            .map(|applied| Map::load(&applied.sources, &view.dirs));
        let policy = applied
            .transpose()?
            .map(|map| Policy::new(map, &Pins::new()));

        let checks = Checks {
            dirs: &view.dirs,
            store,
            is_quiet: false,
        };
        let inspections = checks.inspect_all(policy.as_ref(), &self.servers, person)?;
        for (server, inspection) in self.servers.iter().zip(inspections) {
            let live = match inspection {
                Ok(live) => live,
                Err(why) => {
                    findings.push(did_not_start(server, why));
                    continue;
                }
            };

            let pinned = catalogs.entry(server.name.clone()).or_default();
            if let Some(finding) = changed_definitions(server, pinned, &live) {
                findings.push(finding);
            }
            *pinned = live;
        }
        Ok(catalogs)
    }
}

fn did_not_start(server: &Server, why: impl std::fmt::Display) -> Finding {
    let text = format!("the server `{}` did not start: {why}", server.name);
    let advice = "mend its launch, then apply";
    Finding::problem(Topic::BrokenServer, Some(&server.origin), text, advice)
}
