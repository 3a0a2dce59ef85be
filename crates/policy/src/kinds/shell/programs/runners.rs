//! Commands such as `npx` and `ssh`, which run a command that cannot be followed exactly.
//!
//! Whatever among their arguments looks like a command is followed so that deny and ask rules reach
//! it. An allow rule must cover the whole runner.

use crate::kinds::shell::analyser::{Analyser, Outcome};
use crate::kinds::shell::catalog::wrappers::{RUNNERS, Runner};
use crate::kinds::shell::command::{Behaviour, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::{Unanalysable, spellings};

impl Analyser<'_> {
    /// Follows a runner that the catalog lists. Returns `None` for any other command.
    pub(super) fn follow_runner(&mut self, invocation: Invocation) -> Option<Outcome> {
        let runner = RUNNERS
            .iter()
            .find(|runner| is_use_of(runner, invocation))?;

        let word_count = runner.words.split(' ').count();
        let args = &invocation.words[word_count..];
        let candidates = spellings::subcommand_starts(args, runner.own_operands);

        self.follow_candidates(invocation, &candidates);
        Some(invocation.stays_in_folder())
    }

    /// Makes the line ask, since what this command runs cannot be told from its arguments.
    pub(super) fn follow_opaque_wrapper(&mut self, invocation: Invocation) {
        self.report(Unanalysable::OpaqueWrapper {
            program: invocation.program().to_owned(),
        });

        let mut candidates = spellings::subcommand_starts(invocation.args(), 0);
        candidates.extend(spellings::subcommand_starts(invocation.args(), 1));
        if let Some(input) = invocation.input {
            candidates.push(std::slice::from_ref(input));
        }

        self.follow_candidates(invocation, &candidates);
    }

    /// Records a runner, with each list of words that may be the command that it runs.
    fn follow_candidates(&mut self, runner: Invocation, candidates: &[&[Arg]]) {
        let position = self.analysis.commands.len();
        self.record_command(runner, Behaviour::DoesMore);
        self.record_mentions(runner.args(), runner.folder);

        // Only the commands are kept, since the files may be those of another machine.
        let files = std::mem::take(&mut self.analysis.files);
        let unanalysable = std::mem::take(&mut self.analysis.unanalysable);
        let history = std::mem::take(&mut self.history);

        for words in candidates {
            if !self.spend(words.len()) {
                break;
            }
            self.follow_candidate(runner, words);
        }

        self.analysis.files = files;
        self.history = history;

        // A rule for the runner vouches for all that it runs, but for what may need a person's yes.
        for reason in std::mem::replace(&mut self.analysis.unanalysable, unanalysable) {
            if matches!(reason, Unanalysable::DynamicEffect { .. }) {
                self.report(reason);
            }
        }

        // If the limit was passed meanwhile, this reports it again.
        self.spend(0);
        self.merge_later_commands_into(position);
    }

    fn follow_candidate(&mut self, runner: Invocation, words: &[Arg]) {
        let Some(name) = words.first() else {
            return;
        };

        let is_shell_text = name.text.contains([' ', '\t', '\n', ';', '|', '&']);
        if is_shell_text {
            self.follow_text(&name.text, runner.folder);
            return;
        }

        let mut words = words.to_vec();
        words[0] = name.with_text(without_version(&name.text));
        self.follow_command(Invocation {
            assignments: &[],
            words: &words,
            input: None,
            ..runner
        });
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
