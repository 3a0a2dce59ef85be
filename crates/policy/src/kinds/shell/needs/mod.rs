//! What a command needs that the sandbox does not give, and what it would run outside.

mod checkouts;
mod markers;
mod project_code;
mod remotes;
mod words;

use std::path::{Path, PathBuf};

pub use self::checkouts::{Checkout, CheckoutKind};
pub use self::markers::{Marker, markers};
pub use self::project_code::project_code;
pub use self::words::{plain_commands, starts_background_job};
use super::catalog::leaving::{DELETING_FILES, GIT_SIGNS, NEEDS, STARTING_PROCESSES};
use super::{Certainty, Command, Outline, Unanalysable, effects};
use crate::Effect;
use crate::kinds::git::{Config, Repository, Setting};
use crate::kinds::{Facts, lists, path};

/// How many subcommands may stand before a `--help` that makes a command harmless.
const MAX_SUBCOMMANDS: usize = 3;

/// Something that only a command outside the sandbox has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The user's keys, tokens or signed-in sessions.
    Credentials,
    Privileges,
    /// A daemon of this machine, such as Docker's.
    Services,
    Desktop,
    /// Processes that no contained command started.
    Processes,
}

/// What one command needs from beyond its project.
#[derive(Default)]
pub struct Needs {
    pub outside: Option<Need>,
    /// The repositories on this machine that it fetches from or pushes to.
    pub repositories: Vec<PathBuf>,
    /// The addresses that it pushes to.
    pub destinations: Vec<String>,
    pub checkouts: Vec<Checkout>,
}

impl Command {
    /// Works out what it plainly needs. What depends on a word that is known only when the line
    /// runs is left to the sandbox.
    pub fn needs(&self, home: &Path, facts: &dyn Facts) -> Needs {
        let mut needs = Needs::default();
        if self.routine {
            return needs;
        }

        for outline in &self.outlines {
            let prints_version =
                outline.operands().is_empty() && outline.certainly_has_option("--version");
            if prints_version || outline.only_asks_for_help(MAX_SUBCOMMANDS) {
                continue;
            }

            needs.outside = needs.outside.or_else(|| self.listed_need(outline));
            if outline.program() == "git" {
                needs
                    .checkouts
                    .extend(checkouts::named_by(outline, &self.folder));
                self.add_needs_of_git(outline, home, facts, &mut needs);
            }
        }
        needs
    }

    /// Whether it starts processes that outlive it, and that later commands of the line may seek.
    pub fn starts_processes(&self) -> bool {
        let mut outlines = self.outlines.iter();
        outlines.any(|outline| is_any_of(outline, STARTING_PROCESSES))
    }

    /// Whether it deletes something other than files, such as a database or a remote branch.
    pub fn deletes_more_than_files(&self) -> bool {
        let mut outlines = self.outlines.iter();

        outlines.any(|outline| {
            effects::certainly_has(outline, Effect::Delete)
                && !lists(DELETING_FILES, outline.program())
        })
    }

    /// The setting that it gives a value or takes away, if it is a `git config`.
    pub fn git_setting(&self) -> Option<Setting> {
        let mut outlines = self.outlines.iter();
        let config = outlines.find(|outline| is_any_of(outline, &["git config"]))?;

        let operands = config.operands();
        let mut words = operands.iter().map(|operand| operand.text);
        let name = words.find(|word| word.contains('.') && !word.starts_with(['.', '/']))?;

        let (section, _) = name.split_once('.')?;
        let (_, key) = name.rsplit_once('.')?;
        Some(Setting {
            key: format!("{section}.{key}").to_ascii_lowercase(),
            subsection: String::new(),
            value: words.next().unwrap_or_default().to_owned(),
        })
    }

    fn listed_need(&self, outline: &Outline) -> Option<Need> {
        if outline.program() == "kill" && self.only_kills_own_jobs() {
            return None;
        }

        let listed = NEEDS.iter().find(|(_, usages)| is_any_of(outline, usages));
        if let Some((need, _)) = listed {
            return Some(*need);
        }

        // Where `git push` leads is looked up.
        let is_push = is_any_of(outline, &["git push"]);
        let publishes = !is_push && effects::certainly_has(outline, Effect::Publish);
        publishes.then_some(Need::Credentials)
    }

    /// Whether it names only jobs such as `%1`, and variables such as `$!`. No client keeps a
    /// variable from one line to the next, so this line has set it.
    fn only_kills_own_jobs(&self) -> bool {
        let words = self.written.split(' ').skip(1);
        let mut targets = words.filter(|word| !word.starts_with('-'));

        let is_redirection = |word: &str| word.contains(['<', '>']);
        let is_variable = |word: &str| word.starts_with('$') && !word.starts_with("$(");

        targets.all(|word| {
            word.starts_with('%') || is_variable(word.trim_matches('"')) || is_redirection(word)
        })
    }

    fn add_needs_of_git(&self, git: &Outline, home: &Path, facts: &dyn Facts, needs: &mut Needs) {
        let signing = GIT_SIGNS
            .iter()
            .find(|(usage, ..)| is_any_of(git, &[usage]));
        if signing.is_none() && !remotes::may_connect(git) {
            return;
        }

        let repository = self.repository(facts);
        let config = Config::read(repository.as_ref(), home, facts).unwrap_or_default();

        if let Some((_, options, key)) = signing
            && self.signs(git, options, key, &config)
        {
            needs.outside.get_or_insert(Need::Credentials);
        }

        let top = repository.as_ref().map_or(&self.folder, |found| &found.top);
        let place = remotes::Place {
            folder: &self.folder,
            top,
            config: &config,
            facts,
        };
        place.add_needs(git, needs);
    }

    fn signs(&self, git: &Outline, options: &str, key: &str, config: &Config) -> bool {
        let has = |option: &str| git.has_option(option) == Certainty::Yes;
        if options.split_ascii_whitespace().any(has) {
            return true;
        }

        let makes_nothing = ["--abort", "--quit", "--list", "--delete", "--ff-only"];
        let is_turned_off = self
            .text
            .to_ascii_lowercase()
            .contains(&format!("{key}=false"));
        if is_turned_off || has("--no-gpg-sign") || has("--no-sign") {
            return false;
        }

        let is_true = |value: &&str| lists("true yes on 1", &value.to_ascii_lowercase());
        config.values(key).last().is_some_and(is_true) && !makes_nothing.into_iter().any(has)
    }

    /// The repository that it runs in.
    pub fn repository(&self, facts: &dyn Facts) -> Option<Repository> {
        let folder = path::resolve(&self.folder, facts).ok()?;
        Repository::containing(&folder, facts)
    }
}

impl Unanalysable {
    /// Whether `line`, for which this was reported, may run a command that its analysis lacks.
    pub fn may_hide_command(&self, line: &str) -> bool {
        match self {
            // The commands of these are all listed. Only what they do to files is in doubt.
            Self::TooManyFolders
            | Self::TooManyFilesToCopy
            | Self::UnsupportedSyntax
            | Self::RedirectionSetsVariable
            | Self::FunctionDefinition
            | Self::SensitiveVariable { .. }
            | Self::DynamicArgument { .. }
            | Self::DynamicFile { .. }
            | Self::DynamicEffect { .. }
            | Self::DynamicFolder
            | Self::FindRunsInEachFolder
            | Self::LoopChangesFolder
            | Self::OddListedName
            | Self::UnpredictableWildcard
            | Self::WildcardMatchesInvalidName
            | Self::WildcardOrderMatters { .. }
            | Self::OpaqueScript { .. }
            | Self::UnseenPatch
            | Self::UnseenArchive
            | Self::FileOnOtherDescriptor
            | Self::NetworkRedirection
            | Self::PathThroughNewLink { .. }
            | Self::Race
            | Self::Path(_) => false,

            Self::Arithmetic | Self::ComplexParameterExpansion => {
                let without_arithmetic = line.replace("$((", "");
                without_arithmetic.contains("$(") || without_arithmetic.contains('`')
            }
            Self::EvaluatingBuiltin { program } => lists("alias enable eval fc hash", program),
            _ => true,
        }
    }
}

fn is_any_of(outline: &Outline, usages: &[&str]) -> bool {
    let mut usages = usages.iter();
    usages.any(|usage| outline.is_use_of(usage) == Certainty::Yes)
}
