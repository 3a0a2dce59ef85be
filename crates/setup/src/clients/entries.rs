//! Finding the servers in a client's file, in any of the layouts that clients use.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{ConfigError, ConfigFile, edit};

/// The keys under which the clients list their servers.
const SERVER_LISTS: [&[&str]; 6] = [
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp"],
    &["context_servers"],
    &["mcp_servers"],
];

/// The keys that may hold a remote server's address.
pub const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

/// One server in a client's file.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerEntry {
    /// The keys that lead to it from the top of the file. The last is its name.
    pub keys: Vec<String>,
    pub name: String,
    /// The project that it is for, unless it is for all.
    pub project: Option<PathBuf>,
    pub(super) value: Value,
}

/// How an entry writes its command, arguments and environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// As `command`, `args` and `env`.
    Usual,
    /// As `path`, `args` and `env` inside `command`. Older versions of Zed do this.
    Nested,
    /// As one list in `command`, and `environment`. opencode does this.
    OneList,
}

impl ConfigFile {
    /// The servers that this text of the file lists.
    pub fn entries(&self, text: &str) -> Result<Vec<ServerEntry>, ConfigError> {
        Ok(self.entries_of(&self.syntax().read(text)?))
    }

    /// The servers that this content of the file lists.
    pub(super) fn entries_of(&self, root: &Value) -> Vec<ServerEntry> {
        let mut entries = entries_in(root, &[], self.project.as_deref());

        // Claude Code keeps each project's private servers in the user's file.
        for (folder, settings) in members(&root["projects"]) {
            let project = Path::new(folder);
            entries.extend(entries_in(settings, &["projects", folder], Some(project)));
        }

        entries
    }
}

impl ServerEntry {
    /// Whether it already starts `byleave run` or `byleave connect`.
    pub fn is_routed(&self) -> bool {
        self.command_line()
            .windows(2)
            .any(|pair| names_byleave(&pair[0]) && matches!(pair[1].as_str(), "run" | "connect"))
    }

    /// Its address, variables and headers as they are written, each under its name.
    pub fn named_values(&self) -> Vec<(String, String)> {
        let urls = URL_KEYS.iter().filter_map(|key| as_text(&self.value[key]));
        let mut values: Vec<_> = urls.map(|url| (String::new(), url)).collect();

        let objects = ["headers", "http_headers", "oauth", "auth"].map(|key| &self.value[key]);
        for (name, value) in objects.into_iter().chain([self.env()]).flat_map(members) {
            values.extend(as_text(value).map(|text| (name.clone(), text)));
        }
        values
    }

    pub(super) fn is_switched_off(&self) -> bool {
        self.value["disabled"] == true || self.value["enabled"] == false
    }

    pub(super) fn layout(&self) -> Layout {
        let command = &self.value["command"];

        if command.is_object() {
            Layout::Nested
        } else if command.is_array() || self.value["type"] == "remote" {
            Layout::OneList
        } else {
            Layout::Usual
        }
    }

    /// The value that names the program. In one layout it holds the arguments too.
    pub(super) fn command(&self) -> &Value {
        lookup(&self.value, self.layout().command_keys())
    }

    /// The object of environment variables.
    pub(super) fn env(&self) -> &Value {
        lookup(&self.value, self.layout().env_keys())
    }

    /// The program and its arguments, as they are written.
    pub fn command_line(&self) -> Vec<String> {
        let args = lookup(&self.value, self.layout().args_keys());

        let mut words = Vec::new();
        for part in [self.command(), args] {
            let items = match part {
                Value::Array(items) => items.as_slice(),
                single => std::slice::from_ref(single),
            };
            words.extend(items.iter().filter_map(as_text));
        }

        words
    }
}

impl Layout {
    pub fn command_keys(self) -> &'static [&'static str] {
        match self {
            Self::Usual | Self::OneList => &["command"],
            Self::Nested => &["command", "path"],
        }
    }

    pub fn args_keys(self) -> &'static [&'static str] {
        match self {
            Self::Usual | Self::OneList => &["args"],
            Self::Nested => &["command", "args"],
        }
    }

    pub fn env_keys(self) -> &'static [&'static str] {
        match self {
            Self::Usual => &["env"],
            Self::Nested => &["command", "env"],
            Self::OneList => &["environment"],
        }
    }
}

/// The members of an object. Any other value has none.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A value as text. Numbers and booleans count, since people write a port without quotes.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The entries of every server list in `settings`, which lies at the keys `above` in the file.
fn entries_in(settings: &Value, above: &[&str], project: Option<&Path>) -> Vec<ServerEntry> {
    let mut entries = Vec::new();

    for list_keys in SERVER_LISTS {
        for (name, value) in members(lookup(settings, list_keys)) {
            if !is_server(value) {
                continue;
            }

            let keys = [above, list_keys, &[name.as_str()]].concat();
            entries.push(ServerEntry {
                keys: edit::owned(&keys),
                name: name.clone(),
                project: project.map(Path::to_owned),
                value: value.clone(),
            });
        }
    }

    entries
}

pub fn is_server(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();

    has("command") || has("args") || URL_KEYS.into_iter().any(has)
}

/// Whether the word is byleave's path, or its package with or without a version.
fn names_byleave(word: &str) -> bool {
    // A downloaded binary often has its version or platform in its name.
    if std::env::current_exe().is_ok_and(|program| program == Path::new(word)) {
        return true;
    }

    let Some(stem) = Path::new(word).file_stem() else {
        return false;
    };

    let stem = stem.to_string_lossy();
    stem == "byleave" || stem.starts_with("byleave@")
}

/// The value at these keys, which is null if there is none.
pub fn lookup<'a>(mut value: &'a Value, keys: &[&str]) -> &'a Value {
    for key in keys {
        value = &value[key];
    }
    value
}
