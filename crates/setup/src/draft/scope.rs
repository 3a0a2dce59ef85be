//! Drafting a server's scope, and what its sandbox lets it use.

use std::path::PathBuf;

use byleave_policy::PROJECT;
use toml_edit::{Array, value};

use super::ready::{Invocation, Recipe, Target};
use super::rows::Kinds;
use super::{Draft, ExpandedLaunch, addresses, data_file, folders, sandbox};

/// What is known of a server when its scope is drafted.
pub(super) struct Subject<'a> {
    pub launch: &'a ExpandedLaunch<'a>,
    pub invocation: Option<&'a Invocation>,
    pub recipe: &'a Recipe,
    pub kinds: Kinds<'a>,
}

/// Gives the draft a limit for each kind of argument, and what its sandbox needs.
pub(super) fn fill(draft: &mut Draft, subject: &Subject) {
    let Subject { launch, recipe, .. } = subject;

    let named = named_folders(draft, subject);
    let mut entries = Vec::new();
    let needs_a_folder = subject.takes_paths() || recipe.paths.project_if_none;
    if recipe.paths.project || (named.is_empty() && needs_a_folder) {
        entries.push(launch.project_entry());
    }

    let mut paths = named;
    if launch.command.is_some() {
        paths.extend(addresses::add_to(draft, launch, recipe, &subject.kinds));
    }

    let is_confined = confine(draft, subject);
    if is_confined && !draft.is_from_ready_map {
        paths.extend(folders::guess_data_places(launch));
    }
    if is_confined && let Some(data_file) = &recipe.data_file {
        paths.extend(data_file::place(draft, launch, data_file));
    }

    for path in &paths {
        let entry = launch.abbreviate(path);
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    if paths.iter().any(|path| launch.home.starts_with(path)) {
        draft.note("Its scope holds your whole home folder: narrow `scope.paths` if you can.");
    }

    if is_confined {
        set_reads(draft, launch, &entries);
    }
    set_paths(draft, subject, &entries);
    set_other_limits(draft, subject);
}

impl Subject<'_> {
    fn takes_paths(&self) -> bool {
        let kinds = ["path", "tree", "shell"];
        kinds.iter().any(|kind| self.kinds.contains(kind))
    }

    fn runs_in_a_container(&self) -> bool {
        let target = self.invocation.map(|invocation| &invocation.target);
        matches!(target, Some(Target::Image(_)))
    }
}

/// The folders that the launch names for the server to work in.
fn named_folders(draft: &mut Draft, subject: &Subject) -> Vec<PathBuf> {
    let Subject { launch, recipe, .. } = subject;

    if !draft.is_from_ready_map {
        return folders::guess_working_folders(launch, subject.kinds.contains("path"));
    }

    let arguments = subject.invocation.map(|known| known.arguments.as_slice());
    let named = folders::named_for(recipe, launch, arguments.unwrap_or_default());
    if named.is_empty() {
        for (key, words) in &recipe.without_paths {
            draft.table.insert(key, value(Array::from_iter(words)));
        }
    }
    named
}

/// Returns whether the server will run in the sandbox. If not, it drops the keys that are for that.
fn confine(draft: &mut Draft, subject: &Subject) -> bool {
    if subject.launch.command.is_some() {
        let Some(obstacle) = sandbox::obstacle(subject.launch, subject.recipe) else {
            if !draft.is_from_ready_map {
                draft.note(
                    "The sandbox lets it reach only the hosts in `reach`: add any service that it calls.",
                );
            }
            return true;
        };

        draft.table.insert("sandbox", value(false));
        draft.note(format!(
            "It runs outside the sandbox, because {obstacle}. Only its calls' arguments are checked."
        ));
    }

    draft.table.remove("reach");
    draft.table.remove("reads");
    false
}

/// An unknown server may read the project, and so may a known one whose map says so.
fn set_reads(draft: &mut Draft, launch: &ExpandedLaunch, scope_entries: &[String]) {
    let project = launch.project_entry();

    let listed = draft.table.get("reads").and_then(|reads| reads.as_array());
    let mut reads: Vec<_> = match listed {
        Some(entries) => entries.iter().filter_map(|entry| entry.as_str()).collect(),
        None if draft.is_from_ready_map => Vec::new(),
        None => vec![PROJECT],
    };
    for entry in &mut reads {
        if *entry == PROJECT {
            *entry = &project;
        }
    }

    // A server that starts in the home folder has no project.
    let has_no_project = !launch.follows_project && launch.home.starts_with(launch.folder);
    if has_no_project || scope_entries.contains(&project) {
        reads.retain(|entry| *entry != project);
    }

    if reads.is_empty() {
        draft.table.remove("reads");
    } else {
        let reads = Array::from_iter(reads);
        draft.table.insert("reads", value(reads));
    }
}

fn set_paths(draft: &mut Draft, subject: &Subject, entries: &[String]) {
    let Some(first) = entries.first() else {
        return;
    };
    draft.set_scope("paths", Array::from_iter(entries));

    // Without the key, a relative path is read against the project anyway.
    if subject.recipe.paths.first_is_base && first != PROJECT {
        draft.table.insert("relative_to", value(first));
    }

    // A container sees its mounts under other names, which the draft cannot judge.
    if subject.runs_in_a_container() && !subject.recipe.paths.operands {
        draft.set_scope("outside", "ask");
    }
}

fn set_other_limits(draft: &mut Draft, subject: &Subject) {
    let kinds = &subject.kinds;

    if kinds.contains("sql") {
        draft.set_scope("sql", "write");
    }
    if kinds.contains("collection") {
        draft.set_scope("collections", Array::from_iter(["*"]));
    }

    // Nothing says which hosts or people are meant, so the lists are empty and a person decides
    // each time. A ready map that refuses other folders goes on doing so.
    let keeps_refusing = draft.is_from_ready_map && subject.takes_paths();
    for (kind, key) in [("url", "hosts"), ("recipient", "recipients")] {
        if !kinds.contains(kind) {
            continue;
        }

        let was_unset = draft.set_scope(key, Array::new());
        if was_unset && !keeps_refusing {
            draft.set_scope("outside", "ask");
        }
    }
}
