//! Pairing each client, and pointing its file at byleave.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_auth::Capability;
use byleave_auth::agents::{self, Pairing};
use byleave_policy::{Sanitiser, Server};
use byleave_setup::clients::{Client, ConfigFile, Route, allow_in_claude_code};
use byleave_wire::Digest;
use similar::TextDiff;

use super::backups::Backups;
use super::found::ClientServer;
use super::{Routed, Setup, files, secrets};

type Routable<'a> = (&'a ClientServer, &'a Arc<Server>);

/// Returns the entries that now go through byleave.
pub fn route_clients(
    setup: &Setup,
    found: &[ClientServer],
    mapped: &HashMap<Digest, Arc<Server>>,
) -> Result<Vec<Routed>> {
    let routable: Vec<Routable> =
        found.iter().filter_map(|server| Some((server, mapped.get(&server.identity)?))).collect();
    if routable.is_empty() {
        return Ok(Vec::new());
    }
    say!("\nEach client is paired as an agent of its own, which may read. Before one does, ask yourself:");
    for question in agents::BEFORE_PAIRING {
        say!("  {question}");
    }
    let can_trust =
        |(server, _): &Routable| matches!(server.file.client, Client::ClaudeCode | Client::Codex | Client::Gemini);
    let trusted = routable.iter().any(can_trust)
        && setup.confirm("Tell your clients to leave the asking to byleave, so that you are not asked twice?")?;
    let literals: Vec<_> =
        found.iter().flat_map(|server| secrets::in_launch(&server.launch)).map(|(_, secret)| secret).collect();
    let editor =
        Editor { setup, backups: Backups::new(setup.store, setup.context), sanitiser: Sanitiser::new(&literals) };
    let mut routed = Vec::new();
    for in_one_file in routable.chunk_by(|a, b| a.0.file == b.0.file) {
        let file = &in_one_file[0].0.file;
        pair(setup, file.client, in_one_file)?;
        let routes = in_one_file
            .iter()
            .map(|(server, mapped)| Ok((&server.entry, route(setup, server, mapped, trusted)?)))
            .collect::<Result<Vec<_>>>()?;
        let reroute = |text: &str| {
            routes.iter().try_fold(text.to_owned(), |text, (entry, route)| file.route(&text, entry, route))
        };
        if editor.offer(file, file, |text| Ok((reroute(text)?, Vec::new())))? {
            routed.extend(in_one_file.iter().map(|(server, mapped)| Routed {
                file: file.path.clone(),
                agent: file.client.agent(),
                name: server.entry.name.clone(),
                server: mapped.name.clone(),
            }));
            if file.project.is_some() {
                say!("That file now names byleave on this machine. If others share it, do not commit the change.");
            }
            if trusted && file.client == Client::ClaudeCode {
                editor.allow_in_claude_code(in_one_file)?;
            }
        }
    }
    Ok(routed)
}

fn pair(setup: &Setup, client: Client, servers: &[Routable]) -> Result<()> {
    let (store, person, agent) = (setup.store, setup.person, client.agent());
    let names: Vec<String> = servers.iter().map(|(_, mapped)| mapped.name.clone()).collect();
    let paired =
        agents::list(store)?.into_iter().find(|(name, _)| name == agent).map(|(_, paired)| paired.granted.capabilities);
    if paired.is_none() {
        // The client proves itself by the local credential, so the secret is never shown.
        agents::pair(
            store,
            &setup.context.byleave_home,
            person,
            Pairing { agent, person: person.name(), servers: &names, collections: None },
        )?;
    }
    // The read grant adds a server to the pairing, so it comes before that server's others.
    let reads: BTreeSet<String> = names.iter().map(|name| format!("{name}:read")).collect();
    let needed: BTreeSet<String> = servers.iter().flat_map(|(_, mapped)| mapped.capabilities()).collect();
    for name in reads.iter().chain(needed.difference(&reads)) {
        let capability: Capability = name.parse()?;
        let has_it = paired.as_ref().map_or(capability.is_read(), |held| held.contains_key(&capability));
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

fn route<'a>(setup: &Setup, server: &'a ClientServer, mapped: &Server, trusted: bool) -> Result<Route<'a>> {
    let program = std::env::current_exe()?.to_str().context("byleave's own path is not UTF-8")?.to_owned();
    // A package runner keeps the binary in a cache, which may be emptied.
    let version = format!("byleave@{}", env!("CARGO_PKG_VERSION"));
    let start = match &program {
        cached if cached.contains("/_npx/") => vec!["npx", "-y", &version],
        cached if cached.contains("/uv/archive-") => vec!["uvx", &version],
        installed => vec![installed.as_str()],
    };
    let command = start
        .into_iter()
        .chain(["run", &mapped.name, "--agent", server.file.client.agent()])
        .map(String::from)
        .collect();
    // Some clients start servers with almost no environment.
    let is_moved = ["BYLEAVE_HOME", "XDG_CONFIG_HOME"].iter().any(|name| std::env::var_os(name).is_some());
    let env = is_moved.then(|| ("BYLEAVE_HOME".to_owned(), setup.context.byleave_home.to_string_lossy().into_owned()));
    Ok(Route { launch: &server.launch, command, env: env.into_iter().collect(), trusted })
}

struct Editor<'a> {
    setup: &'a Setup<'a>,
    backups: Backups<'a>,
    sanitiser: Sanitiser,
}

impl Editor<'_> {
    /// Shows what `change` does to the file, and does it if the person agrees. It also yields the rules that it added,
    /// for the servers in `cause`.
    fn offer(
        &self,
        file: &ConfigFile,
        cause: &ConfigFile,
        change: impl Fn(&str) -> Result<(String, Vec<String>)>,
    ) -> Result<bool> {
        let path = file.path.display();
        let changed = |text: &Option<String>| {
            change(text.as_deref().unwrap_or("{}\n")).with_context(|| format!("cannot change {path}"))
        };
        let before = files::read(&file.path)?;
        let (old, new) =
            (before.as_deref().unwrap_or_default().replace('\r', ""), changed(&before)?.0.replace('\r', ""));
        if old == new {
            return Ok(true);
        }
        let difference =
            TextDiff::from_lines(&old, &new).unified_diff().context_radius(1).missing_newline_hint(false).to_string();
        say!("\n--- {path}\n{}", self.sanitiser.text(difference.trim_end()));
        if !self.setup.confirm(&format!("Change {path}?"))? {
            return Ok(false);
        }
        // A running client may have written to it while the person was reading.
        let before = files::read(&file.path)?;
        let (after, rules) = changed(&before)?;
        self.backups.keep(file, cause, before, &after, rules)?;
        files::replace(&file.path, Some(&after)).map(|()| true)
    }

    /// A rule names a server only by its key, so it goes where that entry applies and no wider.
    fn allow_in_claude_code(&self, servers: &[Routable]) -> Result<()> {
        let settings_for = |project: &Option<PathBuf>| match project {
            Some(project) => project.join(".claude/settings.local.json"),
            None => self.setup.context.home.join(".claude/settings.json"),
        };
        for same in servers.chunk_by(|a, b| a.0.entry.project == b.0.entry.project) {
            let project = &same[0].0.entry.project;
            if project.as_deref().is_none_or(Path::is_dir) {
                let rules: Vec<_> = same.iter().map(|(server, _)| server.entry.claude_code_rule()).collect();
                let file =
                    ConfigFile { client: Client::ClaudeCode, path: settings_for(project), project: project.clone() };
                if let Err(error) = self.offer(&file, &same[0].0.file, |text| Ok(allow_in_claude_code(text, &rules)?)) {
                    note!("warning: Claude Code will ask as well as byleave: {error:#}");
                }
            }
        }
        Ok(())
    }
}
