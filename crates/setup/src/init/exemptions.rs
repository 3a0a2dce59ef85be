//! Letting `byleave exec TICKET` past a client's own sandbox and prompts.
//!
//! Inside that sandbox it could not reach byleave. A ticket runs only a line that was judged, so
//! the exemption is harmless in the modes that issue none. opencode's is part of its plugin.

use byleave_adapters::{Client as Adapter, exec_prefix, exec_words, shell};
use serde_json::Value;

use super::command;
use super::file_change::{Edit, FileChange};
use crate::clients::{Client, ConfigFile, Folders, is_exempt_in_claude_code};
use crate::error::Result;
use crate::{Setup, files};

const HEADER: &str = "\
    # Written by `byleave init`, and removed by `byleave init --undo`.\n\
    # `byleave exec` runs only a line that `byleave hook` has just allowed.\n";

/// The exemption of the client that has this hook file, unless it has it or needs none.
pub fn missing(hook_file: &ConfigFile, folders: &Folders) -> Result<Option<FileChange>> {
    let may_ever_contain = cfg!(target_os = "linux") && !command::is_from_package_runner()?;
    if !may_ever_contain {
        return Ok(None);
    }

    let exemption = exemption_of(hook_file, folders)?;
    Ok(exemption.filter(|exemption| !is_installed(exemption)))
}

/// Warns if the client will not honour this exemption.
pub fn warn_if_path_needs_quotes(setup: &Setup, exemption: &FileChange) -> Result<()> {
    let program = command::own_path()?;
    let client = exemption.file.client;
    let refuses_quotes = matches!(client, Client::ClaudeCode | Client::Codex);

    if refuses_quotes && !shell::is_plain(&program.to_string_lossy()) {
        setup.warn(format!(
            "{} exempts no program whose path needs quotes, as {} does. Contained lines will \
             fail while its own sandbox is on. Move byleave, and run this again.",
            client.agent(),
            program.display()
        ));
    }
    Ok(())
}

fn exemption_of(hook_file: &ConfigFile, folders: &Folders) -> Result<Option<FileChange>> {
    let program = command::own_path()?;
    let in_home = |name| ConfigFile::in_home(hook_file.client, name, folders);

    Ok(match hook_file.client {
        Client::ClaudeCode => {
            let prefix = exec_prefix(Adapter::ClaudeCode, &program);
            Some(FileChange {
                file: hook_file.clone(),
                edit: Edit::Exempt(format!("{prefix} *")),
            })
        }
        Client::Codex => Some(FileChange {
            file: in_home(".codex/rules/byleave.rules"),
            edit: Edit::WholeFile(codex_rule(&exec_words(Adapter::Codex, &program))),
        }),
        Client::Gemini => Some(FileChange {
            file: in_home(".gemini/policies/byleave.toml"),
            edit: Edit::WholeFile(gemini_policy(&exec_prefix(Adapter::Gemini, &program))),
        }),
        _ => None,
    })
}

fn is_installed(exemption: &FileChange) -> bool {
    let Ok(Some(text)) = files::read(&exemption.file.path) else {
        return false;
    };

    match &exemption.edit {
        Edit::Exempt(pattern) => is_exempt_in_claude_code(&text, pattern),
        Edit::WholeFile(own) => text == *own,
        _ => false,
    }
}

fn codex_rule(words: &[String]) -> String {
    let pattern = Value::from(words);

    format!("{HEADER}prefix_rule(pattern = {pattern}, decision = \"allow\")\n")
}

/// It outranks the person's own rules, which byleave has applied to the original line. Plan mode
/// is left out, so that Gemini CLI still runs no line there.
fn gemini_policy(prefix: &str) -> String {
    let prefix = toml::Value::from(prefix);

    format!(
        "{HEADER}\
         [[rule]]\n\
         toolName = \"run_shell_command\"\n\
         commandPrefix = {prefix}\n\
         decision = \"allow\"\n\
         priority = 999\n\
         modes = [\"default\", \"autoEdit\", \"yolo\"]\n"
    )
}
