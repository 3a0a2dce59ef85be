//! Putting `byleave hook` before clients' built-in tools.

use std::path::Path;

use byleave_adapters::{exec_prefix, opencode_plugin, shell};
use byleave_auth::agents;

use super::discovery::Discovery;
use super::file_change::{Edit, FileChange};
use super::{Options, command, exemptions};
use crate::clients::{Client, ConfigFile};
use crate::error::Result;
use crate::{Setup, files};

/// The clients in use, by what they lack.
#[derive(Default)]
pub struct Survey {
    /// The hook files that do not run `byleave hook` yet.
    pub without_hook: Vec<ConfigFile>,
    /// Those that do.
    pub with_hook: Vec<ConfigFile>,
    /// Whether `init` has something to offer for built-in tools, and may offer it.
    pub has_offer: bool,
}

impl Survey {
    pub fn take(setup: &Setup, options: &Options, discovery: &Discovery) -> Result<Self> {
        let mut survey = Self::default();
        let mut lacks_something = false;

        for file in files_in_use(options, discovery) {
            if is_installed(setup, &file) {
                let agent = file.client.agent();
                setup.say(format!("{agent} already runs `byleave hook`."))?;

                lacks_something |= exemptions::missing(&file, options.folders)?.is_some();
                survey.with_hook.push(file);
            } else {
                lacks_something = true;
                survey.without_hook.push(file);
            }
        }

        let is_interactive = setup.console.is_interactive();
        let may_offer = options.wants_hooks || is_interactive;

        // Someone who has the hook already may want another mode.
        let may_offer_mode = options.wants_hooks && is_interactive && !survey.with_hook.is_empty();

        survey.has_offer =
            (may_offer && lacks_something) || may_offer_mode || options.work.is_some();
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

    match installation(setup, file, false).map(|change| change.edit) {
        Ok(Edit::WholeFile(plugin)) => plugin == text,
        _ => matches!(file.has_hook(&text), Ok(true)),
    }
}

/// The change that gives a client the hook. `is_being_paired` says that this run pairs the client.
pub fn installation(setup: &Setup, file: &ConfigFile, is_being_paired: bool) -> Result<FileChange> {
    let line = hook_line(setup, file.client, is_being_paired)?;

    let edit = if file.client == Client::Opencode {
        let exec = exec_prefix(byleave_adapters::Client::Opencode, &command::own_path()?);
        Edit::WholeFile(opencode_plugin(&line, &exec))
    } else {
        Edit::Hook(line)
    };

    let file = file.clone();
    Ok(FileChange { file, edit })
}

/// The shell line that the client runs before each tool.
fn hook_line(setup: &Setup, client: Client, is_being_paired: bool) -> Result<String> {
    let agent = client.agent();
    let mut arguments = vec!["hook", "--client", agent];
    let is_paired = agents::local_credential(&setup.dirs.byleave_home, agent)?.is_some();
    if is_paired || is_being_paired {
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
