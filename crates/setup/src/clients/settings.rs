//! What byleave adds to a client's own settings: allow rules for routed servers, and the hook for built-in tools.

use std::path::Path;

use serde_json::{Value, json};

use super::{Client, ConfigError, ConfigFile, Folders, ServerEntry, edit};

const ALLOW: [&str; 2] = ["permissions", "allow"];
const CLAUDE_CODE_SETTINGS: &str = ".claude/settings.json";

/// Each client that `byleave hook` understands, with the user's file that holds its hooks.
const HOOKS: [(Client, &str); 3] = [
    (Client::ClaudeCode, CLAUDE_CODE_SETTINGS),
    (Client::Codex, ".codex/hooks.json"),
    (Client::Gemini, ".gemini/settings.json"),
];

impl ServerEntry {
    /// The rule by which Claude Code allows all of this server's tools.
    pub fn claude_code_rule(&self) -> String {
        format!(
            "mcp__{}",
            self.name
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
        )
    }
}

/// Adds allow rules to one of Claude Code's settings files, and says which were not there yet.
pub fn allow_in_claude_code(
    text: &str,
    rules: &[String],
) -> Result<(String, Vec<String>), ConfigError> {
    let present = edit::list(text, ALLOW)?;
    let added: Vec<String> = rules
        .iter()
        .filter(|rule| !present.iter().any(|it| it == *rule))
        .cloned()
        .collect();
    Ok((edit::change_list(text, ALLOW, &values(&added), &[])?, added))
}

pub fn remove_allowed(text: &str, rules: &[String]) -> Result<String, ConfigError> {
    edit::change_list(text, ALLOW, &[], &values(rules))
}

impl ConfigFile {
    /// Claude Code's settings for one project on this machine, or else for all.
    pub fn claude_code_settings(project: Option<&Path>, folders: &Folders) -> Self {
        let path = project.map_or(folders.in_home(CLAUDE_CODE_SETTINGS), |it| {
            it.join(".claude/settings.local.json")
        });
        Self {
            client: Client::ClaudeCode,
            path,
            project: project.map(Path::to_owned),
        }
    }

    /// Where each client keeps the user's hooks, whether or not it is installed.
    pub fn for_hooks(folders: &Folders) -> impl Iterator<Item = Self> {
        HOOKS.into_iter().map(|(client, name)| Self {
            client,
            path: folders.in_home(name),
            project: None,
        })
    }

    /// Whether any hook in the file runs `byleave hook`, however it came there.
    pub fn has_hook(&self, text: &str) -> Result<bool, ConfigError> {
        let is_byleaves = |line: &str| {
            line.contains("byleave") && line.split_whitespace().any(|word| word == "hook")
        };
        Ok(edit::list(text, self.hook_list())?
            .iter()
            .flat_map(commands)
            .any(is_byleaves))
    }

    /// Has the client run a shell line before each of its tools.
    pub fn add_hook(&self, text: &str, line: &str) -> Result<String, ConfigError> {
        let settings = self.syntax().read(text)?;
        if settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false {
            return Err(ConfigError(
                "it switches every hook off. Switch them on, and run this again".into(),
            ));
        }
        let mut handler = json!({ "type": "command", "command": line });
        // Otherwise these two run the call when the hook cannot be started or times out.
        if self.client != Client::Gemini {
            handler["onFailure"] = "block".into();
        }
        edit::change_list(
            text,
            self.hook_list(),
            &[json!({ "matcher": ".*", "hooks": [handler] })],
            &[],
        )
    }

    /// A group to which the user has added a hook of their own stays.
    pub fn remove_hook(&self, text: &str, line: &str) -> Result<String, ConfigError> {
        let mut groups = edit::list(text, self.hook_list())?;
        groups.retain(|group| commands(group).eq([line]));
        edit::change_list(text, self.hook_list(), &[], &groups)
    }

    fn hook_list(&self) -> [&'static str; 2] {
        [
            "hooks",
            if self.client == Client::Gemini {
                "BeforeTool"
            } else {
                "PreToolUse"
            },
        ]
    }
}

fn commands(group: &Value) -> impl Iterator<Item = &str> {
    group["hooks"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|handler| handler["command"].as_str().unwrap_or_default())
}

fn values(rules: &[String]) -> Vec<Value> {
    rules.iter().map(|rule| rule.as_str().into()).collect()
}
