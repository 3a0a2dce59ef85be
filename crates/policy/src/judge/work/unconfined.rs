//! Whether `unconfined` takes a line out of the sandbox. What runs there must not be what an agent
//! wrote.

use std::path::{Path, PathBuf};

use super::Sandbox;
use crate::judge::analysis::CallAnalysis;
use crate::kinds::{Entry, path, shell};
use crate::rules::CommandPattern;

/// Whether a pattern matches every command, and each is the user's own program.
pub(super) fn matches(sandbox: &Sandbox, line: &str, analysis: &CallAnalysis) -> bool {
    let texts = &sandbox.call.tool.server_config.unconfined;
    if texts.is_empty() || analysis.has_doubts {
        return false;
    }
    let Some(mut commands) = shell::plain_commands(line) else {
        return false;
    };

    commands.retain(|words| !enters_project(sandbox, words));
    let patterns: Vec<_> = texts
        .iter()
        .map(|text| CommandPattern::parse(text))
        .collect();
    let is_matched = |words: &Vec<String>| {
        let command = words.join(" ");
        patterns.iter().any(|pattern| pattern.matches(&command))
    };
    if commands.is_empty() || !commands.iter().all(is_matched) {
        return false;
    }

    let Some(folders) = trusted_search_path(sandbox) else {
        return false;
    };
    let mut programs = commands.iter().filter_map(|words| words.first());
    runs_in_project(sandbox, analysis) && programs.all(|name| is_trusted(sandbox, name, &folders))
}

/// Whether the command is a `cd` to the project's own folder.
fn enters_project(sandbox: &Sandbox, words: &[String]) -> bool {
    let start = &sandbox.call.layer.map.dirs.cwd;

    matches!(words, [program, folder] if program == "cd" && Path::new(folder) == start)
}

/// In any other folder an agent can lay out a bare repository, whose settings Git obeys. Programs
/// such as `gh` run Git.
fn runs_in_project(sandbox: &Sandbox, analysis: &CallAnalysis) -> bool {
    let start = &sandbox.call.layer.map.dirs.cwd;

    let mut commands = analysis.commands.iter();
    commands.all(|command| command.value.folder == *start)
}

/// The client's `PATH`, unless an agent can write to one of its folders. A program looks there for
/// those that it starts, so every folder counts, wherever the program itself is found.
fn trusted_search_path(sandbox: &Sandbox) -> Option<Vec<PathBuf>> {
    let folders = sandbox.call.facts.machine().search_path()?;

    let is_trusted = |folder: &PathBuf| folder.is_absolute() && is_out_of_reach(sandbox, folder);
    folders.iter().all(is_trusted).then_some(folders)
}

/// A program in a trusted folder may still be a link into the project, as `npm link` makes.
fn is_trusted(sandbox: &Sandbox, name: &str, search_path: &[PathBuf]) -> bool {
    if name.contains('/') {
        return name.starts_with('/') && is_out_of_reach(sandbox, Path::new(name));
    }

    let exists = |file: &PathBuf| {
        let entry = sandbox.call.facts.entry(file);
        matches!(entry, Ok(Some(Entry::File | Entry::Link)))
    };
    let candidates = search_path.iter().map(|folder| folder.join(name));
    candidates
        .filter(exists)
        .all(|file| is_out_of_reach(sandbox, &file))
}

/// Whether no contained command can change what is at the path, or any link on the way there.
fn is_out_of_reach(sandbox: &Sandbox, path: &Path) -> bool {
    let Ok(readings) = path::exact(path, sandbox.call.facts) else {
        return false;
    };

    let mut names = readings.names();
    !names.any(|name| sandbox.is_writable(name))
}
