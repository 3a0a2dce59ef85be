//! Letting `byleave exec TICKET` past a client's own sandbox and prompts.
//!
//! Inside that sandbox it could not reach byleave. A ticket runs only a line that was judged, so
//! the exemption is harmless in the modes that issue none. opencode's is part of its plugin.

use byleave_adapters::{Client as Adapter, exec_prefix, exec_words, shell};
use serde_json::Value;

use super::backups::Additions;
use super::command;
use super::editor::{Edited, Editor};
use crate::clients::{
    Client, ConfigFile, Folders, exempt_in_claude_code, is_exempt_in_claude_code,
};
use crate::error::Result;
use crate::{Setup, files};

const HEADER: &str = "\
    # Written by `byleave init`, and removed by `byleave init --undo`.\n\
    # `byleave exec` runs only a line that `byleave hook` has just allowed.\n";

/// One client's exemption, and the file in which it goes.
pub struct Exemption {
    file: ConfigFile,
    form: Form,
}

enum Form {
    /// A pattern for Claude Code's `sandbox.excludedCommands` and `permissions.allow`.
    ExcludedCommand(String),
    /// The text of a file that holds nothing else.
    OwnFile(String),
}

impl Exemption {
    /// The exemption of the client that has this hook file, unless it has it or needs none.
    pub fn missing(hook_file: &ConfigFile, folders: &Folders) -> Result<Option<Self>> {
        let may_ever_contain = cfg!(target_os = "linux") && !command::is_from_package_runner()?;
        if !may_ever_contain {
            return Ok(None);
        }

        let exemption = Self::of(hook_file, folders)?;
        Ok(exemption.filter(|exemption| !exemption.is_installed()))
    }

    /// Returns whether the client has it afterwards.
    pub fn offer(&self, setup: &Setup, editor: &Editor) -> Result<bool> {
        setup.say(format!(
            "\nA contained line runs as `byleave exec TICKET`, which {} must neither ask about \
             nor put in a sandbox of its own.",
            self.file.client.agent()
        ))?;

        self.warn_if_path_needs_quotes(setup)?;

        match &self.form {
            Form::OwnFile(text) => editor.offer_own_file(&self.file, text),
            Form::ExcludedCommand(pattern) => editor.offer(&self.file, |text| {
                let text = exempt_in_claude_code(text, pattern)?;
                let additions = Additions {
                    exemption: Some(pattern.clone()),
                    ..Additions::default()
                };

                Ok(Edited { text, additions })
            }),
        }
    }

    fn warn_if_path_needs_quotes(&self, setup: &Setup) -> Result<()> {
        let program = command::own_path()?;
        let refuses_quotes = matches!(self.file.client, Client::ClaudeCode | Client::Codex);

        if refuses_quotes && !shell::is_plain(&program.to_string_lossy()) {
            setup.warn(format!(
                "{} exempts no program whose path needs quotes, as {} does. Contained lines will \
                 fail while its own sandbox is on. Move byleave, and run this again.",
                self.file.client.agent(),
                program.display()
            ));
        }
        Ok(())
    }

    fn of(hook_file: &ConfigFile, folders: &Folders) -> Result<Option<Self>> {
        let program = command::own_path()?;
        let in_home = |name| ConfigFile::in_home(hook_file.client, name, folders);

        Ok(match hook_file.client {
            Client::ClaudeCode => {
                let prefix = exec_prefix(Adapter::ClaudeCode, &program);
                Some(Self {
                    file: hook_file.clone(),
                    form: Form::ExcludedCommand(format!("{prefix} *")),
                })
            }
            Client::Codex => Some(Self {
                file: in_home(".codex/rules/byleave.rules"),
                form: Form::OwnFile(codex_rule(&exec_words(Adapter::Codex, &program))),
            }),
            Client::Gemini => Some(Self {
                file: in_home(".gemini/policies/byleave.toml"),
                form: Form::OwnFile(gemini_policy(&exec_prefix(Adapter::Gemini, &program))),
            }),
            _ => None,
        })
    }

    fn is_installed(&self) -> bool {
        let Ok(Some(text)) = files::read(&self.file.path) else {
            return false;
        };

        match &self.form {
            Form::ExcludedCommand(pattern) => is_exempt_in_claude_code(&text, pattern),
            Form::OwnFile(own) => text == *own,
        }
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
