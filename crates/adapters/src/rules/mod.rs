//! Reading a client's own rules, from every level of its settings.
//!
//! Nothing here fails. What cannot be read is noted in the result, and then makes shell lines ask.

pub(crate) mod claude;
mod claude_flags;
mod codex;
mod codex_turn;
mod gemini;
mod gemini_policy;
mod opencode;
mod opencode_config;
mod programs;
mod settings;
mod starlark;

use std::path::{Path, PathBuf};

use byleave_policy::ClientRules;

use crate::Client;
use crate::call::BuiltinCall;
use crate::event::Event;

/// The rules that byleave must hold this call to, as they stand now.
///
/// A client still applies its rules to a call that is not replaced, so only a shell line needs
/// them all.
pub(crate) fn for_call(event: &Event, call: &BuiltinCall) -> ClientRules {
    let mut rules = ClientRules::default();

    if call.shell_folder().is_none() {
        // Claude Code leaves denied files out of a search, so a search need not ask about them.
        let is_search = matches!(call.tool, "Grep" | "Glob");
        if event.client == Client::ClaudeCode && !is_search {
            claude::add_denials(event, &mut rules);
        }
        return rules;
    }

    if event.is_planning {
        rules.read_only_mode = Some("plan mode".to_owned());
    }
    programs::add_rules(event, &mut rules);
    match event.client {
        Client::ClaudeCode => claude::add_rules(event, &mut rules),
        Client::Codex => codex::add_rules(event, &mut rules),
        Client::Gemini => gemini::add_rules(event, call, &mut rules),
        Client::Opencode => opencode::add_rules(event, &mut rules),
    }

    rules
}

/// What the user's own settings of a client allow, as rules of the map. A rule that the map cannot
/// spell, or that allows a whole tool, is left out.
pub fn allowed_by_user(client: Client, home: &Path) -> Vec<String> {
    match client {
        Client::ClaudeCode => claude::allowed_by_user(home),
        Client::Codex => codex::allowed_by_user(home),
        Client::Gemini => gemini::allowed_by_user(home),
        Client::Opencode => opencode::allowed_by_user(home),
    }
}

/// The path in an environment variable, unless it is unset or empty.
fn path_in_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name)?;

    (!value.is_empty()).then(|| value.into())
}

/// The nearest folder at or above the project that has a `.git`.
fn repository_root(project: &Path) -> Option<&Path> {
    let mut folders = project.ancestors();

    folders.find(|folder| folder.join(".git").exists())
}

/// The folders from the root of the project's repository down to the project.
fn folders_down_to(project: &Path) -> Vec<&Path> {
    let root = repository_root(project).unwrap_or(project);

    let mut folders: Vec<&Path> = project.ancestors().collect();
    folders.retain(|folder| folder.starts_with(root));
    folders.reverse();
    folders
}

/// The rule of the map for commands that start with these words, unless they hold a wildcard.
fn rule_for_prefix(prefix: &str) -> Option<String> {
    let is_literal = !prefix.trim().is_empty() && !prefix.contains('*');

    is_literal.then(|| format!("Bash({} *)", prefix.trim()))
}
