//! The settings, outside a server's own entry, with which a client switches that server off.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::edit::Syntax;
use super::entries::{items, lookup, members};
use super::{Client, ConfigFile, Folders, ServerEntry, Unroutable};

/// The folder in which an organisation keeps its settings for Claude Code.
pub const CLAUDE_CODE_MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};

/// The settings of one client, as they apply in one project.
pub struct Switches {
    client: Client,
    /// The content of each file, with its path.
    settings: Vec<(PathBuf, Value)>,
}

impl Switches {
    /// Reads the client's settings for this project. A file that cannot be read switches nothing.
    pub fn read(client: Client, project: &Path, folders: &Folders) -> Self {
        let mut settings = Vec::new();

        for path in settings_files(client, project, folders) {
            let mut content = read_settings(&path);

            // Claude Code keeps what the person chose for each project in the user's file.
            for (folder, of_project) in members(&content["projects"]) {
                if crate::files::is_same(Path::new(folder), project) {
                    settings.push((path.clone(), of_project.clone()));
                }
            }
            if let Some(object) = content.as_object_mut() {
                object.remove("projects");
            }
            settings.push((path, content));
        }

        Self { client, settings }
    }

    /// Fails if the client would not start this entry, or would not once it is routed.
    pub fn check(&self, file: &ConfigFile, entry: &ServerEntry) -> Result<(), Unroutable> {
        for (path, settings) in &self.settings {
            let allows_by_launch = items(&settings["allowedMcpServers"])
                .any(|allowed| allowed.get("serverName").is_none());
            if allows_by_launch {
                return Err(Unroutable::AllowedByLaunch(path.clone()));
            }

            if self.switches_off(settings, file, entry) {
                return Err(Unroutable::SwitchedOffIn(path.clone()));
            }
        }

        Ok(())
    }

    /// Whether the last of Claude Code's settings to name this plugin switches it off.
    pub fn has_plugin_off(&self, id: &str) -> bool {
        let mut latest_first = self.settings.iter().rev();
        let choice = latest_first.find_map(|(_, settings)| settings["enabledPlugins"].get(id));

        choice == Some(&Value::Bool(false))
    }

    fn switches_off(&self, settings: &Value, file: &ConfigFile, entry: &ServerEntry) -> bool {
        let name = entry.name.as_str();
        let lists = |keys: &[&str]| items(lookup(settings, keys)).any(|item| names(item, name));
        let omits = |keys: &[&str]| lookup(settings, keys).is_array() && !lists(keys);

        match self.client {
            Client::ClaudeCode => {
                let is_shared = file.path.ends_with(".mcp.json");

                (is_shared && lists(&["disabledMcpjsonServers"]))
                    || lists(&["disabledMcpServers"])
                    || lists(&["deniedMcpServers"])
                    || omits(&["allowedMcpServers"])
                    || denies_launch(settings, entry)
            }
            Client::Gemini => {
                // Gemini CLI takes an empty list of allowed servers for no list.
                let limits = |keys: &[&str]| omits(keys) && lookup(settings, keys)[0].is_string();

                lists(&["mcp", "excluded"])
                    || lists(&["excludeMCPServers"])
                    || limits(&["mcp", "allowed"])
                    || limits(&["allowMCPServers"])
                    || settings[name.trim().to_lowercase()]["enabled"] == false
            }
            Client::Copilot => lists(&["disabledMcpServers"]),
            // A project's file can switch off a server of the user's, with nothing but this key.
            Client::Codex | Client::Opencode | Client::Zed => {
                let keys: Vec<_> = entry.keys.iter().map(String::as_str).collect();
                entry.project.is_none() && lookup(settings, &keys)["enabled"] == false
            }
            _ => false,
        }
    }
}

/// The content of a file of settings, which is null if it cannot be read.
pub fn read_settings(path: &Path) -> Value {
    let Ok(Some(text)) = crate::files::read(path) else {
        return Value::Null;
    };

    let is_toml = path.extension().is_some_and(|ending| ending == "toml");
    let syntax = if is_toml { Syntax::Toml } else { Syntax::Json };
    syntax.read(&text).unwrap_or_default()
}

/// Lowest level first.
fn settings_files(client: Client, project: &Path, folders: &Folders) -> Vec<PathBuf> {
    let (in_home, in_project): (&[&str], &[&str]) = match client {
        Client::ClaudeCode => (
            &[".claude.json", ".claude/settings.json"],
            &[".claude/settings.json", ".claude/settings.local.json"],
        ),
        Client::Gemini => (
            &[
                ".gemini/settings.json",
                ".gemini/mcp-server-enablement.json",
            ],
            &[".gemini/settings.json"],
        ),
        Client::Copilot => (&[".copilot/config.json", ".copilot/settings.json"], &[]),
        Client::Codex => (&[], &[".codex/config.toml"]),
        Client::Opencode => (
            &[],
            &["opencode.json", "opencode.jsonc", ".opencode/opencode.json"],
        ),
        Client::Zed => (&[], &[".zed/settings.json"]),
        _ => (&[], &[]),
    };

    let mut paths: Vec<_> = in_home.iter().map(|name| folders.in_home(name)).collect();
    paths.extend(in_project.iter().map(|name| project.join(name)));
    if client == Client::ClaudeCode {
        paths.push(Path::new(CLAUDE_CODE_MANAGED).join("managed-settings.json"));
    }
    paths
}

/// An item of a list of servers is a name, or an object with one.
fn names(item: &Value, name: &str) -> bool {
    item == name || item["serverName"] == name
}

/// Routing would hide the command or address from Claude Code's rule, and so switch the server on.
fn denies_launch(settings: &Value, entry: &ServerEntry) -> bool {
    let command_line = Value::from(entry.command_line());
    let url = entry.value["url"].as_str();

    items(&settings["deniedMcpServers"]).any(|denied| {
        let url_pattern = denied["serverUrl"].as_str();
        let denies_url = url_pattern.zip(url).is_some_and(fits);

        denies_url || denied["serverCommand"] == command_line
    })
}

/// Whether the text fits a pattern in which `*` is any text.
pub fn fits((pattern, text): (&str, &str)) -> bool {
    let expression = regex::escape(pattern).replace(r"\*", ".*");

    regex::Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(text))
}
