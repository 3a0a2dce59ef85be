//! Putting `byleave hook` before clients' built-in tools.

use std::path::Path;

use anyhow::Result;
use byleave_auth::agents;
use byleave_setup::clients::{Client, ConfigFile};

use super::backups::Added;
use super::editor::Editor;
use super::found::Found;
use super::{Hooked, Setup, command, files, mapping};
use crate::commands::shell;
use crate::context::Context;

/// The hook file of each client in use. With `only_found`, a client's folder is not enough to count it as that.
pub fn files_in_use(context: &Context, found: &Found, only_found: bool) -> Vec<ConfigFile> {
    let is_in_use = |file: &ConfigFile| {
        found.clients.contains(&file.client)
            || (!only_found && file.path.parent().is_some_and(Path::is_dir))
    };
    ConfigFile::for_hooks(&context.folders())
        .filter(is_in_use)
        .collect()
}

/// A file that cannot be read counts as lacking it, and is reported when it is to be changed.
pub fn is_installed(file: &ConfigFile) -> bool {
    matches!(files::read(&file.path), Ok(Some(text)) if file.has_hook(&text).unwrap_or(false))
}

/// Returns the files that were given the hook, and whether none failed.
pub fn offer(
    setup: &Setup,
    editor: &Editor,
    missing: &[ConfigFile],
) -> Result<(Vec<Hooked>, bool)> {
    let (mut hooked, mut none_failed) = (Vec::new(), true);
    let names: Vec<_> = missing.iter().map(|file| file.client.agent()).collect();
    say!(
        "\nThe shell, file and web tools that are built into {} do not pass through MCP.",
        names.join(" and ")
    );
    say!(
        "With `byleave hook` they follow the map too: reads in the project run, and the rest asks until a rule allows it."
    );
    // With no map in force, the hook would block every call.
    if !setup.confirm("Govern them as well?")? || !mapping::ensure_applied(setup)? {
        return Ok((hooked, none_failed));
    }
    for file in missing {
        let (line, agent) = (line(setup, file.client)?, file.client.agent());
        let added = || Added {
            hook: Some(line.clone()),
            ..Added::default()
        };
        match editor.offer(file, |text| Ok((file.add_hook(text, &line)?, added()))) {
            Ok(false) => {}
            Ok(true) => {
                hooked.push(Hooked {
                    file: file.path.clone(),
                    agent,
                });
                if file.client == Client::Codex {
                    say!("Codex skips this hook, silently, until you trust it there with /hooks.");
                }
            }
            Err(error) => {
                note!("error: the built-in tools of {agent} are not governed: {error:#}");
                none_failed = false;
            }
        }
    }
    Ok((hooked, none_failed))
}

fn line(setup: &Setup, client: Client) -> Result<String> {
    let agent = client.agent();
    let mut words = command::program()?;
    words.extend(["hook", "--client", agent].map(String::from));
    if agents::local_credential(&setup.context.byleave_home, agent)?.is_some() {
        words.extend(["--agent", agent].map(String::from));
    }
    let variables = command::variables(setup.context)
        .into_iter()
        .map(|(name, value)| format!("{name}={}", shell::word(&value)));
    let words: Vec<_> = variables
        .chain(words.iter().map(|word| shell::word(word)))
        .collect();
    // Only status 2 blocks, and a binary that is missing or is killed gives another.
    Ok(format!("{} || exit 2", words.join(" ")))
}
