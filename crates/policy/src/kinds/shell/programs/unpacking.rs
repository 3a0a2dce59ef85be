//! Commands that write files which the line does not name: patches, archives and downloads.

use std::path::Path;

use super::familiar::Usage;
use crate::kinds::git::Repository;
use crate::kinds::path;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::{Access, Certainty, Unanalysable};

/// The beginnings of the lines of a patch that name a file.
const PATCH_HEADERS: [&str; 8] = [
    "+++ ",
    "--- ",
    "*** ",
    "Index: ",
    "diff --git ",
    "rename from ",
    "rename to ",
    "copy to ",
];

impl Analyser<'_> {
    /// Records the files that `patch` is told to change, by its operands or by the patch itself.
    pub(super) fn follow_patch(&mut self, invocation: Invocation) -> Behaviour {
        let outline = invocation.outline();
        if outline.certainly_has_option("--dry-run") {
            self.record_mentions(invocation.args(), invocation.folder);
            return Behaviour::DoesMore;
        }
        self.record_possible_changes(invocation.args(), invocation.folder);

        let mut folder = invocation.folder.to_owned();
        for other in outline.values_of("--directory") {
            folder.push(other.text);
        }

        let inputs = outline.values_of("--input").into_iter();
        let mut patches: Vec<Arg> = inputs.map(|input| Arg::literal(input.text)).collect();

        // `patch original patchfile` has no option before either.
        if let [.., original, patch] = invocation.args()
            && !original.text.starts_with('-')
            && !patch.text.starts_with('-')
        {
            patches.push(patch.clone());
        }

        let texts = self.patch_texts(&patches, invocation.input, &folder);
        self.record_patched_files(&texts, &folder);
        Behaviour::DoesMore
    }

    /// The texts of a command's patch files, or else its standard input.
    pub(super) fn patch_texts(
        &mut self,
        files: &[Arg],
        input: &Input,
        folder: &Path,
    ) -> Vec<String> {
        let mut texts = Vec::new();

        for file in files {
            texts.push(
                file.value()
                    .and_then(|name| self.unchanged_text(&folder.join(name))),
            );
        }
        if files.is_empty() {
            texts.push(match input {
                Input::Text(text) => text.value().map(str::to_owned),
                Input::File(path) => self.unchanged_text(path),
                Input::Unknown | Input::Stream | Input::Listing(_) => None,
            });
        }

        if texts.contains(&None) {
            self.report(Unanalysable::UnseenPatch);
        }
        texts.into_iter().flatten().collect()
    }

    /// What a file holds, unless another part of the line may change that first.
    fn unchanged_text(&self, file: &Path) -> Option<String> {
        let history = &self.history;
        if history.changed_disk || history.wrote_file || history.is_concurrent {
            return None;
        }

        self.facts.read_text(file).ok()
    }

    /// Records every path that the headers of these patches may stand for.
    pub(super) fn record_patched_files(&mut self, patches: &[String], folder: &Path) {
        for line in patches.iter().flat_map(|patch| patch.lines()) {
            let line = line.trim_start();
            let Some(names) = PATCH_HEADERS
                .iter()
                .find_map(|start| line.strip_prefix(start))
            else {
                continue;
            };

            // Git writes an unusual name in quotes, with escapes.
            if names.contains('"') && names.contains('\\') {
                self.report(Unanalysable::UnseenPatch);
            }

            let names = names.split('\t').next().unwrap_or(names).replace('"', "");
            for name in names.split(' ').chain([names.as_str()]) {
                self.record_with_any_prefix_removed(name, folder);
            }
        }
    }

    /// How many folders of a name are removed depends on `-p`, so each number is tried.
    fn record_with_any_prefix_removed(&mut self, name: &str, folder: &Path) {
        let mut rest = name.trim_start_matches('/');

        while !rest.is_empty() && self.spend(1) {
            self.record_path(&folder.join(rest), Access::MayChange, Extent::Itself);
            rest = rest.split_once('/').map_or("", |(_, shorter)| shorter);
            rest = rest.trim_start_matches('/');
        }
    }

    /// Records the folder that `tar` or `unzip` extracts into.
    pub(super) fn follow_archiver(&mut self, invocation: Invocation) -> Behaviour {
        let outline = invocation.outline();
        let may_have = |option| outline.has_option(option) == Certainty::Yes;

        let (extracts, folder_option) = if invocation.program() == "unzip" {
            let only_looks = |option: &&str| outline.certainly_has_option(option);
            (!["-l", "-p", "-t", "-v", "-Z"].iter().any(only_looks), "-d")
        } else {
            // The first word of `tar xf a.tar` needs no dash.
            let is_old_style =
                |first: &Arg| !first.text.starts_with('-') && first.text.contains('x');
            let has_old_style = invocation.args().first().is_some_and(is_old_style);
            (has_old_style || may_have("--extract"), "--directory")
        };
        if !extracts {
            return self.follow_unfamiliar(invocation);
        }

        let mut destination = invocation.folder.to_owned();
        for folder in outline.values_of(folder_option) {
            destination.push(folder.text);
        }

        let is_dynamic = invocation.args().iter().any(Arg::is_dynamic);
        if is_dynamic || may_have("--absolute-names") || self.holds_settings(&destination) {
            self.report(Unanalysable::UnseenArchive);
        }

        self.record_mentions(invocation.args(), invocation.folder);
        self.record_path(&destination, Access::MayChange, Extent::Tree);
        Behaviour::DoesMore
    }

    /// Whether clients, Git or shells look for their settings directly in this folder.
    fn holds_settings(&self, folder: &Path) -> bool {
        let Ok(folder) = path::resolve(folder, self.facts) else {
            return true;
        };

        self.home.starts_with(&folder)
            || self.start.starts_with(&folder)
            || Repository::at(&folder, self.facts).is_some()
    }

    /// Records the file that `wget` or `curl -O` names after the end of each address.
    pub(super) fn record_downloads(&mut self, usage: &Usage) {
        let arguments = &usage.arguments;
        let names_file_itself = match usage.name {
            "wget" => !arguments.has_named("-O --output-document --spider"),
            _ => arguments.has_named("-O --remote-name --remote-name-all"),
        };
        if !names_file_itself {
            return;
        }

        let mut folder = usage.folder.to_owned();
        for option in &arguments.options {
            if usage.name == "wget"
                && option.is_named("-P --directory-prefix")
                && let Some(prefix) = &option.value
            {
                folder.push(&prefix.text);
            }
        }

        for address in &arguments.operands {
            let without_query = address.text.split(['?', '#']).next().unwrap_or("");
            let Some((_, name)) = without_query.rsplit_once('/') else {
                continue;
            };

            let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
            if !name.is_empty() {
                self.record_path(&folder.join(&*name), Access::MayChange, Extent::Itself);
            }
        }
    }
}
