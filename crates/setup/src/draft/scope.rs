//! Drafting a server's scope and sandbox from its command line and variables.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml_edit::{Array, value};

use super::launch::folder_of;
use super::ready::Recipe;
use super::{Draft, ExpandedLaunch, addresses, data_file};

/// These hand the work to a daemon, a desktop or another machine. They do so through sockets and
/// keys that the sandbox withholds.
const UNCONFINABLE: [&str; 8] = [
    "--extension",
    "docker",
    "flatpak",
    "kubectl",
    "mcp-remote",
    "nerdctl",
    "podman",
    "ssh",
];

/// The kinds of argument that a server's rows use, such as `path` and `sql`.
pub(super) type Kinds<'a> = BTreeSet<&'a str>;

/// Gives the draft a limit for each kind of argument, and what its sandbox needs.
pub(super) fn fill(draft: &mut Draft, launch: &ExpandedLaunch, recipe: &Recipe, kinds: &Kinds) {
    let mut paths = working_folders(draft, launch, recipe, kinds);

    if recipe.paths.first_is_base
        && let Some(base) = paths.first()
    {
        let base = launch.abbreviate(base);
        draft.table.insert("relative_to", value(base));
    }

    if launch.command.is_some() {
        let database_folders = addresses::add_to(draft, launch, kinds);
        paths.extend(database_folders);

        if let Some(data_folder) = draft_sandbox(draft, launch, recipe) {
            paths.push(data_folder);
        }
    }

    set_paths(draft, launch, &paths);
    set_other_limits(draft, kinds);
}

/// The folders that the server's tools work in.
fn working_folders(
    draft: &mut Draft,
    launch: &ExpandedLaunch,
    recipe: &Recipe,
    kinds: &Kinds,
) -> Vec<PathBuf> {
    let mut paths = paths_named_by_recipe(launch, recipe);
    if paths.is_empty() {
        for (key, words) in &recipe.without_paths {
            draft.table.insert(key, value(Array::from_iter(words)));
        }
    }

    if !draft.is_from_ready_map {
        paths.extend(guess_data_folders(launch, kinds));
    }

    let takes_paths = kinds.contains("path") || kinds.contains("tree") || kinds.contains("shell");
    let needs_a_folder = takes_paths || recipe.paths.project_if_none;
    if recipe.paths.project || (paths.is_empty() && needs_a_folder) {
        paths.insert(0, launch.folder.to_owned());
    }

    paths
}

/// The paths that the server's own arguments name, in the places that its ready map knows of.
fn paths_named_by_recipe(launch: &ExpandedLaunch, recipe: &Recipe) -> Vec<PathBuf> {
    let Some(position) = recipe.package_position(launch) else {
        return Vec::new();
    };
    let words: Vec<_> = launch.words().skip(position + 1).collect();

    let mut paths = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        if let Some((option, argument)) = option_at(&words, index) {
            let path = launch.resolve(argument);

            if is_listed(option, &recipe.paths.beside)
                && let Some(folder) = folder_of(&path)
            {
                paths.push(folder);
            }
            if is_listed(option, &recipe.paths.options) {
                paths.push(path);
            }
        }

        let is_operand = !word.starts_with('-') && !is_listed(word, &recipe.packages);
        if recipe.paths.operands && is_operand {
            paths.push(launch.resolve(word));
        }
    }

    // A scope can hold neither a pattern nor a reference.
    paths.retain(|path| {
        let path = path.to_string_lossy();
        !path.contains('*') && !path.contains("${")
    });
    paths
}

/// The word at this index as an option with its value, which follows an `=` or is the next word.
fn option_at<'a>(words: &[&'a str], index: usize) -> Option<(&'a str, &'a str)> {
    let word = words.get(index)?;

    match word.split_once('=') {
        Some(option_and_value) => Some(option_and_value),
        None => Some((word, words.get(index + 1)?)),
    }
}

fn is_listed(word: &str, list: &[String]) -> bool {
    list.iter().any(|listed| listed == word)
}

/// The folders that an unknown server is given. One that holds a package is left out unless the
/// tools take paths, since it is probably just the code that the server runs from.
fn guess_data_folders(launch: &ExpandedLaunch, kinds: &Kinds) -> Vec<PathBuf> {
    let mut folders = Vec::new();

    for word in launch.argument_values() {
        let is_spelled_as_path = word.starts_with(['.', '~']) || Path::new(word).has_root();
        let path = launch.resolve(word);
        if !is_spelled_as_path || !path.is_dir() {
            continue;
        }

        let is_package =
            path.join("package.json").is_file() || path.join("pyproject.toml").is_file();
        if kinds.contains("path") || !is_package {
            folders.push(path);
        }
    }

    folders
}

/// Decides whether the server can run in the sandbox. Returns the folder of its own data, if it
/// must be able to write one.
fn draft_sandbox(draft: &mut Draft, launch: &ExpandedLaunch, recipe: &Recipe) -> Option<PathBuf> {
    if let Some(name) = unconfinable_word(launch) {
        draft.table.insert("sandbox", value(false));
        draft.note(format!(
            "`{name}` cannot work inside the sandbox, so only its calls' arguments are checked."
        ));
        return None;
    }

    if let Some(data_file) = &recipe.data_file {
        return data_file::place(draft, launch, data_file);
    }

    if !draft.is_from_ready_map {
        draft.note(
            "The sandbox lets it reach only the hosts in `reach`: add any service that it calls.",
        );
    }
    None
}

/// The program, package or flag that keeps the server out of the sandbox, if there is one.
fn unconfinable_word<'a>(launch: &ExpandedLaunch<'a>) -> Option<&'a str> {
    let mut names = Vec::new();

    let stem = Path::new(launch.command?).file_stem();
    if let Some(program) = stem.and_then(|stem| stem.to_str()) {
        names.push(program);
    }
    for word in launch.args {
        names.push(match word.split_once('@') {
            Some((package, _version)) => package,
            None => word,
        });
    }

    names.into_iter().find(|name| UNCONFINABLE.contains(name))
}

fn set_paths(draft: &mut Draft, launch: &ExpandedLaunch, paths: &[PathBuf]) {
    if paths.is_empty() {
        return;
    }

    let mut seen = BTreeSet::new();
    let mut list = Array::new();
    for path in paths {
        if seen.insert(path) {
            list.push(launch.abbreviate(path));
        }
    }
    draft.set_scope("paths", list);

    if paths.iter().any(|path| launch.home.starts_with(path)) {
        draft.note("Its scope holds your whole home folder: narrow `scope.paths` if you can.");
    }
}

fn set_other_limits(draft: &mut Draft, kinds: &Kinds) {
    if kinds.contains("sql") {
        draft.set_scope("sql", "write");
    }

    // Nothing says which hosts or people are meant, so the lists are empty and a person decides
    // each time.
    for (kind, key) in [("url", "hosts"), ("recipient", "recipients")] {
        if !kinds.contains(kind) {
            continue;
        }

        let was_unset = draft.set_scope(key, Array::new());
        if was_unset && !draft.is_from_ready_map {
            draft.set_scope("outside", "ask");
        }
    }
}
