//! Finding the folders that a server works in, from its command line and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::ExpandedLaunch;
use super::guess::words_of;
use super::launch::{Setting, settings_in};
use super::ready::Recipe;

/// The endings of files that a server probably changes, and keeps others beside.
const DATA_ENDINGS: [&str; 7] = ["db", "db3", "sqlite", "sqlite3", "duckdb", "jsonl", "log"];

/// A file is data, whatever its ending, if one of these words ends the name of its option or variable.
const DATA_WORDS: [&str; 8] = [
    "db", "database", "data", "store", "storage", "memory", "state", "log",
];

const PATH_WORDS: [&str; 5] = ["path", "dir", "directory", "folder", "root"];

/// Variables that say where programs and settings are, and not where the server works.
const SYSTEM_VARIABLES: [&str; 14] = [
    "PATH",
    "HOME",
    "PWD",
    "TMPDIR",
    "TEMP",
    "TMP",
    "NODE_PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "JAVA_HOME",
    "SSL_CERT_DIR",
    "NVM_DIR",
    "USERPROFILE",
    "PLAYWRIGHT_BROWSERS_PATH",
];

/// The folders that a known server is given, in the places that its ready map knows of.
/// `arguments` are its own, without those of its runner.
pub(super) fn named_for(
    recipe: &Recipe,
    launch: &ExpandedLaunch,
    arguments: &[String],
) -> Vec<PathBuf> {
    let mut paths = Vec::new();

    if recipe.paths.operands {
        let operands = arguments.iter().filter(|word| !word.starts_with('-'));
        paths.extend(operands.map(|word| launch.resolve(word)));
    }

    for Setting { name, value } in settings_in(arguments, launch.env) {
        let is_listed = |list: &[String]| list.iter().any(|listed| listed == name);

        if is_listed(&recipe.paths.beside) {
            paths.push(launch.place_of(&launch.resolve(value)));
        }
        if is_listed(&recipe.paths.options) {
            paths.push(launch.resolve(value));
        }
    }

    paths.retain(|path| fits_a_scope(path));
    paths
}

/// The folders that an unknown server's arguments name.
///
/// One that holds a package is left out unless the tools take paths, since it is probably just the
/// code that the server runs from.
pub(super) fn guess_working_folders(launch: &ExpandedLaunch, takes_paths: bool) -> Vec<PathBuf> {
    let mut folders = Vec::new();

    for setting in settings_in(launch.args, &BTreeMap::new()) {
        if let Some(folder) = folder_in(launch, &setting)
            && (takes_paths || !holds_package(&folder))
        {
            folders.push(folder);
        }
    }
    folders
}

/// Where an unknown server keeps its data: the folders that its variables name, and the places of
/// the data files that its launch names.
pub(super) fn guess_data_places(launch: &ExpandedLaunch) -> Vec<PathBuf> {
    let mut places = Vec::new();

    for setting in settings_in(&[], launch.env) {
        let name = setting.name;
        if !SYSTEM_VARIABLES.contains(&name) && !name.starts_with("XDG_") {
            places.extend(folder_in(launch, &setting).filter(|folder| !holds_package(folder)));
        }
    }

    for setting in launch.settings() {
        let file = launch.resolve(setting.value);
        let can_be_made = file.parent().is_some_and(Path::is_dir) && !file.is_dir();

        if can_be_made && names_data_file(&setting) {
            places.push(launch.place_of(&file));
        }
    }

    places.retain(|place| fits_a_scope(place));
    places
}

/// The existing folder that a setting names, if it is meant as one.
fn folder_in(launch: &ExpandedLaunch, setting: &Setting) -> Option<PathBuf> {
    let is_named_as_path = has_word(setting.name, &PATH_WORDS) && !setting.value.is_empty();
    if !is_spelled_as_path(setting.value) && !is_named_as_path {
        return None;
    }

    let folder = launch.resolve(setting.value);
    (folder.is_dir() && fits_a_scope(&folder)).then_some(folder)
}

/// `DB_PATH` and `--memory-file` name data, but `DB_CONFIG` and `DATA_DIR` do not.
fn names_data_file(setting: &Setting) -> bool {
    let words = words_of(setting.name);
    let mut backwards = words.iter().rev().map(String::as_str);
    let subject = backwards.find(|word| !matches!(*word, "path" | "file"));

    let is_named_as_data = subject.is_some_and(|word| DATA_WORDS.contains(&word));
    has_data_ending(Path::new(setting.value))
        || (is_named_as_data && is_spelled_as_path(setting.value))
}

fn is_spelled_as_path(value: &str) -> bool {
    value.starts_with(['.', '~']) || Path::new(value).has_root()
}

fn has_word(name: &str, list: &[&str]) -> bool {
    let words = words_of(name);
    words.iter().any(|word| list.contains(&word.as_str()))
}

fn has_data_ending(path: &Path) -> bool {
    let ending = path.extension().and_then(|ending| ending.to_str());
    ending.is_some_and(|ending| DATA_ENDINGS.contains(&ending))
}

fn holds_package(folder: &Path) -> bool {
    folder.join("package.json").is_file() || folder.join("pyproject.toml").is_file()
}

/// A scope can hold neither a pattern nor a reference.
fn fits_a_scope(path: &Path) -> bool {
    let text = path.to_string_lossy();
    !text.contains('*') && !text.contains("${")
}
