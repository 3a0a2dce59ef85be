//! Pairing each client as an agent, with the grants that its servers' tools need.

use std::collections::{BTreeMap, BTreeSet};

use byleave_auth::Capability;
use byleave_auth::agents::{self, Pairing};
use byleave_policy::Map;

use super::Init;
use super::choices::{Choice, Choices};
use super::naming::Takeover;
use crate::error::Result;

/// What one client lacks.
pub struct AgentChange {
    pub agent: &'static str,
    /// Whether it has yet to be paired.
    pub is_new: bool,
    /// The servers that it may not read yet.
    pub servers: Vec<String>,
    /// The further grants that it is to get.
    pub grants: Vec<Capability>,
}

/// The change for each client that lacks something for these entries.
pub fn plan(
    init: &Init,
    map: &Map,
    takeovers: &[Takeover],
    choices: &mut Choices,
) -> Result<Vec<AgentChange>> {
    let paired: BTreeMap<_, _> = agents::list(init.setup.store)?.into_iter().collect();

    let mut servers_by_agent = BTreeMap::<_, BTreeSet<&String>>::new();
    for Takeover { found, server } in takeovers {
        let agent = found.file.client.agent();
        servers_by_agent.entry(agent).or_default().insert(server);
    }

    let mut changes = Vec::new();
    for (agent, names) in servers_by_agent {
        let existing = paired.get(agent);
        let holds = |capability: &Capability| {
            existing.is_some_and(|paired| paired.granted.capabilities.contains_key(capability))
        };

        let mut change = AgentChange {
            agent,
            is_new: existing.is_none(),
            servers: Vec::new(),
            grants: Vec::new(),
        };
        for server in names.into_iter().filter_map(|name| map.servers.get(name)) {
            if !holds(&reading(&server.name)?) {
                change.servers.push(server.name.clone());
            }

            for capability in server.capabilities() {
                let parsed: Capability = capability.parse()?;
                let is_lacking = !parsed.is_read() && !holds(&parsed);

                if is_lacking && choices.wants(Choice::Grant { agent, capability }) {
                    change.grants.push(parsed);
                }
            }
        }

        if !change.servers.is_empty() || !change.grants.is_empty() {
            changes.push(change);
        }
    }

    Ok(changes)
}

impl AgentChange {
    pub fn make(&self, init: &Init) -> Result<()> {
        let Init { setup, admin, .. } = init;

        if self.is_new {
            let pairing = Pairing {
                agent: self.agent,
                person: admin.name(),
                servers: &self.servers,
                collections: None,
            };

            // The client proves itself by its local credential, so the secret is never shown.
            agents::pair(setup.store, &setup.dirs.byleave_home, admin, pairing)?;
        } else {
            // Granting a read is what adds its server to a pairing.
            for server in &self.servers {
                agents::grant(setup.store, admin, self.agent, &reading(server)?, None)?;
            }
        }

        for capability in &self.grants {
            agents::grant(setup.store, admin, self.agent, capability, None)?;
        }
        Ok(())
    }
}

fn reading(server: &str) -> Result<Capability> {
    Ok(format!("{server}:read").parse()?)
}
