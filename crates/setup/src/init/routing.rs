//! Pointing clients' files at byleave.

use std::env;
use std::sync::Arc;

use byleave_policy::Server;

use super::file_change::{Edit, FileChange};
use super::naming::Takeover;
use super::{Init, command, tables};
use crate::clients::{Client, ConfigFile, Launch, Prompts, Route};
use crate::error::Result;

/// The entries of each file.
pub fn by_file<'list, 'a>(
    takeovers: &'list [Takeover<'a>],
) -> impl Iterator<Item = &'list [Takeover<'a>]> {
    takeovers.chunk_by(|a, b| a.found.file == b.found.file)
}

/// The change that routes these entries, which are all of one file.
pub fn route(init: &Init, same_file: &[Takeover], prompts: Prompts) -> Result<FileChange> {
    let mut routes = Vec::new();

    for takeover in same_file {
        let route = Route {
            launch: takeover.found.launch.clone(),
            command: command::words(&run_arguments(takeover))?,
            env: command::variables(init.setup.dirs),
            passed_on: command::secret_variables(),
            prompts,
        };
        routes.push((takeover.found.entry.clone(), route));
    }

    Ok(FileChange {
        file: same_file[0].found.file.clone(),
        edit: Edit::Route(routes),
    })
}

/// The changes that stop Claude Code from asking about these entries, which are all of one file.
///
/// It keeps its allow rules in settings files, apart from its servers. A rule names a server only by
/// its key, so it goes where that entry applies and no wider.
pub fn allow_rules(init: &Init, same_file: &[Takeover], prompts: Prompts) -> Vec<FileChange> {
    let config = &same_file[0].found.file;
    if prompts == Prompts::Unchanged || config.client != Client::ClaudeCode {
        return Vec::new();
    }

    let mut changes = Vec::new();
    for same_project in same_file.chunk_by(|a, b| a.found.entry.project == b.found.entry.project) {
        let project = same_project[0].found.entry.project.as_deref();
        if project.is_some_and(|folder| !folder.is_dir()) {
            continue;
        }

        let entries = same_project.iter().map(|takeover| &takeover.found.entry);
        changes.push(FileChange {
            file: ConfigFile::claude_code_settings(project, init.options.folders),
            edit: Edit::Allow {
                rules: entries.map(|entry| entry.claude_code_rule()).collect(),
                source: config.path.clone(),
            },
        });
    }
    changes
}

/// `byleave run` as the routed entry will start it, in the form of a server that can be read.
pub fn as_client_starts_it(init: &Init, takeover: &Takeover) -> Result<Arc<Server>> {
    let dirs = init.setup.dirs;
    let found = takeover.found;

    let mut launch = Launch {
        command: Some(command::own_path()?.to_string_lossy().into_owned()),
        args: run_arguments(takeover).map(String::from).into(),
        env: command::variables(dirs).into_iter().collect(),
        cwd: found.entry.project.clone(),
        ..Launch::default()
    };
    launch.args.push("--trial".to_owned());

    for name in &found.launch.variables {
        let reference = format!("${{env:{name}:-}}");
        launch.env.insert(name.clone(), reference);
    }

    // No reference can name one of these.
    for name in command::secret_variables() {
        let value = env::var(&name).unwrap_or_default();
        launch.env.insert(name, value);
    }

    tables::unconfined_server(dirs, &takeover.server, &launch)
}

fn run_arguments<'a>(takeover: &'a Takeover) -> [&'a str; 4] {
    let agent = takeover.found.file.client.agent();

    ["run", &takeover.server, "--agent", agent]
}
