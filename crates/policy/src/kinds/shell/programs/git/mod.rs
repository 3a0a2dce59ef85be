//! Which files a `git` command reads and changes.

mod changing;
mod pathspecs;
mod reading;

use std::path::{Path, PathBuf};

use crate::kinds::git::{Config, Repository};
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::Meaning;
use crate::kinds::shell::catalog::git::{
    GLOBAL_OPTIONS, HARMLESS_SETTING_PREFIXES, HARMLESS_SETTINGS, READING_OPTIONS, TAKING_REVISIONS,
};
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::{Arguments, GivenOption};
use crate::kinds::shell::{Access, Certainty, Outline, Unanalysable};
use crate::kinds::{lists, path};

/// A subcommand of Git with its arguments.
struct Subcommand<'a> {
    name: &'a str,
    args: &'a [Arg],
    arguments: Arguments,
    /// The command from `git` on, without the options before the subcommand.
    outline: Outline,
    /// The folder that it runs in, after any `-C`.
    folder: PathBuf,
    location: Location,
    input: &'a Input,
}

/// What kind of place a command runs in.
enum Location {
    WorkingTree(Repository),
    /// Any folder with a `HEAD` may be one that the agent made, with settings that run commands.
    BareRepository,
    NoRepository,
}

impl Analyser<'_> {
    /// Records a `git` command and its files.
    pub(super) fn follow_git(&mut self, invocation: Invocation) {
        let globals = Arguments::parse_leading(GLOBAL_OPTIONS, invocation.args());
        let folder = self.folder_of_git(&globals, invocation.folder);

        if globals.options.iter().any(may_name_command) {
            self.report(Unanalysable::GitSetting);
        }
        let is_plain = globals.options.iter().all(is_plain_global_option)
            && has_fixed_meaning(invocation.words, &globals);

        let [name, args @ ..] = globals.operands.as_slice() else {
            self.record_command(invocation, Behaviour::only_reads_if(is_plain));
            return;
        };
        let subcommand = Subcommand {
            name: &name.text,
            args,
            arguments: Arguments::parse(READING_OPTIONS, args),
            outline: Outline::new(&invocation.words[0], &globals.operands),
            location: self.location(&folder),
            folder,
            input: invocation.input,
        };

        self.record_shown_contents(&subcommand);
        if subcommand.only_reads() {
            let only_reads = self.follow_reading_subcommand(&subcommand) == Behaviour::OnlyReads;
            self.record_command(invocation, Behaviour::only_reads_if(only_reads && is_plain));
            return;
        }

        self.follow_changing_subcommand(&subcommand);

        // An alias is followed too, so that it hides nothing from rules and has its effects.
        let expansions = self.alias_expansions(&subcommand);
        let candidates: Vec<&[Arg]> = expansions.iter().map(Vec::as_slice).collect();
        let position = self.analysis.commands.len();
        let in_its_folder = Invocation {
            folder: &subcommand.folder,
            ..invocation
        };
        self.record_command(in_its_folder, Behaviour::DoesMore);
        self.follow_local_candidates(position, &candidates, &subcommand.folder);
    }

    /// The folder that the options before the subcommand make Git work in.
    fn folder_of_git(&mut self, globals: &Arguments, start: &Path) -> PathBuf {
        let mut folder = start.to_owned();

        for other in globals.values(Meaning::WorkingFolder) {
            self.record_file(other, &folder, Access::List, Extent::Itself);
            folder.push(&other.text);
        }

        // Which files another working tree holds is not followed, so any of them may change.
        for option in &globals.options {
            if option.is_named("--work-tree")
                && let Some(top) = &option.value
            {
                self.record_file(top, &folder, Access::Write, Extent::Tree);
            }
        }

        folder
    }

    fn location(&self, folder: &Path) -> Location {
        if self.history.made_repository {
            return Location::BareRepository;
        }

        let folder = path::resolve(folder, self.facts).unwrap_or_else(|_| folder.to_owned());
        for ancestor in folder.ancestors() {
            if let Some(repository) = Repository::at(ancestor, self.facts) {
                return Location::WorkingTree(repository);
            }
            if self.exists(&ancestor.join("HEAD")) {
                return Location::BareRepository;
            }
        }

        Location::NoRepository
    }

    /// The commands that a subcommand may stand for, if Git's settings make it an alias.
    fn alias_expansions(&mut self, subcommand: &Subcommand) -> Vec<Vec<Arg>> {
        let Ok(config) = Config::read(subcommand.repository(), self.home, self.facts) else {
            self.report(Unanalysable::GitSetting);
            return Vec::new();
        };

        let mut expansions = Vec::new();
        let key = format!("alias.{}", subcommand.name.to_ascii_lowercase());
        for alias in config.values(&key) {
            let mut text = match alias.strip_prefix('!') {
                Some(shell_text) => shell_text.to_owned(),
                None => format!("git {alias}"),
            };

            for arg in subcommand.args {
                text.push(' ');
                text.push_str(&arg.as_shell_word());
            }
            expansions.push(vec![Arg::literal(&text)]);
        }

        expansions
    }
}

impl Subcommand<'_> {
    fn repository(&self) -> Option<&Repository> {
        match &self.location {
            Location::WorkingTree(repository) => Some(repository),
            Location::BareRepository | Location::NoRepository => None,
        }
    }

    /// The top of the working tree, or else the folder that the command runs in.
    fn top(&self) -> &Path {
        match self.repository() {
            Some(repository) => &repository.top,
            None => &self.folder,
        }
    }

    /// The first operand, such as the `pop` of `git stash pop`.
    fn action(&self) -> Option<&str> {
        let first_operand = self.arguments.operands.first()?;

        Some(&first_operand.text)
    }

    /// Whether it has one of these options, in any spelling.
    fn has_option(&self, names: &str) -> bool {
        let mut names = names.split_ascii_whitespace();

        names.any(|name| self.outline.has_option(name) == Certainty::Yes)
    }
}

/// Whether every word is known, but for revisions that are given to a subcommand which takes them.
fn has_fixed_meaning(words: &[Arg], globals: &Arguments) -> bool {
    let mut revision_count = 0;

    if let [name, args @ ..] = globals.operands.as_slice()
        && lists(TAKING_REVISIONS, name.shown())
    {
        revision_count = args.iter().filter(|arg| arg.is_revision()).count();
    }

    words.iter().filter(|word| word.is_dynamic()).count() == revision_count
}

/// Whether an option before the subcommand leaves Git in the usual repository and settings.
fn is_plain_global_option(option: &GivenOption) -> bool {
    let is_listed_as_plain = matches!(
        option.meaning,
        Some(Meaning::Switch | Meaning::WorkingFolder)
    );

    is_listed_as_plain || is_harmless_setting(option)
}

/// `--git-dir` can name a folder that the agent made, with settings of its own.
fn may_name_command(option: &GivenOption) -> bool {
    option.is_named("-c --config-env --exec-path --git-dir") && !is_harmless_setting(option)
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
