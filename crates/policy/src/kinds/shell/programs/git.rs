//! Which uses of `git` only read, and what they read.

use std::path::{Path, PathBuf};

use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::Meaning;
use crate::kinds::shell::catalog::git::{
    GLOBAL_OPTIONS, HARMLESS_SETTING_PREFIXES, HARMLESS_SETTINGS, LISTING_OPTIONS, READING_OPTIONS,
    READING_SUBCOMMANDS, SELECTING_OPTIONS,
};
use crate::kinds::shell::command::{Behaviour, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::{Arguments, GivenOption};
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::{Entry, lists, path};

/// How many letters of a cluster may come before an attached value.
const MAX_CLUSTER_LETTERS: usize = 32;

/// A subcommand of Git with its arguments.
struct Subcommand<'a> {
    name: &'a str,
    args: &'a [Arg],
    arguments: Arguments,
    /// The folder that it runs in, after any `-C`.
    folder: PathBuf,
}

/// The repository that a folder is in.
#[derive(PartialEq)]
enum Repository {
    None,
    Ordinary {
        top: PathBuf,
    },
    /// Any folder with a `HEAD` may be one that the agent made, whose settings name commands to run.
    Bare,
}

impl Analyser<'_> {
    /// Records the files that a `git` command names or reads.
    pub(super) fn follow_git(&mut self, invocation: Invocation) -> Behaviour {
        let globals = Arguments::parse_leading(GLOBAL_OPTIONS, invocation.args());

        let mut folder = invocation.folder.to_owned();
        for other in globals.values(Meaning::WorkingFolder) {
            self.record_file(other, &folder, Access::List, Extent::Itself);
            folder.push(&other.text);
        }

        if globals.options.iter().any(may_name_command) {
            self.report(Unanalysable::GitSetting);
        }
        let is_plain = globals.options.iter().all(is_plain_global_option)
            && !invocation.words.iter().any(Arg::is_dynamic);

        let [name, args @ ..] = globals.operands.as_slice() else {
            return Behaviour::only_reads_if(is_plain);
        };
        let subcommand = Subcommand {
            name: &name.text,
            args,
            arguments: Arguments::parse(READING_OPTIONS, args),
            folder,
        };

        self.record_mentions(args, &subcommand.folder);
        if !subcommand.only_reads() {
            return Behaviour::DoesMore;
        }

        let behaviour = self.follow_reading_subcommand(&subcommand);
        if is_plain {
            behaviour
        } else {
            Behaviour::DoesMore
        }
    }

    fn follow_reading_subcommand(&mut self, subcommand: &Subcommand) -> Behaviour {
        let folder = subcommand.folder.as_path();
        let arguments = &subcommand.arguments;
        let repository = self.repository(folder);

        self.record_option_files(&arguments.options, folder);
        if subcommand.may_run_program() {
            self.report(Unanalysable::GitRunsProgram);
        }

        let extent = self.extent_of_reading(subcommand, &repository);
        for word in subcommand.possible_files() {
            if !word.text.is_empty() && self.exists(&folder.join(&word.text)) {
                self.record_file(&word, folder, Access::Read, extent);
            }
        }
        if subcommand.name == "grep" && subcommand.reads_untracked_files() {
            self.record_path(folder, Access::Read, Extent::Tree);
        }

        let options_do_more = arguments.has(Meaning::Opaque) || arguments.has(Meaning::OutputFile);
        Behaviour::only_reads_if(!options_do_more && repository != Repository::Bare)
    }

    /// Whether the subcommand reads all that is in a folder, and not only what Git tracks there.
    fn extent_of_reading(&self, subcommand: &Subcommand, repository: &Repository) -> Extent {
        if !matches!(subcommand.name, "diff" | "grep") {
            return Extent::Itself;
        }
        let Repository::Ordinary { top } = repository else {
            return Extent::Tree;
        };
        if subcommand.reads_untracked_files() {
            return Extent::Tree;
        }

        // `git diff` compares any two folders when one of them is outside the repository.
        if subcommand.name == "diff" {
            for operand in &subcommand.arguments.operands {
                let resolved = path::resolve(&subcommand.folder.join(&operand.text), self.facts);
                if !resolved.is_ok_and(|path| path.starts_with(top)) {
                    return Extent::Tree;
                }
            }
        }

        Extent::Itself
    }

    fn repository(&self, folder: &Path) -> Repository {
        if self.history.made_repository {
            return Repository::Bare;
        }

        let folder = path::resolve(folder, self.facts).unwrap_or_else(|_| folder.to_owned());
        for ancestor in folder.ancestors() {
            // In a linked worktree or a submodule, `.git` is a file.
            let dot_git = ancestor.join(".git");
            if self.exists(&dot_git.join("HEAD")) || self.entry(&dot_git) == Some(Entry::File) {
                let top = ancestor.to_owned();
                return Repository::Ordinary { top };
            }

            if self.exists(&ancestor.join("HEAD")) {
                return Repository::Bare;
            }
        }

        Repository::None
    }
}

impl Subcommand<'_> {
    fn only_reads(&self) -> bool {
        let first_operand = self.arguments.operands.first();
        let action = first_operand.map(|operand| operand.text.as_str());
        let mut options = self.arguments.options.iter();

        match self.name {
            "branch" | "tag" => {
                let names_nothing_new =
                    action.is_none() || self.arguments.has_named(SELECTING_OPTIONS);
                names_nothing_new && options.all(is_listing_option)
            }
            "reflog" => matches!(action, None | Some("show")),
            "remote" => matches!(action, None | Some("get-url")),
            "stash" => {
                // In `git stash -p list`, the option makes `list` a path to stash.
                let is_plain = |option: &GivenOption| {
                    option.follows_operand && option.is_named("-p --stat --oneline")
                };
                matches!(action, Some("list" | "show")) && options.all(is_plain)
            }
            "worktree" => action == Some("list"),
            name => lists(READING_SUBCOMMANDS, name),
        }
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

    /// The operands, and whatever could be the value of an option.
    fn possible_files(&self) -> Vec<Arg> {
        let mut words = self.arguments.operands.clone();

        for option in &self.arguments.options {
            if option.meaning.is_none()
                && let Some(value) = &option.value
            {
                words.push(value.clone());
            }
        }
        for arg in self.args {
            words.extend(possible_attached_values(arg));
        }

        words
    }
}

/// Whatever could be the value in a cluster such as `-wSfile`.
fn possible_attached_values(arg: &Arg) -> Vec<Arg> {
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

/// Whether an option before the subcommand leaves Git in the usual repository and settings.
fn is_plain_global_option(option: &GivenOption) -> bool {
    let is_listed_as_plain = matches!(
        option.meaning,
        Some(Meaning::Switch | Meaning::WorkingFolder)
    );

    is_listed_as_plain || is_harmless_setting(option)
}

fn may_name_command(option: &GivenOption) -> bool {
    option.is_named("-c --config-env --exec-path") && !is_harmless_setting(option)
}

fn is_harmless_setting(option: &GivenOption) -> bool {
    let ("-c", Some(setting)) = (option.name.as_str(), &option.value) else {
        return false;
    };
    if !setting.is_dynamic() && lists(HARMLESS_SETTINGS, &setting.text) {
        return true;
    }

    let lowercase = setting.text.to_ascii_lowercase();
    let mut prefixes = HARMLESS_SETTING_PREFIXES.split_ascii_whitespace();
    prefixes.any(|prefix| lowercase.starts_with(prefix))
}
