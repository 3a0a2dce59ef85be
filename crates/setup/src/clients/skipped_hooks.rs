//! Clients that have `byleave hook` in their settings, and do not run it.

use byleave_wire::{Digest, Json};
use serde_json::{Value, json};

use super::entries::{items, members};
use super::settings::{runs_byleave_hook, switches_hooks_off};
use super::switches::read_settings;
use super::{Client, ConfigFile, Folders};

/// The timeout, in seconds, that Codex gives a hook which names none.
const CODEX_TIMEOUT: u64 = 600;

/// A client whose built-in tools are not governed, although it has the hook.
pub struct SkippedHook {
    pub file: ConfigFile,
    /// It completes "the client skips `byleave hook`, because …".
    pub why: &'static str,
    pub remedy: &'static str,
}

/// Looks at the user's settings of each client.
pub fn skipped_hooks(folders: &Folders) -> Vec<SkippedHook> {
    let mut skipped = Vec::new();

    for file in ConfigFile::for_hooks(folders) {
        let settings = read_settings(&file.path);

        let obstacle = match file.client {
            Client::Codex => obstacle_in_codex(&file, &settings, folders),
            _ if file.has_hook_in(&settings) && switches_hooks_off(&settings) => Some(ALL_OFF),
            _ => None,
        };
        if let Some((why, remedy)) = obstacle {
            skipped.push(SkippedHook { file, why, remedy });
        }
    }

    skipped
}

/// The reason and the remedy.
type Obstacle = (&'static str, &'static str);

const ALL_OFF: Obstacle = (
    "its settings switch every hook off",
    "switch hooks on there",
);
const SWITCHED_OFF: Obstacle = (
    "the hook is switched off there",
    "switch it on with /hooks in Codex",
);
const NOT_TRUSTED: Obstacle = (
    "you have not trusted the hook there",
    "trust it with /hooks in Codex",
);
const CHANGED: Obstacle = (
    "the hook has changed since you trusted it there",
    "trust it again with /hooks in Codex",
);

/// Returns `None` if Codex has no such hook, or runs one.
fn obstacle_in_codex(file: &ConfigFile, hooks: &Value, folders: &Folders) -> Option<Obstacle> {
    let config = read_settings(&folders.in_home(".codex/config.toml"));
    let features = &config["features"];
    let has_hooks_off = features["hooks"] == false || features["codex_hooks"] == false;

    let mut obstacle = None;
    for (group_index, group) in items(&hooks["hooks"]["PreToolUse"]).enumerate() {
        for (index, hook) in items(&group["hooks"]).enumerate() {
            if !hook["command"].as_str().is_some_and(runs_byleave_hook) {
                continue;
            }

            let position = format!(":pre_tool_use:{group_index}:{index}");
            let state = state_of(&config, file, &position);

            obstacle = Some(match state["trusted_hash"].as_str() {
                _ if has_hooks_off => ALL_OFF,
                _ if state["enabled"] == false => SWITCHED_OFF,
                None => NOT_TRUSTED,
                Some(trusted) if trusted != codex_hash(group, hook) => CHANGED,
                Some(_) => return None,
            });
        }
    }

    obstacle
}

/// What Codex remembers of a hook. Its key is the file's path, with the hook's position after it.
fn state_of<'a>(config: &'a Value, file: &ConfigFile, position: &str) -> &'a Value {
    let is_its_key = |key: &str| {
        let path = key.strip_suffix(position);
        path.is_some_and(|path| crate::files::is_same(path.as_ref(), &file.path))
    };

    let mut states = members(&config["hooks"]["state"]);
    let state = states.find(|(key, _)| is_its_key(key));
    state.map_or(&Value::Null, |(_, state)| state)
}

/// Codex trusts a digest of the hook with its defaults filled in, as JSON with sorted keys.
fn codex_hash(group: &Value, hook: &Value) -> String {
    let mut filled = json!({ "async": false, "timeout": CODEX_TIMEOUT });
    for (key, value) in members(hook).filter(|(_, value)| !value.is_null()) {
        filled[key] = value.clone();
    }

    let mut identity = json!({ "event_name": "pre_tool_use", "hooks": [filled] });
    if group["matcher"].is_string() {
        identity["matcher"] = group["matcher"].clone();
    }

    let sorted = Json::of(&identity).canonical();
    format!("sha256:{}", Digest::of(sorted.text()))
}
