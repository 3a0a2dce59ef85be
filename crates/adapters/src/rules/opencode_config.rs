//! The entries of opencode's `permission`, merged over its files as opencode merges them.

use std::path::{Path, PathBuf};

use byleave_policy::{ClientRules, Origin, Verdict};
use serde_json::Value;

use super::settings::Settings;
use super::{folders_down_to, path_in_variable};
use crate::event::Event;

const SYSTEM_FOLDER: &str = "/etc/opencode";
const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// One pattern of one permission. The last entry that matches decides.
#[derive(Clone)]
pub struct Entry {
    /// A name such as `bash`, which may have a wildcard.
    pub permission: String,
    pub pattern: String,
    pub verdict: Verdict,
    pub origin: Origin,
}

/// The entries of all the files and variables, as they are now.
pub fn configured(event: &Event, rules: &mut ClientRules) -> Vec<Entry> {
    let mut paths = user_files(&event.home);
    paths.extend(path_in_variable("OPENCODE_CONFIG"));

    let project_folders = folders_down_to(&event.project);
    let mut folders: Vec<PathBuf> = project_folders.iter().map(PathBuf::from).collect();
    for folder in project_folders.iter().rev() {
        folders.push(folder.join(".opencode"));
    }
    folders.push(event.home.join(".opencode"));
    folders.extend(path_in_variable("OPENCODE_CONFIG_DIR"));
    for folder in folders {
        paths.extend(FILE_NAMES.map(|name| folder.join(name)));
    }

    let mut entries = merge_files(&paths, rules);
    merge_variable(
        "OPENCODE_CONFIG_CONTENT",
        "/permission",
        &mut entries,
        rules,
    );

    let managed = FILE_NAMES.map(|name| Path::new(SYSTEM_FOLDER).join(name));
    for entry in merge_files(&managed, rules) {
        merge(entry, &mut entries);
    }
    merge_variable("OPENCODE_PERMISSION", "", &mut entries, rules);

    entries
}

/// The entries of the user's own files.
pub fn of_user(home: &Path) -> Vec<Entry> {
    merge_files(&user_files(home), &mut ClientRules::default())
}

/// The entries of the `permission` at a JSON pointer, in the order in which they are written.
pub fn entries_at(settings: &Settings, pointer: &str, rules: &mut ClientRules) -> Vec<Entry> {
    let mut entries = Vec::new();

    for (permission, value) in members(settings.content.pointer(pointer)) {
        for (pattern, action) in members(Some(value)) {
            let verdict = match action.as_str() {
                Some("allow") => Verdict::Allow,
                Some("ask") => Verdict::Ask,
                Some("deny") => Verdict::Deny,
                _ => {
                    let pointer = format!("{pointer}/{permission}");
                    settings.note_misshapen(&pointer, "made of allow, ask and deny", rules);
                    continue;
                }
            };

            let key = if pattern == "*" { permission } else { pattern };
            entries.push(Entry {
                permission: permission.to_owned(),
                pattern: pattern.to_owned(),
                verdict,
                origin: settings.origin_of(key),
            });
        }
    }

    entries
}

/// A lone action is short for a table with the one key `*`.
fn members(value: Option<&Value>) -> Vec<(&str, &Value)> {
    match value {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Object(table)) => {
            let members = table.iter();
            members.map(|(key, value)| (key.as_str(), value)).collect()
        }
        Some(action) => vec![("*", action)],
    }
}

fn user_files(home: &Path) -> Vec<PathBuf> {
    let config = path_in_variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let folder = config.join("opencode");

    let mut paths = vec![folder.join("config.json")];
    paths.extend(FILE_NAMES.map(|name| folder.join(name)));
    paths
}

fn merge_files(paths: &[PathBuf], rules: &mut ClientRules) -> Vec<Entry> {
    let mut entries = Vec::new();

    for path in paths {
        if let Some(settings) = Settings::read_json(path, rules) {
            for entry in entries_at(&settings, "/permission", rules) {
                merge(entry, &mut entries);
            }
        }
    }

    entries
}

fn merge_variable(name: &str, pointer: &str, entries: &mut Vec<Entry>, rules: &mut ClientRules) {
    if let Ok(json) = std::env::var(name)
        && let Some(settings) = Settings::from_json(Path::new(name), &json, rules)
    {
        for entry in entries_at(&settings, pointer, rules) {
            merge(entry, entries);
        }
    }
}

/// A key that is already there keeps its place, and a new pattern follows those of its permission.
fn merge(entry: Entry, entries: &mut Vec<Entry>) {
    let has_permission = |earlier: &Entry| earlier.permission == entry.permission;
    let is_same = |earlier: &Entry| has_permission(earlier) && earlier.pattern == entry.pattern;

    if let Some(position) = entries.iter().position(is_same) {
        entries[position] = entry;
    } else if let Some(position) = entries.iter().rposition(has_permission) {
        entries.insert(position + 1, entry);
    } else {
        entries.push(entry);
    }
}
