//! Commands such as `npx` and `ssh`, which run a command that cannot be followed exactly.
//!
//! Whatever among their arguments looks like a command is followed so that deny and ask rules reach
//! it. An allow rule must cover the whole runner.

use std::mem;
use std::path::Path;

use crate::kinds::shell::analyser::{Analyser, Outcome};
use crate::kinds::shell::catalog::wrappers::{Place, RUNNERS, Runner};
use crate::kinds::shell::command::{Behaviour, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::{Access, File, Unanalysable, spellings};

impl Analyser<'_> {
    /// Follows a runner that the catalog lists. Returns `None` for any other command.
    pub(super) fn follow_runner(&mut self, invocation: Invocation) -> Option<Outcome> {
        let runner = RUNNERS
            .iter()
            .find(|runner| is_use_of(runner, invocation))?;

        let word_count = runner.words.split(' ').count();
        let args = &invocation.words[word_count..];
        let candidates = spellings::subcommand_starts(args, runner.own_operands);

        let position = self.record_runner(invocation);
        match runner.place {
            Place::Here => self.follow_local_candidates(position, &candidates, invocation.folder),
            // The files are those of another machine.
            Place::Elsewhere => {
                self.follow_candidates(position, &candidates, invocation.folder);
            }
        }

        Some(invocation.stays_in_folder())
    }

    /// Makes the line ask, since what this command runs cannot be told from its arguments.
    pub(super) fn follow_opaque_wrapper(&mut self, invocation: Invocation) {
        self.report(Unanalysable::OpaqueWrapper {
            program: invocation.program().to_owned(),
        });

        let mut candidates = spellings::subcommand_starts(invocation.args(), 0);
        candidates.extend(spellings::subcommand_starts(invocation.args(), 1));
        if let Some(input) = invocation.input.text() {
            candidates.push(std::slice::from_ref(input));
        }

        let position = self.record_runner(invocation);
        self.follow_local_candidates(position, &candidates, invocation.folder);
    }

    /// Records the runner itself, and returns its position among the commands.
    fn record_runner(&mut self, runner: Invocation) -> usize {
        let position = self.analysis.commands.len();

        self.record_command(runner, Behaviour::DoesMore);
        self.record_mentions(runner.args(), runner.folder);
        position
    }

    /// Follows what the command at `position` may run on this machine. Rules apply to the files of
    /// those commands. The scope does not, since it is not certain that they run, or where.
    pub(super) fn follow_local_candidates(
        &mut self,
        position: usize,
        candidates: &[&[Arg]],
        folder: &Path,
    ) {
        for mut file in self.follow_candidates(position, candidates, folder) {
            file.access = match file.access {
                Access::Stat | Access::List => continue,
                Access::Read | Access::Mention => Access::Mention,
                Access::Write | Access::Overwrite | Access::MayChange => Access::MayChange,
            };
            self.analysis.files.push(file);
        }
    }

    /// Follows each list of words that may be what the command at `position` runs. Their files are
    /// returned, and not recorded.
    fn follow_candidates(
        &mut self,
        position: usize,
        candidates: &[&[Arg]],
        folder: &Path,
    ) -> Vec<File> {
        let files = mem::take(&mut self.analysis.files);
        let unanalysable = mem::take(&mut self.analysis.unanalysable);
        let history = mem::take(&mut self.history);

        for words in candidates {
            if !self.spend(words.len()) {
                break;
            }
            self.follow_candidate(words, folder);
        }

        self.history = history;
        self.merge_later_commands_into(position);

        // A rule for the runner vouches for all that it runs, but for what may need a person's yes.
        for reason in mem::replace(&mut self.analysis.unanalysable, unanalysable) {
            if matches!(
                reason,
                Unanalysable::DynamicEffect { .. } | Unanalysable::TooDeep
            ) {
                self.report(reason);
            }
        }

        // If the limit was passed meanwhile, this reports it again.
        self.spend(0);
        mem::replace(&mut self.analysis.files, files)
    }

    fn follow_candidate(&mut self, words: &[Arg], folder: &Path) {
        let Some(name) = words.first() else {
            return;
        };

        let is_shell_text = name.text.contains([' ', '\t', '\n', ';', '|', '&']);
        if is_shell_text {
            self.follow_text(&name.text, folder);
            return;
        }

        let mut words = words.to_vec();
        words[0] = name.with_text(without_version(&name.text));
        self.follow_command(Invocation::plain(&words, folder));
    }
}

fn is_use_of(runner: &Runner, invocation: Invocation) -> bool {
    let args = invocation.args().iter().map(Arg::shown);
    let mut given = std::iter::once(invocation.program()).chain(args);

    runner
        .words
        .split(' ')
        .all(|word| given.next() == Some(word))
}

/// `npx aws@latest` runs `aws`. A leading `@` starts the scope of a package.
fn without_version(package: &str) -> &str {
    match package.rsplit_once('@') {
        None | Some(("", _)) => package,
        Some((name, _)) => name,
    }
}
