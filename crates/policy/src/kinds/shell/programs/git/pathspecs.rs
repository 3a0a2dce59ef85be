//! The part of a working tree that a command's paths limit it to.

use std::path::PathBuf;

use super::Subcommand;
use crate::kinds::shell::Access;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::git::COMMON_SWITCHES;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::tree::{Candidates, Search, wanted_names};
use crate::kinds::{lists, path};

/// The ways of starting a pathspec that leaves its path out.
const EXCLUSION_PREFIXES: [&str; 3] = [":!", ":^", ":(exclude)"];

impl Analyser<'_> {
    /// Records the candidates that a command reaches through its pathspecs. With none, it reaches
    /// all those in the working tree.
    pub(super) fn record_pathspecs(
        &mut self,
        subcommand: &Subcommand,
        pathspecs: &[&Arg],
        access: Access,
        candidates: Candidates,
    ) {
        let mut search = Search::of(candidates);
        let mut included = Vec::new();

        for pathspec in pathspecs {
            match excluded_path(pathspec) {
                Some(name) => search.skipped_paths.push(self.real_path(subcommand, name)),
                None => included.push(*pathspec),
            }
        }

        if included.is_empty() {
            self.record_searched_path(subcommand.top(), access, search.clone());
        }

        for pathspec in included {
            let mut search = search.clone();

            if pathspec.is_dynamic() || pathspec.text.starts_with(':') {
                self.record_searched_path(subcommand.top(), access, search);
            } else if has_wildcard(&pathspec.text) {
                // In a pathspec, `*` also matches `/`. So only the ending narrows the names.
                if let Some((_, ending)) = pathspec.text.rsplit_once('*') {
                    search.only_files = wanted_names(&[&format!("*{ending}")]);
                }
                let folder = subcommand
                    .folder
                    .join(folder_before_wildcard(&pathspec.text));
                self.record_searched_path(&folder, access, search);
            } else {
                self.record_searched_path(&subcommand.folder.join(&pathspec.text), access, search);
            }
        }
    }

    /// The words that certainly limit a command that also takes revisions or a pattern. If in
    /// doubt, a word is left out: with none, the command counts as reaching every file.
    pub(super) fn limiting_pathspecs<'a>(&self, subcommand: &Subcommand<'a>) -> Vec<&'a Arg> {
        let mut awaits_pattern = subcommand.name == "grep" && !subcommand.has_option("-e -f");
        let mut is_after_separator = false;
        let mut may_be_value = false;
        let mut pathspecs = Vec::new();

        for arg in subcommand.args {
            let is_option = !is_after_separator && arg.text.starts_with('-');

            if arg.is("--") && !is_after_separator && !may_be_value {
                // Whatever came before it was a revision.
                is_after_separator = true;
                pathspecs.clear();
            } else if !is_option {
                let is_path = is_after_separator
                    || arg.text.starts_with(':')
                    || has_wildcard(&arg.text)
                    || self.exists(&subcommand.folder.join(&arg.text));

                if may_be_value && (is_path || arg.is_dynamic()) && !awaits_pattern {
                    // It may be a path that the command reaches besides the others.
                    return Vec::new();
                }

                if awaits_pattern {
                    awaits_pattern = may_be_value;
                } else if is_path {
                    pathspecs.push(arg);
                }
            }

            may_be_value = is_option && may_take_value(&arg.text);
        }

        pathspecs
    }

    fn real_path(&self, subcommand: &Subcommand, name: &str) -> PathBuf {
        let folder = path::resolve(&subcommand.folder, self.facts);

        path::lexical(&folder.as_ref().unwrap_or(&subcommand.folder).join(name))
    }
}

/// Whether the word after this option could be its value.
pub fn may_take_value(option: &str) -> bool {
    let is_count = option.bytes().skip(1).all(|byte| byte.is_ascii_digit());

    !(option == "--" || option.contains('=') || is_count || lists(COMMON_SWITCHES, option))
}

/// Whether Git would match a pathspec as a pattern.
pub fn has_wildcard(pathspec: &str) -> bool {
    pathspec.contains(['*', '?', '[', '\\'])
}

fn folder_before_wildcard(pathspec: &str) -> &str {
    let literal_start = pathspec.split(['*', '?', '[', '\\']).next().unwrap_or("");

    match literal_start.rsplit_once('/') {
        Some((folder, _)) => folder,
        None => ".",
    }
}

fn excluded_path(pathspec: &Arg) -> Option<&str> {
    let text = pathspec.value()?;

    EXCLUSION_PREFIXES
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
}
