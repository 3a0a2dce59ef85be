//! Pairing each client, and pointing its file at byleave.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use byleave_auth::agents::{self, Pairing};
use byleave_auth::{Capability, SignedIn};
use byleave_policy::Server;

use super::backups::Additions;
use super::discovery::FoundServer;
use super::editor::{Edited, Editor};
use super::mapping::MappedServers;
use super::{RoutedServer, command};
use crate::Setup;
use crate::clients::{Client, ConfigFile, Folders, Prompts, Route, allow_in_claude_code};
use crate::error::Result;

/// An entry of a client's file, with the working server that stands for it in the map.
struct Routable<'a> {
    found: &'a FoundServer,
    mapped: &'a Server,
}

/// Sends clients' servers through byleave.
pub struct Router<'a> {
    pub setup: &'a Setup<'a>,
    pub admin: &'a SignedIn,
    pub editor: &'a Editor<'a>,
    pub folders: &'a Folders,
}

impl Router<'_> {
    /// Offers to route each entry that has a working server in the map. Returns those that now go
    /// through byleave.
    pub fn route_clients(
        &self,
        servers: &[FoundServer],
        mapped: &MappedServers,
    ) -> Result<Vec<RoutedServer>> {
        let mut routable = Vec::new();
        for found in servers {
            if let Some(mapped) = mapped.get(&found.fingerprint) {
                routable.push(Routable { found, mapped });
            }
        }
        if routable.is_empty() {
            return Ok(Vec::new());
        }

        self.explain_pairing()?;
        let prompts = self.choose_prompts(&routable)?;

        let mut routed = Vec::new();
        for same_file in routable.chunk_by(|a, b| a.found.file == b.found.file) {
            let file = &same_file[0].found.file;

            self.pair(file.client.agent(), same_file)?;
            if self.route_file(file, same_file, prompts)? {
                routed.extend(same_file.iter().map(Routable::as_routed));
            }
        }

        Ok(routed)
    }

    fn explain_pairing(&self) -> Result<()> {
        self.setup.say(
            "\nEach client is paired as an agent of its own, which may read. Before one does, ask \
             yourself:",
        )?;

        for question in agents::BEFORE_PAIRING {
            self.setup.say(format!("  {question}"))?;
        }
        Ok(())
    }

    /// Asks whether clients' own prompts should be switched off, if any client allows that.
    fn choose_prompts(&self, servers: &[Routable]) -> Result<Prompts> {
        let is_possible = servers.iter().any(|server| {
            let client = server.found.file.client;
            matches!(client, Client::ClaudeCode | Client::Codex | Client::Gemini)
        });
        let question =
            "Tell your clients to leave the asking to byleave, so that you are not asked twice?";

        if is_possible && self.setup.confirm(question)? {
            Ok(Prompts::LeftToByleave)
        } else {
            Ok(Prompts::Unchanged)
        }
    }

    /// Pairs the agent unless it is paired, and offers each grant that its servers' tools need.
    fn pair(&self, agent: &str, servers: &[Routable]) -> Result<()> {
        let store = self.setup.store;
        let existing = agents::list(store)?
            .into_iter()
            .find(|(name, _)| name == agent);
        if existing.is_none() {
            self.pair_new(agent, servers)?;
        }

        for name in needed_capabilities(servers) {
            let capability: Capability = name.parse()?;
            let is_held = match &existing {
                Some((_, paired)) => paired.granted.capabilities.contains_key(&capability),
                // A new pairing comes with reading.
                None => capability.is_read(),
            };

            if !is_held {
                self.offer_grant(agent, &capability)?;
            }
        }
        Ok(())
    }

    fn pair_new(&self, agent: &str, servers: &[Routable]) -> Result<()> {
        let names: Vec<_> = servers
            .iter()
            .map(|server| server.mapped.name.clone())
            .collect();
        let pairing = Pairing {
            agent,
            person: self.admin.name(),
            servers: &names,
            collections: None,
        };

        // The client proves itself by its local credential, so the secret is never shown.
        let home = &self.setup.dirs.byleave_home;
        agents::pair(self.setup.store, home, self.admin, pairing)?;
        Ok(())
    }

    fn offer_grant(&self, agent: &str, capability: &Capability) -> Result<()> {
        let setup = self.setup;
        let question = format!(
            "Grant {agent} {capability}? The map still decides each call, and asks you by default."
        );
        if !capability.is_read() && !setup.confirm(question)? {
            return Ok(());
        }

        agents::grant(setup.store, self.admin, agent, capability, None)?;
        setup.say(format!("  {agent} has the grant {capability}"))
    }

    /// Returns whether the person agreed to the change.
    fn route_file(
        &self,
        file: &ConfigFile,
        servers: &[Routable],
        prompts: Prompts,
    ) -> Result<bool> {
        let agent = file.client.agent();

        let mut routes = Vec::new();
        for Routable { found, mapped } in servers {
            let route = Route {
                launch: &found.launch,
                command: command::words(&["run", &mapped.name, "--agent", agent])?,
                env: command::variables(self.setup.dirs),
                prompts,
            };
            routes.push((&found.entry, route));
        }

        let is_routed = self.editor.offer(file, |text| {
            let mut text = text.to_owned();
            for (entry, route) in &routes {
                text = file.route(&text, entry, route)?;
            }

            let additions = Additions::default();
            Ok(Edited { text, additions })
        })?;
        if !is_routed {
            return Ok(false);
        }

        if file.project.is_some() {
            self.setup.say(
                "That file now names byleave on this machine. If others share it, do not commit \
                 the change.",
            )?;
        }
        if prompts == Prompts::LeftToByleave && file.client == Client::ClaudeCode {
            self.allow_in_claude_code(file, servers);
        }
        Ok(true)
    }

    /// Claude Code keeps its allow rules in settings files, apart from its servers. A rule names a
    /// server only by its key, so it goes where that entry applies and no wider.
    fn allow_in_claude_code(&self, config: &ConfigFile, servers: &[Routable]) {
        for same_project in servers.chunk_by(|a, b| a.project() == b.project()) {
            let project = same_project[0].project();
            if project.is_some_and(|folder| !folder.is_dir()) {
                continue;
            }

            let settings = ConfigFile::claude_code_settings(project, self.folders);
            if let Err(error) = self.offer_allow_rules(&settings, config, same_project) {
                let warning = format!("Claude Code will ask as well as byleave: {error}");
                self.setup.warn(warning);
            }
        }
    }

    fn offer_allow_rules(
        &self,
        settings: &ConfigFile,
        config: &ConfigFile,
        servers: &[Routable],
    ) -> Result<bool> {
        let wanted: Vec<_> = servers
            .iter()
            .map(|server| server.found.entry.claude_code_rule())
            .collect();

        self.editor.offer(settings, |text| {
            let (text, added) = allow_in_claude_code(text, &wanted)?;

            let mut rules = BTreeMap::new();
            for rule in added {
                rules.insert(rule, config.path.clone());
            }

            let additions = Additions {
                rules,
                ..Additions::default()
            };
            Ok(Edited { text, additions })
        })
    }
}

impl Routable<'_> {
    fn project(&self) -> Option<&Path> {
        self.found.entry.project.as_deref()
    }

    fn as_routed(&self) -> RoutedServer {
        RoutedServer {
            file: self.found.file.path.clone(),
            agent: self.found.file.client.agent(),
            name: self.found.entry.name.clone(),
            server: self.mapped.name.clone(),
        }
    }
}

/// The capabilities that the servers' tools need. The read ones come first, because granting one is
/// what adds its server to a pairing.
fn needed_capabilities(servers: &[Routable]) -> Vec<String> {
    let mut reads = BTreeSet::new();
    let mut others = BTreeSet::new();
    for Routable { mapped, .. } in servers {
        reads.insert(format!("{}:read", mapped.name));
        others.extend(mapped.capabilities());
    }

    others.retain(|capability| !reads.contains(capability));
    reads.into_iter().chain(others).collect()
}
