//! The hooks and scripts that a command would run. An agent may have written any of them.

use std::path::{Path, PathBuf};

use super::is_any_of;
use crate::kinds::git::Config;
use crate::kinds::shell::catalog::leaving::{
    BUILD_FILES, GIT_HOOKS, LIFECYCLE_SCRIPTS, PACKAGE_RUNNERS,
};
use crate::kinds::shell::catalog::tools::INTERPRETERS;
use crate::kinds::shell::catalog::wrappers::SHELLS;
use crate::kinds::shell::{Command, Outline};
use crate::kinds::{Entry, Facts, lists, path};

/// Code that a command would run.
#[derive(PartialEq)]
pub struct Code {
    pub file: PathBuf,
    /// The script in that file, if it is a `package.json`.
    pub script: Option<String>,
}

/// The code that the command is known to start. That code may start more.
pub fn project_code(command: &Command, home: &Path, facts: &dyn Facts) -> Vec<Code> {
    if command.routine {
        return Vec::new();
    }

    let mut files = Vec::new();
    let mut code = Vec::new();

    let mut words = command.text.split(' ');
    let program = words.find(|word| !word.contains('='));
    if let Some(program) = program.filter(|program| program.contains('/')) {
        files.push(command.folder.join(program));
    }

    for outline in &command.outlines {
        files.extend(hooks(command, outline, home, facts));

        let build_files = listed_for(outline, BUILD_FILES);
        files.extend(build_files.iter().map(|name| command.folder.join(name)));

        if runs_its_operand(outline) {
            let operands = outline.operands().into_iter();
            let mut named = operands.map(|operand| command.folder.join(operand.text));
            files.extend(named.find(|file| !is_missing_or_folder(file, facts)));
        }
        if lists(PACKAGE_RUNNERS, outline.program()) {
            code.extend(package_scripts(&command.folder, outline, facts));
        }
    }

    for file in files {
        if matches!(facts.entry(&file), Ok(Some(_))) {
            let file = path::lexical(&file);
            code.push(Code { file, script: None });
        }
    }
    code
}

fn runs_its_operand(outline: &Outline) -> bool {
    let programs = [INTERPRETERS, SHELLS, "bun deno source ."];
    programs.iter().any(|list| lists(list, outline.program()))
}

fn is_missing_or_folder(path: &Path, facts: &dyn Facts) -> bool {
    !matches!(facts.entry(path), Ok(Some(Entry::File | Entry::Link)))
}

/// The words that a table gives for every usage that the command fits.
fn listed_for(outline: &Outline, table: &[(&str, &'static str)]) -> Vec<&'static str> {
    let fitting = table
        .iter()
        .filter(|(usage, _)| is_any_of(outline, &[usage]));

    let words = fitting.flat_map(|(_, words)| words.split_ascii_whitespace());
    words.collect()
}

/// Where Git would look for the hooks of this command.
fn hooks(command: &Command, outline: &Outline, home: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let names = listed_for(outline, GIT_HOOKS);
    if names.is_empty() {
        return Vec::new();
    }
    let Some(repository) = command.repository(facts) else {
        return Vec::new();
    };

    let config = Config::read(Some(&repository), home, facts).unwrap_or_default();
    let mut folders = config.paths("core.hookspath", &repository.top, home);
    if folders.is_empty() {
        folders.push(repository.common_folder(facts).join("hooks"));
    }

    let mut hooks = Vec::new();
    for folder in folders {
        // Husky keeps a stub for every hook in `_`, which runs the script beside that folder.
        let scripts = match folder.parent() {
            Some(husky) if folder.ends_with(".husky/_") => husky,
            _ => &folder,
        };
        hooks.extend(names.iter().map(|name| scripts.join(name)));
    }
    hooks
}

/// The scripts of the nearest `package.json` that the command names, or that come with it.
fn package_scripts(folder: &Path, outline: &Outline, facts: &dyn Facts) -> Vec<Code> {
    let mut candidates = folder.ancestors().map(|up| up.join("package.json"));
    let Some(file) = candidates.find(|file| !is_missing_or_folder(file, facts)) else {
        return Vec::new();
    };

    let text = facts.read_text(&file).unwrap_or_default();
    let Ok(package) =
        serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}'))
    else {
        return vec![Code { file, script: None }];
    };

    let implied = listed_for(outline, LIFECYCLE_SCRIPTS);
    let mut names: Vec<String> = implied.into_iter().map(String::from).collect();
    for operand in outline.operands() {
        names.extend(["pre", "", "post"].map(|prefix| format!("{prefix}{}", operand.text)));
    }

    names.retain(|name| package["scripts"].get(name).is_some());
    let in_file = |name| Code {
        file: file.clone(),
        script: Some(name),
    };
    names.into_iter().map(in_file).collect()
}
