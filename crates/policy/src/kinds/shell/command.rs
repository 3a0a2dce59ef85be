//! One simple command: its assignments, its redirections, and the program that it starts.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::analyser::{Analyser, Outcome};
use super::expansion::{Arg, Listing};
use super::flow::BYTES_PER_STEP;
use super::syntax::{Redirect, Token, Word};
use super::{Outline, Unanalysable, catalog, spellings};
use crate::kinds::lists;

/// Commands that never read their standard input.
const IGNORING_INPUT: &str = ": [ [[ basename break continue dirname echo ls printf stat test true";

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
    /// The shell's own input, or anything else.
    Unknown,
    /// A pipe or an open file whose contents are not known.
    Stream,
    /// A pipe from a command that prints paths.
    Listing(Rc<Listing>),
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
    /// It only reads and edits the files that were recorded for it.
    OnlyEdits,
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

    /// Whether it may read from the standard input that it inherits.
    fn may_read_input(&self) -> bool {
        let has_own_input = matches!(self.input, Input::Text(_) | Input::File(_) | Input::Stream);
        if has_own_input || lists(IGNORING_INPUT, self.program()) {
            return false;
        }

        // A familiar program reads its input only if it is given no file, or is told to.
        let is_file = |arg: &Arg| arg.listing().is_some() && !arg.may_split();
        let is_input = |arg: &Arg| arg.text.ends_with('-') || arg.text.contains("/dev/");
        let reads_operands =
            catalog::program(self.program()).is_some_and(catalog::Program::reads_operands);
        !reads_operands || !self.args().iter().any(is_file) || self.args().iter().any(is_input)
    }

    /// The outcome of a command that leaves the shell in its folder.
    pub fn stays_in_folder(&self) -> Outcome {
        Outcome::in_folder(self.folder)
    }
}

impl Analyser<'_> {
    /// Expands the words of a simple command, and follows it.
    pub fn simple_command(&mut self, tokens: &[&Token], folder: &Path, input: &Input) -> Outcome {
        if !self.spend(tokens.len()) {
            return Outcome::default();
        }

        let (assignment_words, command_words) = split_words(tokens);
        self.record_as_typed(&assignment_words, &command_words);
        let words = self.expand_command(&command_words, folder);

        // Shells differ on whether a redirection sees the assignments beside it.
        let mut assignments = Vec::new();
        for word in assignment_words {
            assignments.push(self.expand_unsplit(word, folder));
            self.variables
                .forget(word.assigned_name().unwrap_or_default());
        }

        let mut input = input.clone();
        let mut redirects = Vec::new();
        for token in tokens {
            if let Token::Redirect(redirect) = token {
                self.follow_redirection(redirect, folder, &mut input);
                redirects.push(redirect);
            }
        }

        let invocation = Invocation {
            assignments: &[],
            words: &words,
            folder,
            input: &input,
            is_redirected: !redirects.is_empty(),
        };
        let position = self.analysis.commands.len();
        let mark = self.variables.mark();
        let mut outcome = self.follow_with_assignments(&assignments, invocation);

        // If a redirection fails, the command does not run, and sets nothing.
        if invocation.is_redirected {
            self.variables.forget_since(mark);
        }

        let is_routine = matches!(&self.analysis.commands[position..], [only] if only.routine);
        outcome.printed = None;
        if is_routine && redirects.into_iter().all(discards_errors) {
            outcome.printed = self.output_of(invocation);
        }
        outcome
    }

    fn record_as_typed(&mut self, assignments: &[&Word], words: &[&Word]) {
        if words.is_empty() {
            return;
        }

        let all = assignments.iter().chain(words);
        let sources: Vec<&str> = all.map(|word| &*word.source).collect();
        self.analysis.typed_commands.push(sources.join(" "));
    }

    fn expand_command(&mut self, words: &[&Word], folder: &Path) -> Vec<Arg> {
        if words
            .first()
            .is_some_and(|name| may_assign_array_element(name))
        {
            self.report(Unanalysable::BracketsInCommandName);
        }

        let mut args = Vec::new();
        for word in words {
            args.extend(self.expand(word, folder));
        }

        args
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

        // With other separators, `read` may take a part of a listed path for the whole.
        let sets_separators =
            |assignment: &Arg| assignment.text.starts_with("IFS") && !assignment.is("IFS=");
        let mut input = invocation.input;
        if matches!(input, Input::Listing(_)) && assignments.iter().any(sets_separators) {
            input = &Input::Unknown;
        }

        self.follow_command(Invocation {
            assignments: &significant,
            input,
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
        command.folder = invocation.folder.to_owned();
        let is_as_it_seems =
            invocation.is_system_program() && has_usual_environment && !reveals_environment;
        command.routine = is_as_it_seems && behaviour == Behaviour::OnlyReads;
        command.only_edits = is_as_it_seems && behaviour == Behaviour::OnlyEdits;

        if behaviour == Behaviour::DoesMore
            && let Some(outline) = command.outlines.first()
        {
            command.effects = self.effects_of(outline);
        }

        if invocation.may_read_input() {
            self.history.input_readers += 1;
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

/// The assignments that a command starts with, and its other words.
fn split_words<'a>(tokens: &[&'a Token]) -> (Vec<&'a Word>, Vec<&'a Word>) {
    let mut assignments = Vec::new();
    let mut words = Vec::new();

    for token in tokens {
        let Token::Word(word) = token else {
            continue;
        };

        if words.is_empty() && word.assigned_name().is_some() {
            assignments.push(word);
        } else {
            words.push(word);
        }
    }

    (assignments, words)
}

/// Whether it is `2>/dev/null`, which leaves the standard output as it is.
fn discards_errors(redirect: &Redirect) -> bool {
    redirect.descriptor.as_deref() == Some("2") && redirect.target.source == "/dev/null"
}
