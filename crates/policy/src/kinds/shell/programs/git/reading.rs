//! Which uses of `git` only read, and whose contents they show.

use super::pathspecs::may_take_value;
use super::{Location, Subcommand};
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::Meaning;
use crate::kinds::shell::catalog::git::{
    ALWAYS_SHOWING_CONTENTS, CONTENT_OPTIONS, LIMITED_BY_PATHS, LISTING_OPTIONS, MAY_SHOW_CONTENTS,
    NAME_OPTIONS, PUBLIC_SECTIONS, READING_OPTIONS, READING_SUBCOMMANDS, SELECTING_OPTIONS,
    SHOWING_CONTENTS,
};
use crate::kinds::shell::command::Behaviour;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::GivenOption;
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::tree::Candidates;
use crate::kinds::{lists, path};

/// How many letters of a cluster may come before an attached value.
const MAX_CLUSTER_LETTERS: usize = 32;

/// The subcommands that print no line of the files that they name, unless an option asks for that.
const NAMING_SUBCOMMANDS: &str = "check-attr check-ignore diff log ls-files ls-tree show status";

impl Analyser<'_> {
    /// Records the files that a subcommand names, which [`Subcommand::only_reads`].
    pub(super) fn follow_reading_subcommand(&mut self, subcommand: &Subcommand) -> Behaviour {
        let folder = subcommand.folder.as_path();
        let arguments = &subcommand.arguments;

        self.record_option_files(&arguments.options, folder);
        if subcommand.may_run_program() {
            self.report(Unanalysable::GitRunsProgram);
        }

        let extent = self.extent_of_reading(subcommand);
        let only_names = lists(NAMING_SUBCOMMANDS, subcommand.name) && !subcommand.shows_contents();
        for operand in &arguments.operands {
            if only_names && extent == Extent::Itself {
                self.record_if_it_exists(subcommand, operand, Access::List, extent);
            } else {
                self.record_if_it_exists(subcommand, operand, Access::Read, extent);
            }
        }
        for value in subcommand.possible_option_values() {
            self.record_if_it_exists(subcommand, &value, Access::Read, extent);
        }

        self.record_files_of_revisions(subcommand);
        if subcommand.name == "grep" && subcommand.reads_untracked_files() {
            self.record_path(folder, Access::Read, Extent::Tree);
        }

        let options_do_more = arguments.has(Meaning::Opaque) || arguments.has(Meaning::OutputFile);
        let is_bare = matches!(subcommand.location, Location::BareRepository);
        Behaviour::only_reads_if(!options_do_more && !is_bare)
    }

    /// Records the tracked files whose contents any subcommand may print, so that `Read` rules
    /// hold for them. The scope does not apply, since a project may be a part of its repository.
    pub(super) fn record_shown_contents(&mut self, subcommand: &Subcommand) {
        if subcommand.repository().is_none() || !subcommand.shows_contents() {
            return;
        }

        // `git show HEAD:a.txt` shows that one file, which is recorded by its name.
        let operands = &subcommand.arguments.operands;
        let names_objects = lists("show cat-file", subcommand.name)
            && !operands.is_empty()
            && operands
                .iter()
                .all(|operand| path_in_revision(operand).is_some());
        if names_objects && !subcommand.has_option("--batch*") {
            return;
        }

        let mut pathspecs = Vec::new();
        if lists(LIMITED_BY_PATHS, subcommand.name) && !subcommand.has_option("--full-diff") {
            pathspecs = self.limiting_pathspecs(subcommand);
        }

        let candidates = if subcommand.has_option("--recurse-submodules --submodule") {
            Candidates::All
        } else if subcommand.compares_only_with_index(&pathspecs) {
            Candidates::Edited
        } else {
            Candidates::Tracked
        };
        self.record_pathspecs(subcommand, &pathspecs, Access::Mention, candidates);
    }

    fn record_if_it_exists(
        &mut self,
        subcommand: &Subcommand,
        word: &Arg,
        access: Access,
        extent: Extent,
    ) {
        let exists = !word.text.is_empty() && self.exists(&subcommand.folder.join(&word.text));

        // Where Git compares any two files, a branch's name can be that of a file.
        let may_be_any_file = word.is_revision() && extent == Extent::Tree;
        if exists || may_be_any_file {
            self.record_file(word, &subcommand.folder, access, extent);
        }
    }

    /// Records the file in `HEAD:file` or `-L1,5:file`, even if it no longer exists. It may be
    /// relative to the working folder or to the top of the working tree.
    fn record_files_of_revisions(&mut self, subcommand: &Subcommand) {
        let operands = subcommand.arguments.operands.iter();
        let line_ranges = subcommand
            .args
            .iter()
            .filter(|arg| arg.text.starts_with("-L"));

        // The pattern of `git grep` may hold a colon too, but only a tracked file can be searched.
        let must_exist = subcommand.name == "grep";

        for name in operands.chain(line_ranges).filter_map(path_in_revision) {
            for base in [subcommand.top(), &subcommand.folder] {
                let file = base.join(name);
                if !must_exist || self.exists(&file) {
                    self.record_path(&file, Access::Mention, Extent::Itself);
                }
            }
        }
    }

    /// Whether the subcommand reads all that is in a folder, and not only what Git tracks there.
    fn extent_of_reading(&self, subcommand: &Subcommand) -> Extent {
        if !matches!(subcommand.name, "diff" | "grep") {
            return Extent::Itself;
        }
        if subcommand.repository().is_none() || subcommand.reads_untracked_files() {
            return Extent::Tree;
        }

        // `git diff` compares any two folders when one of them is outside the repository.
        if subcommand.name == "diff" {
            for operand in &subcommand.arguments.operands {
                let resolved = path::resolve(&subcommand.folder.join(&operand.text), self.facts);
                if !resolved.is_ok_and(|path| path.starts_with(subcommand.top())) {
                    return Extent::Tree;
                }
            }
        }

        Extent::Itself
    }
}

impl Subcommand<'_> {
    /// Whether it changes nothing, unless an option in [`READING_OPTIONS`] makes it.
    pub(super) fn only_reads(&self) -> bool {
        let action = self.action();
        let mut options = self.arguments.options.iter();

        match self.name {
            "branch" | "tag" => {
                let names_nothing_new =
                    action.is_none() || self.arguments.has_named(SELECTING_OPTIONS);
                names_nothing_new && options.all(is_listing_option)
            }
            "config" => self.shows_public_setting(),
            "reflog" => matches!(action, None | Some("show")),
            "remote" => matches!(action, None | Some("get-url")),
            "stash" => {
                // In `git stash -p list`, the option makes `list` a path to stash.
                let is_plain = |option: &GivenOption| {
                    option.follows_operand && option.is_named("-p --stat --oneline")
                };
                matches!(action, Some("list" | "show")) && options.all(is_plain)
            }
            "submodule" => action == Some("status"),
            "worktree" => action == Some("list"),
            name => lists(READING_SUBCOMMANDS, name),
        }
    }

    /// Whether it is `git config user.name`, or the like.
    fn shows_public_setting(&self) -> bool {
        let key = match self.arguments.operands.as_slice() {
            [key] => key,
            [action, key] if action.is("get") => key,
            _ => return false,
        };
        let Some((section, _)) = key.text.split_once('.') else {
            return false;
        };

        // After the key, even `--get` or `--` is a new value.
        if self.args.iter().any(|arg| arg.is("--")) {
            return false;
        }

        let is_plain = |option: &GivenOption| {
            !option.follows_operand
                && option.is_named("--get --get-all --global --local --show-origin")
        };
        lists(PUBLIC_SECTIONS, section) && self.arguments.options.iter().all(is_plain)
    }

    fn shows_contents(&self) -> bool {
        if lists(ALWAYS_SHOWING_CONTENTS, self.name) {
            return true;
        }
        if lists(SHOWING_CONTENTS, self.name) {
            return self.has_option(CONTENT_OPTIONS) || !self.asks_for_names();
        }

        match self.name {
            "commit" | "status" => self.has_option("-v --verbose -p --patch"),
            // For these, `-u` and `-S` mean something else.
            "add" | "restore" => self.has_option("-p --patch -i --interactive -e --edit"),
            name => lists(MAY_SHOW_CONTENTS, name) && self.has_option(CONTENT_OPTIONS),
        }
    }

    /// Whether it has an option such as `--stat`, and that word cannot be another option's value.
    fn asks_for_names(&self) -> bool {
        let mut may_be_value = false;

        for arg in self.args.iter().take_while(|arg| !arg.is("--")) {
            if lists(NAME_OPTIONS, &arg.text) && !may_be_value {
                return true;
            }

            // A dynamic word may vanish, and leave the next one to the option before it.
            if !arg.is_dynamic() {
                may_be_value = arg.text.starts_with('-') && may_take_value(&arg.text);
            }
        }

        false
    }

    /// Whether it is a `git diff` with no revision, which shows only what has not been staged.
    fn compares_only_with_index(&self, pathspecs: &[&Arg]) -> bool {
        self.name == "diff"
            && !self.args.iter().any(Arg::is_dynamic)
            && self.arguments.operands.len() == pathspecs.len()
            && !self.has_option("--cached --staged --merge-base")
    }

    fn may_run_program(&self) -> bool {
        // `git grep -O` opens the files that match in a pager of the line's choice.
        let has_capital_o = |arg: &Arg| arg.text.starts_with('-') && arg.text.contains('O');
        let opens_pager = self.name == "grep" && self.args.iter().any(has_capital_o);

        opens_pager
            || self.arguments.has(Meaning::Opaque)
            || self.arguments.disguised_option(READING_OPTIONS).is_some()
    }

    /// Whether it has `--no-index` or `--untracked`, which Git lets be abbreviated.
    fn reads_untracked_files(&self) -> bool {
        let mut args = self.args.iter();

        args.any(|arg| arg.text.starts_with("--no-i") || arg.text.starts_with("--unt"))
    }

    /// Whatever could be a value that is attached to an option.
    fn possible_option_values(&self) -> Vec<Arg> {
        let mut values = Vec::new();

        for option in &self.arguments.options {
            if option.meaning.is_none()
                && let Some(value) = &option.value
            {
                values.push(value.clone());
            }
        }
        for arg in self.args {
            values.extend(possible_values_in_cluster(arg));
        }

        values
    }
}

/// The path in `HEAD:path` or `:0:path`. A word such as `:!path` or `:/text` has none.
fn path_in_revision(word: &Arg) -> Option<&str> {
    let (_, path) = word.value()?.rsplit_once(':')?;

    if path.is_empty() || path.starts_with(['!', '^', '(', '/']) || word.text.contains('{') {
        return None;
    }
    Some(path)
}

/// Whatever could be the value in a cluster such as `-wSfile`.
fn possible_values_in_cluster(arg: &Arg) -> Vec<Arg> {
    let mut values = Vec::new();
    let Some(mut rest) = arg.text.strip_prefix('-') else {
        return values;
    };

    while values.len() < MAX_CLUSTER_LETTERS
        && let Some(value) = rest.strip_prefix(|letter: char| letter.is_ascii_alphanumeric())
    {
        values.push(arg.with_text(value));
        rest = value;
    }

    values
}

fn is_listing_option(option: &GivenOption) -> bool {
    // Without an attached value, `--format --list new` would take `--list` for its value.
    if option.is_named("--sort --format") {
        return option.value.is_some();
    }

    option.is_named(LISTING_OPTIONS) || option.is_named(SELECTING_OPTIONS)
}
