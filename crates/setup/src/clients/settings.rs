//! What byleave adds to a client's own settings: allow rules for routed servers, and the hook for
//! built-in tools.

use std::path::Path;

use serde_json::{Value, json};

use super::edit::ListPath;
use super::entries::items;
use super::{Client, ConfigError, ConfigFile, Folders, ServerEntry};

const CLAUDE_CODE_SETTINGS: &str = ".claude/settings.json";
const CLAUDE_CODE_LOCAL_SETTINGS: &str = ".claude/settings.local.json";

const ALLOW_RULES: ListPath = ListPath {
    parent: "permissions",
    key: "allow",
};

const EXCLUDED_COMMANDS: ListPath = ListPath {
    parent: "sandbox",
    key: "excludedCommands",
};

/// Each client that `byleave hook` understands, with the user's file that holds its hooks.
const HOOK_FILES: [(Client, &str); 4] = [
    (Client::ClaudeCode, CLAUDE_CODE_SETTINGS),
    (Client::Codex, ".codex/hooks.json"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Opencode, ".config/opencode/plugins/byleave.js"),
];

impl ServerEntry {
    /// The rule by which Claude Code allows all of this server's tools.
    pub fn claude_code_rule(&self) -> String {
        let is_replaced = |character: char| !character.is_ascii_alphanumeric() && character != '-';

        format!("mcp__{}", self.name.replace(is_replaced, "_"))
    }
}

/// Adds allow rules to one of Claude Code's settings files. Returns the new text, and the rules
/// that were not there yet.
pub fn allow_in_claude_code(
    text: &str,
    rules: &[String],
) -> Result<(String, Vec<String>), ConfigError> {
    let present = ALLOW_RULES.read(text)?;

    let mut added = rules.to_vec();
    added.retain(|rule| !present.iter().any(|other| other == rule));

    let text = ALLOW_RULES.append(text, &to_values(&added))?;
    Ok((text, added))
}

/// Takes allow rules out of one of Claude Code's settings files.
pub fn remove_allowed(text: &str, rules: &[String]) -> Result<String, ConfigError> {
    ALLOW_RULES.remove(text, &to_values(rules))
}

/// Whether one of Claude Code's settings files has all of the exemption for this pattern.
pub fn is_exempt_in_claude_code(text: &str, pattern: &str) -> bool {
    exempt_in_claude_code(text, pattern).is_ok_and(|exempting| exempting == text)
}

/// Exempts the commands that match a pattern from Claude Code's sandbox and prompts.
pub fn exempt_in_claude_code(text: &str, pattern: &str) -> Result<String, ConfigError> {
    let mut text = text.to_owned();

    for (list, entry) in exemption_entries(pattern) {
        if !list.read(&text)?.contains(&entry) {
            text = list.append(&text, &[entry])?;
        }
    }
    Ok(text)
}

/// Takes that exemption out again.
pub fn remove_exemption(text: &str, pattern: &str) -> Result<String, ConfigError> {
    let mut text = text.to_owned();

    for (list, entry) in exemption_entries(pattern) {
        text = list.remove(&text, &[entry])?;
    }
    Ok(text)
}

/// In plan mode a hook's `allow` does not spare the prompt, and an allow rule does.
fn exemption_entries(pattern: &str) -> [(ListPath, Value); 2] {
    [
        (EXCLUDED_COMMANDS, pattern.into()),
        (ALLOW_RULES, format!("Bash({pattern})").into()),
    ]
}

impl ConfigFile {
    /// One of the user's files, which is usually at `name` in the home folder.
    pub fn in_home(client: Client, name: &str, folders: &Folders) -> Self {
        Self {
            client,
            path: folders.in_home(name),
            project: None,
        }
    }

    /// Claude Code's settings for one project on this machine, or else for all projects.
    pub fn claude_code_settings(project: Option<&Path>, folders: &Folders) -> Self {
        let path = match project {
            Some(project) => project.join(CLAUDE_CODE_LOCAL_SETTINGS),
            None => folders.in_home(CLAUDE_CODE_SETTINGS),
        };

        Self {
            client: Client::ClaudeCode,
            path,
            project: project.map(Path::to_owned),
        }
    }

    /// The file in which each client keeps the user's hooks, whether or not it is installed.
    pub fn for_hooks(folders: &Folders) -> impl Iterator<Item = Self> {
        let files = HOOK_FILES.into_iter();
        files.map(|(client, name)| Self::in_home(client, name, folders))
    }

    /// Whether any hook in the file runs `byleave hook`, however it came there.
    pub fn has_hook(&self, text: &str) -> Result<bool, ConfigError> {
        Ok(self.has_hook_in(&self.syntax().read(text)?))
    }

    pub(super) fn has_hook_in(&self, settings: &Value) -> bool {
        let ListPath { parent, key } = self.hook_groups();
        let groups = items(&settings[parent][key]);

        groups.flat_map(hook_lines).any(runs_byleave_hook)
    }

    /// The file's text with a hook that runs this shell line before each tool.
    pub fn add_hook(&self, text: &str, line: &str) -> Result<String, ConfigError> {
        if switches_hooks_off(&self.syntax().read(text)?) {
            return Err(ConfigError::HooksDisabled);
        }

        // Without `onFailure`, a client runs the call when the hook cannot start or times out.
        // Gemini CLI has no such key.
        let mut hook = json!({ "type": "command", "command": line });
        if self.client != Client::Gemini {
            hook["onFailure"] = "block".into();
        }

        let group = json!({ "matcher": ".*", "hooks": [hook] });
        self.hook_groups().append(text, &[group])
    }

    /// The file's text without the hook that runs this line. A group to which the user has added a
    /// hook of their own stays.
    pub fn remove_hook(&self, text: &str, line: &str) -> Result<String, ConfigError> {
        let mut ours = self.hook_groups().read(text)?;
        ours.retain(|group| hook_lines(group).eq([line]));

        self.hook_groups().remove(text, &ours)
    }

    /// The list of hook groups that run before a tool.
    fn hook_groups(&self) -> ListPath {
        let event = match self.client {
            Client::Gemini => "BeforeTool",
            _ => "PreToolUse",
        };

        ListPath {
            parent: "hooks",
            key: event,
        }
    }
}

/// The shell line of each hook in a group. It is empty for a hook of another type.
fn hook_lines(group: &Value) -> impl Iterator<Item = &str> {
    items(&group["hooks"]).map(|hook| hook["command"].as_str().unwrap_or(""))
}

pub(super) fn switches_hooks_off(settings: &Value) -> bool {
    settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false
}

pub(super) fn runs_byleave_hook(line: &str) -> bool {
    line.contains("byleave") && line.split_whitespace().any(|word| word == "hook")
}

fn to_values(rules: &[String]) -> Vec<Value> {
    rules.iter().cloned().map(Value::String).collect()
}
