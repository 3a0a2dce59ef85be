//! Putting `byleave hook` before clients' built-in tools.

use std::path::Path;

use byleave_adapters::{exec_prefix, opencode_plugin, shell};
use byleave_auth::{SignedIn, agents};

use super::backups::Additions;
use super::discovery::Discovery;
use super::editor::{Edited, Editor};
use super::exemptions::Exemption;
use super::{HookedClient, Options, command, work};
use crate::clients::{Client, ConfigFile};
use crate::error::Result;
use crate::{Setup, files};

const CODEX_NEEDS_TRUST: &str =
    "Codex skips this hook, silently, until you trust it there with /hooks.";

/// The clients in use, by what they lack.
#[derive(Default)]
pub struct Survey {
    /// The hook files that do not run `byleave hook` yet.
    pub without_hook: Vec<ConfigFile>,
    /// Those that do.
    pub with_hook: Vec<ConfigFile>,
    /// Whether the person was already using the hook, and has a client without its exemption.
    pub lacks_exemption: bool,
    /// Whether the person had a map before this run of `init`.
    pub had_map: bool,
}

/// What came of offering the hook.
#[derive(Default)]
pub struct Installed {
    pub clients: Vec<HookedClient>,
    pub any_exempted: bool,
    pub any_failed: bool,
}

impl Survey {
    pub fn take(setup: &Setup, options: &Options, discovery: &Discovery) -> Result<Self> {
        let mut survey = Self {
            had_map: work::has_map(setup)?,
            ..Self::default()
        };

        for file in files_in_use(options, discovery) {
            if is_installed(setup, &file) {
                survey.lacks_exemption |= Exemption::missing(&file, options.folders)?.is_some();
                survey.with_hook.push(file);
            } else {
                survey.without_hook.push(file);
            }
        }

        Ok(survey)
    }
}

/// The hook file of each client in use.
///
/// A client is in use if one of its files was read. Unless the person named the files, it is
/// enough that the client's folder exists.
fn files_in_use(options: &Options, discovery: &Discovery) -> Vec<ConfigFile> {
    let mut in_use = Vec::new();

    for file in ConfigFile::for_hooks(options.folders) {
        // A plugin is one level deeper, in a folder that may not exist yet.
        let depth = if file.client == Client::Opencode {
            2
        } else {
            1
        };

        let was_read = discovery.clients.contains(&file.client);
        let has_folder = file.path.ancestors().nth(depth).is_some_and(Path::is_dir);

        if was_read || (has_folder && options.named_files.is_empty()) {
            in_use.push(file);
        }
    }

    in_use
}

/// Whether the file already runs the hook. One that cannot be read counts as lacking it, and its
/// fault is reported when it is to be changed. So does another version's plugin.
fn is_installed(setup: &Setup, file: &ConfigFile) -> bool {
    let Ok(Some(text)) = files::read(&file.path) else {
        return false;
    };

    match file.client {
        Client::Opencode => plugin(setup).is_ok_and(|plugin| plugin == text),
        _ => matches!(file.has_hook(&text), Ok(true)),
    }
}

/// Offers the mode, and then what each client lacks. One client's failure does not stop the others.
pub fn offer(
    setup: &Setup,
    options: &Options,
    admin: &SignedIn,
    editor: &Editor,
    survey: &Survey,
) -> Result<Installed> {
    let mut installed = Installed::default();

    if !survey.without_hook.is_empty() {
        explain(setup, &survey.without_hook)?;
        if !setup.confirm("Govern them as well?")? {
            return Ok(installed);
        }
    }

    // With no map in force, the hook would block every call.
    if !work::offer(setup, options, admin, survey)? {
        installed.any_failed = options.work.is_some();
        return Ok(installed);
    }

    let mut hooked = survey.with_hook.clone();
    for file in &survey.without_hook {
        let agent = file.client.agent();
        let failure = format!("the built-in tools of {agent} are not governed");

        if installed.note(setup, install(setup, editor, file), &failure) {
            let path = file.path.clone();
            installed.clients.push(HookedClient { file: path, agent });
            hooked.push(file.clone());

            if file.client == Client::Codex {
                setup.say(CODEX_NEEDS_TRUST)?;
            }
        }
    }

    for file in &hooked {
        if let Some(exemption) = Exemption::missing(file, options.folders)? {
            let failure = format!("{} may stop contained lines", file.client.agent());
            installed.any_exempted |=
                installed.note(setup, exemption.offer(setup, editor), &failure);
        }
    }

    Ok(installed)
}

impl Installed {
    /// Whether a change was made. An error is reported, and remembered.
    fn note(&mut self, setup: &Setup, change: Result<bool>, failure: &str) -> bool {
        change.unwrap_or_else(|error| {
            setup.console.note(&format!("error: {failure}: {error}"));
            self.any_failed = true;
            false
        })
    }
}

fn explain(setup: &Setup, files: &[ConfigFile]) -> Result<()> {
    let clients: Vec<_> = files.iter().map(|file| file.client.agent()).collect();
    let clients = clients.join(" and ");

    setup.say(format!(
        "\nThe shell, file and web tools that are built into {clients} do not pass through MCP. \
         With `byleave hook` they follow the map too."
    ))
}

fn install(setup: &Setup, editor: &Editor, file: &ConfigFile) -> Result<bool> {
    if file.client == Client::Opencode {
        return editor.offer_own_file(file, &plugin(setup)?);
    }

    let line = hook_line(setup, file.client)?;
    editor.offer(file, |text| {
        let text = file.add_hook(text, &line)?;
        let additions = Additions {
            hook: Some(line.clone()),
            ..Additions::default()
        };

        Ok(Edited { text, additions })
    })
}

fn plugin(setup: &Setup) -> Result<String> {
    let exec = exec_prefix(byleave_adapters::Client::Opencode, &command::own_path()?);

    Ok(opencode_plugin(&hook_line(setup, Client::Opencode)?, &exec))
}

/// The shell line that the client runs before each tool.
fn hook_line(setup: &Setup, client: Client) -> Result<String> {
    let agent = client.agent();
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
