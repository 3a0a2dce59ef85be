//! Pairing each client, and pointing its file at byleave.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use byleave_auth::Capability;
use byleave_auth::agents::{self, Pairing};
use byleave_policy::Server;
use byleave_setup::clients::{Client, ConfigFile, Route, allow_in_claude_code};
use byleave_wire::Digest;

use super::backups::Added;
use super::editor::Editor;
use super::found::ClientServer;
use super::{Routed, Setup, command};

type Routable<'a> = (&'a ClientServer, &'a Arc<Server>);

/// Returns the entries that now go through byleave.
pub fn route_clients(
    setup: &Setup,
    editor: &Editor,
    found: &[ClientServer],
    mapped: &HashMap<Digest, Arc<Server>>,
) -> Result<Vec<Routed>> {
    let routable: Vec<Routable> = found
        .iter()
        .filter_map(|server| Some((server, mapped.get(&server.identity)?)))
        .collect();
    if routable.is_empty() {
        return Ok(Vec::new());
    }
    say!(
        "\nEach client is paired as an agent of its own, which may read. Before one does, ask yourself:"
    );
    for question in agents::BEFORE_PAIRING {
        say!("  {question}");
    }
    let can_trust = |(server, _): &Routable| {
        matches!(
            server.file.client,
            Client::ClaudeCode | Client::Codex | Client::Gemini
        )
    };
    let trusted = routable.iter().any(can_trust)
        && setup.confirm(
            "Tell your clients to leave the asking to byleave, so that you are not asked twice?",
        )?;
    let mut routed = Vec::new();
    for in_one_file in routable.chunk_by(|a, b| a.0.file == b.0.file) {
        let file = &in_one_file[0].0.file;
        pair(setup, file.client, in_one_file)?;
        let routes = in_one_file
            .iter()
            .map(|(server, mapped)| Ok((&server.entry, route(setup, server, mapped, trusted)?)))
            .collect::<Result<Vec<_>>>()?;
        let reroute = |text: &str| {
            routes
                .iter()
                .try_fold(text.to_owned(), |text, (entry, route)| {
                    file.route(&text, entry, route)
                })
        };
        if editor.offer(file, |text| Ok((reroute(text)?, Added::default())))? {
            routed.extend(in_one_file.iter().map(|(server, mapped)| Routed {
                file: file.path.clone(),
                agent: file.client.agent(),
                name: server.entry.name.clone(),
                server: mapped.name.clone(),
            }));
            if file.project.is_some() {
                say!(
                    "That file now names byleave on this machine. If others share it, do not commit the change."
                );
            }
            if trusted && file.client == Client::ClaudeCode {
                trust_in_claude_code(setup, editor, in_one_file);
            }
        }
    }
    Ok(routed)
}

fn pair(setup: &Setup, client: Client, servers: &[Routable]) -> Result<()> {
    let (store, person, agent) = (setup.store, setup.person, client.agent());
    let names: Vec<String> = servers
        .iter()
        .map(|(_, mapped)| mapped.name.clone())
        .collect();
    let paired = agents::list(store)?
        .into_iter()
        .find(|(name, _)| name == agent)
        .map(|(_, paired)| paired.granted.capabilities);
    if paired.is_none() {
        // The client proves itself by the local credential, so the secret is never shown.
        agents::pair(
            store,
            &setup.context.byleave_home,
            person,
            Pairing {
                agent,
                person: person.name(),
                servers: &names,
                collections: None,
            },
        )?;
    }
    // The read grant adds a server to the pairing, so it comes before that server's others.
    let reads: BTreeSet<String> = names.iter().map(|name| format!("{name}:read")).collect();
    let needed: BTreeSet<String> = servers
        .iter()
        .flat_map(|(_, mapped)| mapped.capabilities())
        .collect();
    for name in reads.iter().chain(needed.difference(&reads)) {
        let capability: Capability = name.parse()?;
        let has_it = paired
            .as_ref()
            .map_or(capability.is_read(), |held| held.contains_key(&capability));
        if has_it
            || !(capability.is_read()
                || setup.confirm(&format!(
                    "Grant {agent} {name}? The map still decides each call, and asks you by default."
                ))?)
        {
            continue;
        }
        agents::grant(store, person, agent, &capability, None)?;
        say!("  {agent} has the grant {name}");
    }
    Ok(())
}

fn route<'a>(
    setup: &Setup,
    server: &'a ClientServer,
    mapped: &Server,
    trusted: bool,
) -> Result<Route<'a>> {
    let mut command = command::program()?;
    command.extend(["run", &mapped.name, "--agent", server.file.client.agent()].map(String::from));
    Ok(Route {
        launch: &server.launch,
        command,
        env: command::variables(setup.context),
        trusted,
    })
}

/// A rule names a server only by its key, so it goes where that entry applies and no wider.
fn trust_in_claude_code(setup: &Setup, editor: &Editor, servers: &[Routable]) {
    for same in servers.chunk_by(|a, b| a.0.entry.project == b.0.entry.project) {
        let (project, cause) = (same[0].0.entry.project.as_deref(), &same[0].0.file.path);
        let rules: Vec<_> = same
            .iter()
            .map(|(server, _)| server.entry.claude_code_rule())
            .collect();
        let allow = |text: &str| {
            let (text, added) = allow_in_claude_code(text, &rules)?;
            Ok((
                text,
                Added {
                    rules: added
                        .into_iter()
                        .map(|rule| (rule, cause.clone()))
                        .collect(),
                    hook: None,
                },
            ))
        };
        if project.is_none_or(Path::is_dir)
            && let Err(error) = editor.offer(
                &ConfigFile::claude_code_settings(project, &setup.context.folders()),
                allow,
            )
        {
            note!("warning: Claude Code will ask as well as byleave: {error:#}");
        }
    }
}
