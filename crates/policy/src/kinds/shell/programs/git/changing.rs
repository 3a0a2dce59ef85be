//! Which files a `git` command changes, whether or not it names them.

use std::path::PathBuf;

use super::Subcommand;
use super::pathspecs::has_wildcard;
use crate::kinds::lists;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::git::{
    CHANGING_SETTINGS, CHANGING_TRACKED_FILES, KEEPING_FILES, RUNNING_OPTIONS, STAGING,
};
use crate::kinds::shell::command::Invocation;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::{Access, Certainty, Unanalysable};
use crate::kinds::tree::Candidates;

impl Analyser<'_> {
    /// Records the files of a subcommand that does more than read.
    pub(super) fn follow_changing_subcommand(&mut self, subcommand: &Subcommand) {
        let is_used = |usage: &str| subcommand.outline.is_use_of(usage) == Certainty::Yes;

        for (usage, options) in RUNNING_OPTIONS {
            if is_used(usage) && subcommand.has_option(options) {
                self.report(Unanalysable::GitRunsProgram);
            }
        }
        if CHANGING_SETTINGS.iter().any(|usage| is_used(usage)) {
            let settings = subcommand.settings_file();
            self.record_path(&settings, Access::MayChange, Extent::Itself);
        }
        if lists(STAGING, subcommand.name) {
            self.note_staging(subcommand);
        }

        // Any other subcommand may bring in another `.gitignore`, or make a repository.
        if !lists(KEEPING_FILES, subcommand.name) {
            self.history.changed_ignore_file = true;
        }

        self.record_changed_files(subcommand);
    }

    fn record_changed_files(&mut self, subcommand: &Subcommand) {
        let operands: Vec<&Arg> = subcommand.arguments.operands.iter().collect();
        let certainly_has = |option| subcommand.outline.certainly_has_option(option);

        match subcommand.name {
            "config" => self.follow_config(subcommand),
            // This only stops Git from tracking the files.
            "rm" if certainly_has("--cached") => {}
            "rm" => self.record_changed_paths(subcommand, &operands, Candidates::Tracked),
            "mv" => self.follow_git_mv(subcommand),
            "clean" if certainly_has("-n") || certainly_has("--dry-run") => {}
            "clean" => self.follow_clean(subcommand),
            "restore" if certainly_has("--staged") && !subcommand.has_option("-W --worktree") => {}
            "restore" => self.record_changed_paths(subcommand, &operands, Candidates::Tracked),
            "checkout" | "switch" => self.follow_checkout(subcommand),
            "reset" if !subcommand.has_option("--hard --merge --keep") => {}
            "reset" => self.record_any_may_change(subcommand, Candidates::Tracked),
            "stash" => self.follow_stash(subcommand),
            "apply" | "am" => self.follow_git_apply(subcommand),
            name if lists(CHANGING_TRACKED_FILES, name) => {
                self.record_any_may_change(subcommand, Candidates::Tracked);
            }
            name if lists(KEEPING_FILES, name) => {
                self.record_mentions(subcommand.args, &subcommand.folder);
            }
            _ => self.record_possible_changes(subcommand.args, &subcommand.folder),
        }
    }

    /// Later commands of the line may show files that Git does not track yet.
    fn note_staging(&mut self, subcommand: &Subcommand) {
        let takes_ignored_files = match subcommand.name {
            "stash" => subcommand.has_option("-a --all"),
            "update-index" => true,
            _ => subcommand.has_option("--force"),
        };

        if takes_ignored_files {
            self.history.staged = Some(Candidates::All);
        } else {
            self.history
                .staged
                .get_or_insert(Candidates::NotIgnoredByGit);
        }
    }

    /// Records the paths that a command is told to rewrite or remove.
    fn record_changed_paths(
        &mut self,
        subcommand: &Subcommand,
        pathspecs: &[&Arg],
        candidates: Candidates,
    ) {
        if subcommand.has_option("--pathspec-from-file") {
            self.report(Unanalysable::OpaqueOption {
                program: "git".to_owned(),
                option: "--pathspec-from-file".to_owned(),
            });
        }

        let is_path = |pathspec: &&Arg| {
            !pathspec.is_dynamic()
                && !pathspec.text.starts_with(':')
                && !has_wildcard(&pathspec.text)
        };
        let (paths, patterns): (Vec<&Arg>, Vec<&Arg>) =
            pathspecs.iter().copied().partition(is_path);

        if !paths.is_empty() {
            self.record_pathspecs(subcommand, &paths, Access::Overwrite, candidates);
        }
        if !patterns.is_empty() {
            self.record_pathspecs(subcommand, &patterns, Access::MayChange, candidates);
        }
    }

    /// Records that any of these candidates in the working tree may change.
    fn record_any_may_change(&mut self, subcommand: &Subcommand, candidates: Candidates) {
        self.record_pathspecs(subcommand, &[], Access::MayChange, candidates);
    }

    fn follow_git_mv(&mut self, subcommand: &Subcommand) {
        let mut words = vec![Arg::literal("mv")];
        words.extend_from_slice(subcommand.args);

        self.record_files_of(Invocation::plain(&words, &subcommand.folder));
    }

    fn follow_clean(&mut self, subcommand: &Subcommand) {
        let mut candidates = Candidates::NotIgnoredByGit;
        if subcommand.has_option("-x -X -e --exclude") {
            candidates = Candidates::All;
        }

        // With no path, it cleans the folder that it runs in. The value of `-e` is no path.
        let here = Arg::literal(".");
        let mut pathspecs: Vec<&Arg> = subcommand.arguments.operands.iter().collect();
        if pathspecs.is_empty() || subcommand.has_option("-e --exclude") {
            pathspecs = vec![&here];
        }

        self.record_changed_paths(subcommand, &pathspecs, candidates);
    }

    fn follow_checkout(&mut self, subcommand: &Subcommand) {
        // A new branch at the present commit changes no file.
        if let [option, _name] = subcommand.args
            && option.is_one_of(&["-b", "-c", "--create"])
        {
            return;
        }

        // A word before any `--` may be a branch, even if a file has the same name.
        let pathspecs = self.limiting_pathspecs(subcommand);
        let has_separator = subcommand.args.iter().any(|arg| arg.is("--"));
        if pathspecs.is_empty() || !has_separator {
            self.record_any_may_change(subcommand, Candidates::Tracked);
        }

        if subcommand.name == "checkout" {
            self.record_changed_paths(subcommand, &pathspecs, Candidates::Tracked);
        }
    }

    fn follow_stash(&mut self, subcommand: &Subcommand) {
        if matches!(subcommand.action(), Some("drop" | "clear" | "list")) {
            return;
        }

        let mut pathspecs = Vec::new();
        if subcommand.action() == Some("push") || subcommand.args.iter().any(|arg| arg.is("--")) {
            pathspecs = self.limiting_pathspecs(subcommand);
        }

        let mut reached = vec![Candidates::Tracked];
        if subcommand.has_option("-a --all") {
            reached.push(Candidates::All);
        } else if subcommand.has_option("-u --include-untracked --only-untracked") {
            reached.push(Candidates::NotIgnoredByGit);
        }

        for candidates in reached {
            self.record_pathspecs(subcommand, &pathspecs, Access::MayChange, candidates);

            // `git stash show` can print what was stashed, though Git does not track it.
            if candidates != Candidates::Tracked {
                self.record_pathspecs(subcommand, &pathspecs, Access::Mention, candidates);
            }
        }
    }

    fn follow_git_apply(&mut self, subcommand: &Subcommand) {
        self.record_mentions(subcommand.args, &subcommand.folder);

        let certainly_has = |option| subcommand.outline.certainly_has_option(option);
        let only_looks = certainly_has("--check") || certainly_has("--stat");
        if only_looks && !subcommand.has_option("--apply") {
            return;
        }
        if subcommand.has_option("--abort --continue --quit --skip") {
            self.record_any_may_change(subcommand, Candidates::Tracked);
            return;
        }
        if subcommand.has_option("--directory --unsafe-paths") {
            self.report(Unanalysable::UnseenPatch);
        }

        let mut patches = subcommand.arguments.operands.clone();
        patches.retain(|patch| !patch.is("-"));
        let texts = self.patch_texts(&patches, subcommand.input, &subcommand.folder);

        for folder in [subcommand.top(), &subcommand.folder] {
            self.record_patched_files(&texts, folder);
        }
    }

    fn follow_config(&mut self, subcommand: &Subcommand) {
        self.record_mentions(subcommand.args, &subcommand.folder);

        if subcommand.only_shows_settings() {
            return;
        }

        let mut files = Vec::new();
        for file in subcommand.outline.values_of("--file") {
            files.push(subcommand.folder.join(file.text));
        }
        if subcommand.has_option("--global") {
            files.push(self.home.join(".gitconfig"));
        }
        if subcommand.has_option("--system") {
            files.push("/etc/gitconfig".into());
        }

        for file in &files {
            self.record_path(file, Access::Write, Extent::Itself);
        }

        // Only an option that comes first is certain to choose another file.
        let first_arg = subcommand.args.first();
        if !first_arg.is_some_and(|arg| arg.is_one_of(&["-f", "--file", "--global", "--system"])) {
            self.record_path(
                &subcommand.settings_file(),
                Access::MayChange,
                Extent::Itself,
            );
        }
    }
}

impl Subcommand<'_> {
    /// Whether it is a `git config` that names no new value and removes none.
    fn only_shows_settings(&self) -> bool {
        if self
            .args
            .first()
            .is_some_and(|action| action.is_one_of(&["get", "list"]))
        {
            return true;
        }

        // Git takes every word after the first operand for an operand, such as the value `-1`.
        let mut options = self.arguments.options.iter();
        self.arguments.operands.len() <= 1
            && !options.any(|option| option.follows_operand)
            && self.action() != Some("edit")
            && !self.args.iter().any(|arg| arg.is_dynamic() || arg.is("--"))
            && !self.has_option("-e --edit --unset --unset-all --remove-section")
    }

    /// The repository's settings, under the name by which they are protected.
    fn settings_file(&self) -> PathBuf {
        self.top().join(".git/config")
    }
}
