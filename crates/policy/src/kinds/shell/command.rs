//! One simple command: its assignments, its redirections, and the program that it starts.

use std::path::{Path, PathBuf};

use super::analyser::{Analyser, Outcome};
use super::expansion::Arg;
use super::flow::BYTES_PER_STEP;
use super::syntax::{Token, Word};
use super::{Outline, Unanalysable, spellings};

/// A command whose words have been expanded.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// The `NAME=value` words before it, without the harmless ones.
    pub assignments: &'a [Arg],
    /// The program's name, and then its arguments.
    pub words: &'a [Arg],
    pub folder: &'a Path,
    pub input: &'a Input,
    /// Whether it has a redirection, which could fail and keep it from running.
    pub is_redirected: bool,
}

/// What a command gets on its standard input.
#[derive(Clone)]
pub enum Input {
    Unknown,
    /// A here-document or here-string.
    Text(Arg),
    File(PathBuf),
}

impl Input {
    /// The text, if the line itself gives it.
    pub fn text(&self) -> Option<&Arg> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// What a command's arguments say that it does.
#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    /// It changes nothing, and reads only the files that were recorded for it.
    OnlyReads,
    /// It does more, or may.
    DoesMore,
}

impl Behaviour {
    /// `OnlyReads` if the condition holds.
    pub fn only_reads_if(condition: bool) -> Self {
        if condition {
            Self::OnlyReads
        } else {
            Self::DoesMore
        }
    }
}

impl<'a> Invocation<'a> {
    /// A command with no assignments and no redirections.
    pub fn plain(words: &'a [Arg], folder: &'a Path) -> Self {
        Self {
            assignments: &[],
            words,
            folder,
            input: &Input::Unknown,
            is_redirected: false,
        }
    }

    /// Its options and operands, as far as they can be told without knowing the program.
    pub fn outline(&self) -> Outline {
        Outline::new(&Arg::literal(self.program()), self.args())
    }

    /// The program's name, without its folder.
    pub fn program(&self) -> &'a str {
        match self.words.first() {
            Some(name) => spellings::without_folder(&name.text),
            None => "",
        }
    }

    /// The words after the program's name.
    pub fn args(&self) -> &'a [Arg] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Whether the name is that of the system's program, and not of some `./ls`.
    pub fn is_system_program(&self) -> bool {
        let Some(name) = self.words.first() else {
            return false;
        };

        let folder = name.text.strip_suffix(self.program());
        let is_in_system_folder = matches!(folder, Some("" | "/bin/" | "/usr/bin/"));
        is_in_system_folder && !self.program().contains(char::is_uppercase)
    }

    /// The outcome of a command that leaves the shell in its folder.
    pub fn stays_in_folder(&self) -> Outcome {
        Outcome::in_folder(self.folder)
    }
}

impl Analyser<'_> {
    /// Expands the words of a simple command, and follows it.
    pub fn simple_command(&mut self, tokens: &[&Token], folder: &Path) -> Outcome {
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        let mut input = Input::Unknown;
        let mut has_name = false;
        let mut is_redirected = false;

        for token in tokens {
            if !self.spend(1) {
                return Outcome::default();
            }

            match token {
                Token::Word(word) => {
                    if !has_name && word.assigned_name().is_some() {
                        assignments.push(self.expand_unsplit(word, folder));
                        continue;
                    }

                    if !has_name && may_assign_array_element(word) {
                        self.report(Unanalysable::BracketsInCommandName);
                    }
                    has_name = true;
                    words.extend(self.expand(word, folder));
                }
                Token::Redirect(redirect) => {
                    is_redirected = true;
                    if redirect.operator.starts_with("<<") {
                        let text = self.expand_unsplit(&redirect.target, folder);
                        input = Input::Text(text);
                    } else {
                        self.record_redirection(redirect, folder, &mut input);
                    }
                }
                Token::Operator(_) => {}
            }
        }

        let invocation = Invocation {
            assignments: &[],
            words: &words,
            folder,
            input: &input,
            is_redirected,
        };
        self.follow_with_assignments(&assignments, invocation)
    }

    /// Follows a command with more variables set for it. With no command, they stay set.
    pub fn follow_with_assignments(
        &mut self,
        assignments: &[Arg],
        invocation: Invocation,
    ) -> Outcome {
        if invocation.words.is_empty() {
            for assignment in assignments {
                self.assign_in_shell(assignment);
            }
            return invocation.stays_in_folder();
        }

        let mut significant = invocation.assignments.to_vec();
        for assignment in assignments {
            if self.assignment_needs_rule(assignment, invocation.program()) {
                significant.push(assignment.clone());
            }
        }

        self.follow_command(Invocation {
            assignments: &significant,
            ..invocation
        })
    }

    /// Follows a command, and any command that it starts in turn.
    pub fn follow_command(&mut self, invocation: Invocation) -> Outcome {
        let Some(name) = invocation.words.first() else {
            return invocation.stays_in_folder();
        };

        let is_wildcard = name.source.contains(['*', '?']);
        if name.is_dynamic() || is_wildcard || name.text.contains(char::is_whitespace) {
            self.report(Unanalysable::DynamicCommand {
                word: name.source.to_string(),
            });
        }

        self.nested(|analyser| analyser.follow_program(invocation))
    }

    /// Adds a command to the analysis.
    pub fn record_command(&mut self, invocation: Invocation, behaviour: Behaviour) {
        // Printing a variable is no more routine than `printenv` is.
        let mut texts = invocation.words.iter().chain(invocation.input.text());
        let reveals_environment = texts.any(Arg::is_from_environment);
        let has_usual_environment =
            invocation.assignments.is_empty() && !self.history.changed_environment;

        let mut command = spellings::describe(invocation.assignments, invocation.words);
        command.routine = behaviour == Behaviour::OnlyReads
            && invocation.is_system_program()
            && has_usual_environment
            && !reveals_environment;

        if behaviour == Behaviour::DoesMore
            && let Some(outline) = command.outlines.first()
        {
            command.effects = self.effects_of(outline);
        }

        if !command.routine {
            self.history.changed_disk = true;
        }
        for word in invocation.words {
            self.spend(1 + word.text.len() / BYTES_PER_STEP);
        }

        self.analysis.commands.push(command);
    }
}

/// Bash reads `name[…]=` as one word whatever the brackets hold, and evaluates what they hold.
fn may_assign_array_element(first_word: &Word) -> bool {
    let is_test = matches!(first_word.bare_text(), Some("[" | "[["));

    first_word.source.contains('[') && !is_test
}
