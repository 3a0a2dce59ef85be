//! Follows lists and pipelines, and tracks the folders that the shell may be in.

use std::mem;
use std::path::Path;

use brush_parser::ast::{
    self, AndOr, AndOrList, CommandPrefixOrSuffixItem, CompoundCommand, CompoundList,
    IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator,
};

use super::Unanalysable;
use super::analyser::{Analyser, Folders, Outcome};
use super::command::Input;
use super::expansion::{Content, Dynamic, Value};
use super::syntax::{self, Token, grammar};
use super::variables::Variables;

/// How many working folders are followed side by side.
const MAX_FOLDERS: usize = 8;

/// Reading this much text counts as one step of work.
pub const BYTES_PER_STEP: usize = 128;

impl Analyser<'_> {
    /// Follows shell text: the line itself, or what it hands to `sh -c` or `eval`.
    pub fn follow_text(&mut self, text: &str, folder: &Path) -> Outcome {
        self.follow_text_with(Variables::default(), text, folder)
    }

    /// Follows shell text that starts with these variables. Those of the present shell are left
    /// out, since they may not be exported.
    pub fn follow_text_with(&mut self, variables: Variables, text: &str, folder: &Path) -> Outcome {
        if !self.spend(text.len() / BYTES_PER_STEP) {
            return Outcome::default();
        }

        let (script, unanalysable) = syntax::tokenize(text);
        for reason in unanalysable {
            self.report(reason);
        }

        let outer_variables = mem::replace(&mut self.variables, variables);
        let outcome = self.follow_script(&script, folder);
        self.variables = outer_variables;

        outcome
    }

    /// Follows the tokens of a line or of a substitution.
    pub fn follow_script(&mut self, script: &[Token], folder: &Path) -> Outcome {
        let flow = Flow {
            script,
            input: &Input::Unknown,
        };

        self.nested(|analyser| flow.script(analyser, folder))
    }
}

/// Walks the tree of one script. Each method takes the folders that a part may start in.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    /// The tokens that the placeholders in the tree stand for.
    pub script: &'a [Token],
    /// What a pipe gives the present part to read.
    pub input: &'a Input,
}

impl<'a> Flow<'a> {
    fn script(self, analyser: &mut Analyser, folder: &Path) -> Outcome {
        let start = Folders::from([folder.to_owned()]);
        let mut outcome = Outcome::in_folder(folder);

        let Some(program) = grammar::parse(self.script) else {
            analyser.report(Unanalysable::UnsupportedSyntax);
            self.fragments(analyser, folder);
            return outcome;
        };

        for list in &program.complete_commands {
            let folders = or_if_unreachable(outcome.into_folders(), &start);
            outcome = self.list(analyser, list, &folders);
        }

        // What the last command prints is all the output only if it is the only command.
        if !matches!(program.complete_commands.as_slice(), [list] if list.0.len() == 1) {
            outcome.printed = None;
        }

        outcome
    }

    /// Takes whatever lies between two operators for a command, so that deny rules still reach a
    /// line that does not parse.
    fn fragments(self, analyser: &mut Analyser, folder: &Path) {
        for fragment in self
            .script
            .split(|token| matches!(token, Token::Operator(_)))
        {
            let tokens = fragment.iter().skip_while(|token| is_keyword(token));
            let tokens: Vec<&Token> = tokens.collect();

            analyser.conditionally(|analyser| analyser.simple_command(&tokens, folder, self.input));
        }
    }

    /// Follows commands that are joined by `;`, `&` or line breaks.
    pub fn list(self, analyser: &mut Analyser, list: &CompoundList, start: &Folders) -> Outcome {
        let mut outcome = Outcome::in_any_of(start.clone());

        for ast::CompoundListItem(chain, separator) in &list.0 {
            let folders = or_if_unreachable(outcome.into_folders(), start);

            outcome = match separator {
                SeparatorOperator::Sequence => self.chain(analyser, chain, &folders),
                SeparatorOperator::Async => {
                    let follow = |analyser: &mut Analyser| self.chain(analyser, chain, &folders);
                    analyser.concurrently(|analyser| analyser.conditionally(follow));
                    Outcome::in_any_of(folders)
                }
            };
        }

        outcome
    }

    /// Follows commands that are joined by `&&` and `||`.
    fn chain(self, analyser: &mut Analyser, chain: &AndOrList, start: &Folders) -> Outcome {
        let mut outcome = self.pipeline(analyser, &chain.first, start);

        // What a later command sets is certain only for the commands that `&&` joins to it.
        let mark = analyser.variables.mark();

        for link in &chain.additional {
            let next = match link {
                AndOr::And(pipeline) => {
                    let folders = or_if_unreachable(mem::take(&mut outcome.on_success), start);
                    self.pipeline(analyser, pipeline, &folders)
                }
                AndOr::Or(pipeline) => {
                    let folders = or_if_unreachable(mem::take(&mut outcome.on_failure), start);
                    analyser.variables.forget_since(mark);
                    analyser.conditionally(|analyser| self.pipeline(analyser, pipeline, &folders))
                }
            };
            outcome.merge(next);
        }

        analyser.variables.forget_since(mark);
        outcome
    }

    fn pipeline(self, analyser: &mut Analyser, pipeline: &Pipeline, start: &Folders) -> Outcome {
        if start.len() > MAX_FOLDERS {
            analyser.report(Unanalysable::TooManyFolders);
        }
        let start: Folders = start.iter().take(MAX_FOLDERS).cloned().collect();

        let outcome = match pipeline.seq.as_slice() {
            [command] => self.command(analyser, command, &start),
            commands => analyser.concurrently(|analyser| self.piped(analyser, commands, &start)),
        };

        if pipeline.bang {
            return Outcome::in_any_of(outcome.into_folders());
        }
        outcome
    }

    /// Follows commands that are joined by `|`.
    fn piped(self, analyser: &mut Analyser, commands: &[ast::Command], start: &Folders) -> Outcome {
        let mut last = Outcome::default();
        let mut input = self.input.clone();
        let mut input_readers = None;

        for command in commands {
            let stage = Flow {
                input: &input,
                ..self
            };
            last = analyser.conditionally(|analyser| stage.command(analyser, command, start));
            input = self.piped_input(last.printed.as_ref());

            // Only the first command can read the shell's own input.
            let count = input_readers.get_or_insert(analyser.history.input_readers);
            analyser.history.input_readers = *count;
        }

        // In zsh the last command runs in the shell itself. In bash it does not.
        let printed = last.printed.take();
        let mut folders = last.into_folders();
        folders.extend(start.iter().cloned());

        Outcome {
            printed,
            ..Outcome::in_any_of(folders)
        }
    }

    /// What the next command of a pipeline reads.
    fn piped_input(self, printed: Option<&Value>) -> Input {
        let Some(Value::Dynamic(Dynamic {
            content: Content::Paths(listing, _),
            ..
        })) = printed
        else {
            return Input::Stream;
        };

        // The tree does not tell `|` from `|&`, which pipes the error messages too.
        if self
            .script
            .iter()
            .any(|token| matches!(token, Token::Operator("|&")))
        {
            return Input::Stream;
        }
        Input::Listing(listing.clone())
    }

    fn command(self, analyser: &mut Analyser, command: &ast::Command, start: &Folders) -> Outcome {
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => {
                return self.simple(analyser, &words_of(simple), start);
            }
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            ast::Command::Function(function) => {
                analyser.report(Unanalysable::FunctionDefinition);
                analyser.variables.forget_all();
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(..) => {
                analyser.report(Unanalysable::UnsupportedSyntax);
                return Outcome::in_any_of(start.clone());
            }
        };

        // The commands inside share the input, so none can count on getting all of it.
        let inside = Flow {
            input: &Input::Unknown,
            ..self
        };
        let Some(redirects) = redirects else {
            let mut outcome = inside.compound(analyser, compound, self.input, start);
            outcome.printed = None;
            return outcome;
        };

        // The command does not run if one of its redirections fails.
        let words: Vec<&ast::Word> = redirects.0.iter().filter_map(redirect_word).collect();
        let mut outcome = self.simple(analyser, &words, start);
        outcome.on_success.clear();

        let follow =
            |analyser: &mut Analyser| inside.compound(analyser, compound, inside.input, start);
        outcome.merge(analyser.conditionally(follow));
        outcome
    }

    fn simple(self, analyser: &mut Analyser, words: &[&ast::Word], start: &Folders) -> Outcome {
        let tokens = words.iter().filter_map(|word| self.token(&word.value));
        let tokens: Vec<&Token> = tokens.collect();

        if let Some(folder) = start.first()
            && start.len() == 1
        {
            return analyser.simple_command(&tokens, folder, self.input);
        }

        // What it assigns may differ from one folder to the next.
        let mut outcome = Outcome::default();
        for folder in start {
            let follow =
                |analyser: &mut Analyser| analyser.simple_command(&tokens, folder, self.input);
            outcome.merge(analyser.conditionally(follow));
        }

        outcome
    }

    fn compound(
        self,
        analyser: &mut Analyser,
        compound: &CompoundCommand,
        input: &Input,
        start: &Folders,
    ) -> Outcome {
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(analyser, &group.list, start),
            CompoundCommand::IfClause(clause) => return self.if_clause(analyser, clause, start),
            CompoundCommand::CaseClause(clause) => return self.case(analyser, clause, start),
            CompoundCommand::Subshell(subshell) => {
                analyser.conditionally(|analyser| self.list(analyser, &subshell.list, start));
            }
            CompoundCommand::ForClause(clause) => self.for_loop(analyser, clause, start),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.while_loop(analyser, clause, input, start);
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => analyser.report(Unanalysable::UnsupportedSyntax),
        }

        Outcome::in_any_of(start.clone())
    }

    /// The token that a placeholder in the tree stands for.
    pub fn token(self, placeholder: &str) -> Option<&'a Token> {
        grammar::token(self.script, placeholder)
    }
}

/// A part that seems unreachable, such as what follows `exit`, is judged all the same.
pub fn or_if_unreachable(folders: Folders, fallback: &Folders) -> Folders {
    if folders.is_empty() {
        fallback.clone()
    } else {
        folders
    }
}

fn is_keyword(token: &Token) -> bool {
    match token {
        Token::Word(word) => grammar::KEYWORDS_BEFORE_COMMAND.contains(&word.source.as_str()),
        _ => false,
    }
}

/// The placeholders of a simple command's words and redirections, in order.
fn words_of(command: &ast::SimpleCommand) -> Vec<&ast::Word> {
    let mut words = Vec::new();

    if let Some(prefix) = &command.prefix {
        words.extend(prefix.0.iter().filter_map(item_word));
    }
    if let Some(name) = &command.word_or_name {
        words.push(name);
    }
    if let Some(suffix) = &command.suffix {
        words.extend(suffix.0.iter().filter_map(item_word));
    }

    words
}

fn item_word(item: &CommandPrefixOrSuffixItem) -> Option<&ast::Word> {
    match item {
        CommandPrefixOrSuffixItem::Word(word) => Some(word),
        CommandPrefixOrSuffixItem::IoRedirect(redirect) => redirect_word(redirect),
        // The grammar sees only placeholders, so it never finds either of these.
        CommandPrefixOrSuffixItem::AssignmentWord(..)
        | CommandPrefixOrSuffixItem::ProcessSubstitution(..) => None,
    }
}

fn redirect_word(redirect: &IoRedirect) -> Option<&ast::Word> {
    match redirect {
        IoRedirect::File(_, _, IoFileRedirectTarget::Filename(word)) => Some(word),
        _ => None,
    }
}
