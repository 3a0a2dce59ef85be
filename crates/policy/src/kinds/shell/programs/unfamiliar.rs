//! Programs that the catalog does not describe in full. They may change the paths that they name.

use std::path::Path;

use super::scripts::is_plain_jq;
use crate::kinds::lists;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::tools::{
    CHECKERS, CONFIGURERS, FIXING_OPTIONS, INTERPRETERS, TAKING_NAMES,
};
use crate::kinds::shell::command::{Behaviour, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::{Extent, MAX_PATH_BYTES};
use crate::kinds::shell::listings::listed_files;
use crate::kinds::shell::{Access, Certainty, Outline, Unanalysable};

impl Analyser<'_> {
    /// Records what a program may read and change among the paths that it names.
    pub(super) fn follow_unfamiliar(&mut self, invocation: Invocation) -> Behaviour {
        let folder = invocation.folder;
        let outline = invocation.outline();

        self.record_mentions(invocation.args(), folder);
        for arg in possibly_changed(invocation, &outline) {
            self.record_possible_change(arg, folder);
        }

        for (usage, file) in CONFIGURERS {
            if outline.is_use_of(usage) == Certainty::Yes {
                let path = match file.strip_prefix("~/") {
                    Some(in_home) => self.home.join(in_home),
                    None => folder.join(file),
                };
                self.record_path(&path, Access::MayChange, Extent::Itself);
            }
        }

        // The filters of `gh` can print its environment, which holds the user's tokens.
        let mut filters = outline.values_of("--jq").into_iter();
        if outline.program() == "gh" && !filters.all(|filter| is_plain_jq(filter.text)) {
            self.report(Unanalysable::OpaqueScript {
                program: outline.program().to_owned(),
            });
        }

        Behaviour::DoesMore
    }

    /// Records that a command may read or change whatever these arguments name.
    pub(super) fn record_possible_changes(&mut self, args: &[Arg], folder: &Path) {
        self.record_mentions(args, folder);

        for arg in args {
            self.record_possible_change(arg, folder);
        }
    }

    /// A word that is known only when the line runs may name any file in the folder that it starts
    /// with, unless it comes from a listing.
    fn record_possible_change_of_dynamic(&mut self, arg: &Arg, folder: &Path) {
        if let Some(files) = listed_files(arg, folder, Access::MayChange, Extent::Tree) {
            self.record_listed_files(files);
            return;
        }
        if arg.is_revision() || arg.text.contains("://") {
            return;
        }

        let start = arg.text.rsplit('=').next().unwrap_or("");
        let known_folder = start.rsplit_once('/').map_or(".", |(known, _)| known);
        self.record_path(&folder.join(known_folder), Access::MayChange, Extent::Tree);
    }

    /// Records the path in `path`, `--option=path` or `-opath`, if it exists or looks like one.
    pub(super) fn record_possible_change(&mut self, arg: &Arg, folder: &Path) {
        let Some(word) = arg.value() else {
            return self.record_possible_change_of_dynamic(arg, folder);
        };
        if word.len() >= MAX_PATH_BYTES || word.contains("://") {
            return;
        }

        let mut names = Vec::new();
        if let Some((_, value)) = word.split_once('=') {
            names.push(value);
        }
        if !word.starts_with('-') {
            names.push(word);
        } else if !word.starts_with("--")
            && let Some(attached) = word.get(2..)
        {
            names.push(attached);
        }

        for name in names {
            // A `/` alone is far more often a separator than the whole disk.
            if name.trim_matches('/').is_empty() {
                continue;
            }

            let path = folder.join(name);
            if looks_like_path(name) || self.exists(&path) {
                self.record_path(&path, Access::MayChange, Extent::Tree);
            }
        }
    }
}

/// The arguments that may name something which the program changes.
fn possibly_changed<'a>(invocation: Invocation<'a>, outline: &Outline) -> Vec<&'a Arg> {
    let mut args = invocation.args();

    if is_checker(outline) {
        return possible_option_values(args);
    }

    let names_script = args
        .first()
        .is_some_and(|first| !first.text.starts_with('-'));
    if lists(INTERPRETERS, outline.program()) && names_script {
        args.split_off_first();
    }

    if lists(TAKING_NAMES, outline.program()) {
        let is_more_than_name =
            |arg: &&Arg| arg.listing().is_some() || arg.text.contains(['/', '.', '=']);
        return args.iter().filter(is_more_than_name).collect();
    }

    args.iter().collect()
}

/// Whether the command only checks or tests its operands.
fn is_checker(outline: &Outline) -> bool {
    let is_used = |usage: &&str| outline.is_use_of(usage) == Certainty::Yes;
    let is_absent = |option: &str| outline.has_option(option) == Certainty::No;

    CHECKERS.iter().any(is_used) && FIXING_OPTIONS.split_ascii_whitespace().all(is_absent)
}

/// The words that could tell a checker where to write a report.
fn possible_option_values(args: &[Arg]) -> Vec<&Arg> {
    let mut values = Vec::new();
    let mut may_be_value = false;

    for arg in args {
        let is_option = arg.text.starts_with('-');
        if may_be_value || is_option {
            values.push(arg);
        }

        // Of the short options, such as `-q` and `-xvs`, only `-o` takes an output by custom.
        let is_long = arg.text.starts_with("--") || arg.text.len() > "-xvs".len();
        may_be_value = is_option && !arg.text.contains('=') && (is_long || arg.is("-o"));
    }

    values
}

/// Whether a word that names nothing yet could be a file to create, and is not just any word.
fn looks_like_path(word: &str) -> bool {
    word.contains(['/', '.']) && !word.contains(char::is_whitespace)
}
