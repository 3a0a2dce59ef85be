//! Keeping a server on the data that it already has.
//!
//! Some servers save their data inside their own package. The sandbox does not let a server write
//! there, so the draft names the file and opens its folder.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toml_edit::{InlineTable, value};

use super::launch::folder_of;
use super::ready::DataFile;
use super::{Draft, ExpandedLaunch};

/// Points the server at its data file. Returns the folder that it must then be able to write.
pub(super) fn place(
    draft: &mut Draft,
    launch: &ExpandedLaunch,
    data_file: &DataFile,
) -> Option<PathBuf> {
    let variable = &data_file.variable;

    let mut in_package = PathBuf::from(&data_file.in_package);
    if let Some(chosen) = launch.env.get(variable).map(Path::new) {
        if chosen.is_absolute() {
            return folder_of(chosen);
        }
        in_package.set_file_name(chosen);
    }

    let Some(existing) = newest_copy(launch, &in_package) else {
        let new_file = launch.home.join(format!(".{}-store.jsonl", launch.name));
        set_variable(draft, variable, &new_file);
        draft.note(format!(
            "{variable} now names a file in its private home, since it may not write among its \
             code."
        ));
        return None;
    };

    set_variable(draft, variable, &existing);
    draft.note(format!(
        "Its data lies among its code, in {}: move it, and set {variable}.",
        existing.display()
    ));
    folder_of(&existing)
}

fn set_variable(draft: &mut Draft, name: &str, file: &Path) {
    let mut env = InlineTable::new();
    env.insert(name, file.to_string_lossy().as_ref().into());

    draft.table.insert("env", value(env));
}

/// The most recently changed copy of the file, among all installations of the server.
fn newest_copy(launch: &ExpandedLaunch, in_package: &Path) -> Option<PathBuf> {
    let mut copies = Vec::new();

    for modules in installations(launch) {
        let file = modules.join(in_package);
        if let Ok(modified) = file.metadata().and_then(|metadata| metadata.modified()) {
            copies.push((modified, file));
        }
    }

    let (_, newest) = copies.into_iter().max()?;
    Some(newest)
}

/// The `node_modules` folders that the server may have been running from.
fn installations(launch: &ExpandedLaunch) -> Vec<PathBuf> {
    let mut folders: Vec<_> = possible_programs(launch)
        .iter()
        .filter_map(|program| enclosing_node_modules(program))
        .collect();

    let uses_npx = launch.words().any(|word| word.ends_with("npx"));
    if uses_npx && let Ok(cache) = launch.home.join(".npm/_npx").read_dir() {
        for entry in cache.flatten() {
            folders.push(entry.path().join("node_modules"));
        }
    }

    folders
}

/// The command in each folder of `PATH`, and each word of the launch taken as a path.
fn possible_programs(launch: &ExpandedLaunch) -> Vec<PathBuf> {
    let search_path = match launch.env.get("PATH") {
        Some(own) => OsString::from(own),
        None => env::var_os("PATH").unwrap_or_default(),
    };

    let mut programs = Vec::new();
    if let Some(command) = launch.command {
        for folder in env::split_paths(&search_path) {
            programs.push(folder.join(command));
        }
    }
    for word in launch.words() {
        programs.push(launch.resolve(word));
    }

    programs
}

fn enclosing_node_modules(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    let modules = real
        .ancestors()
        .find(|folder| folder.ends_with("node_modules"))?;

    Some(modules.to_owned())
}
