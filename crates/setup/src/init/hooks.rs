//! Putting `byleave hook` before clients' built-in tools.

use std::path::Path;

use byleave_adapters::shell;
use byleave_auth::{SignedIn, agents};

use super::backups::Additions;
use super::discovery::Discovery;
use super::editor::{Edited, Editor};
use super::{HookedClient, Options, command, mapping};
use crate::clients::{Client, ConfigFile};
use crate::error::Result;
use crate::{Setup, files};

/// What came of offering the hook.
#[derive(Default)]
pub struct Installed {
    pub clients: Vec<HookedClient>,
    pub any_failed: bool,
}

/// The hook file of each client in use.
///
/// A client is in use if one of its files was read. Unless the person named the files, it is
/// enough that the client's folder exists.
pub fn files_in_use(options: &Options, discovery: &Discovery) -> Vec<ConfigFile> {
    let mut in_use = Vec::new();

    for file in ConfigFile::for_hooks(options.folders) {
        let was_read = discovery.clients.contains(&file.client);
        let has_folder = file.path.parent().is_some_and(Path::is_dir);

        if was_read || (has_folder && options.named_files.is_empty()) {
            in_use.push(file);
        }
    }

    in_use
}

/// Whether the file already runs the hook. One that cannot be read counts as lacking it, and its
/// fault is reported when it is to be changed.
pub fn is_installed(file: &ConfigFile) -> bool {
    match files::read(&file.path) {
        Ok(Some(text)) => matches!(file.has_hook(&text), Ok(true)),
        _ => false,
    }
}

/// Offers to add the hook to each of these files. One file's failure does not stop the others.
pub fn offer(
    setup: &Setup,
    admin: &SignedIn,
    editor: &Editor,
    files: &[ConfigFile],
) -> Result<Installed> {
    let mut installed = Installed::default();

    explain(setup, files)?;
    if !setup.confirm("Govern them as well?")? {
        return Ok(installed);
    }
    // With no map in force, the hook would block every call.
    if !mapping::ensure_applied(setup, admin)? {
        return Ok(installed);
    }

    for file in files {
        let agent = file.client.agent();
        let line = hook_line(setup, agent)?;

        match install(editor, file, &line) {
            Ok(true) => {
                let path = file.path.clone();
                installed.clients.push(HookedClient { file: path, agent });
                if file.client == Client::Codex {
                    setup.say(CODEX_NEEDS_TRUST)?;
                }
            }
            Ok(false) => {}
            Err(error) => {
                setup.console.note(&format!(
                    "error: the built-in tools of {agent} are not governed: {error}"
                ));
                installed.any_failed = true;
            }
        }
    }

    Ok(installed)
}

const CODEX_NEEDS_TRUST: &str =
    "Codex skips this hook, silently, until you trust it there with /hooks.";

fn explain(setup: &Setup, files: &[ConfigFile]) -> Result<()> {
    let clients: Vec<_> = files.iter().map(|file| file.client.agent()).collect();
    let clients = clients.join(" and ");

    setup.say(format!(
        "\nThe shell, file and web tools that are built into {clients} do not pass through MCP."
    ))?;
    setup.say(
        "With `byleave hook` they follow the map too: reads in the project run, and the rest asks \
         until a rule allows it.",
    )
}

fn install(editor: &Editor, file: &ConfigFile, line: &str) -> Result<bool> {
    editor.offer(file, |text| {
        let text = file.add_hook(text, line)?;
        let additions = Additions {
            hook: Some(line.to_owned()),
            ..Additions::default()
        };

        Ok(Edited { text, additions })
    })
}

/// The shell line that the client runs before each tool.
fn hook_line(setup: &Setup, agent: &str) -> Result<String> {
    let mut arguments = vec!["hook", "--client", agent];
    let is_paired = agents::local_credential(&setup.dirs.byleave_home, agent)?.is_some();
    if is_paired {
        arguments.extend(["--agent", agent]);
    }

    let mut words = Vec::new();
    for (name, value) in command::variables(setup.dirs) {
        words.push(format!("{name}={}", shell::quote(&value)));
    }
    for word in command::words(&arguments)? {
        words.push(shell::quote(&word));
    }

    // Only status 2 blocks the call, and a binary that is missing or is killed gives another.
    Ok(format!("{} || exit 2", words.join(" ")))
}
