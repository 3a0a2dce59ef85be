//! Follows lists, pipelines, branches and loops, and tracks the folders that the shell may be in.

use std::path::Path;

use brush_parser::ast::{
    self, AndOr, AndOrList, CommandPrefixOrSuffixItem, CompoundCommand, CompoundList,
    IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator,
};

use super::Unanalysable;
use super::analyser::{Analyser, Folders, Outcome};
use super::syntax::{self, Token, grammar};

/// How many working folders are followed side by side.
const MAX_FOLDERS: usize = 8;

/// Reading this much text counts as one step of work.
pub const BYTES_PER_STEP: usize = 128;

impl Analyser<'_> {
    /// Follows shell text: the line itself, or what it hands to `sh -c` or `eval`.
    pub fn follow_text(&mut self, text: &str, folder: &Path) -> Outcome {
        if !self.spend(text.len() / BYTES_PER_STEP) {
            return Outcome::default();
        }

        let (script, unanalysable) = syntax::tokenize(text);
        for reason in unanalysable {
            self.report(reason);
        }

        self.follow_script(&script, folder)
    }

    /// Follows the tokens of a line or of a substitution.
    pub fn follow_script(&mut self, script: &[Token], folder: &Path) -> Outcome {
        self.nested(|analyser| Flow { script }.script(analyser, folder))
    }
}

/// Walks the tree of one script. Each method takes the folders that a part may start in.
#[derive(Clone, Copy)]
struct Flow<'a> {
    /// The tokens that the placeholders in the tree stand for.
    script: &'a [Token],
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

            analyser.simple_command(&tokens, folder);
        }
    }

    /// Follows commands that are joined by `;`, `&` or line breaks.
    fn list(self, analyser: &mut Analyser, list: &CompoundList, start: &Folders) -> Outcome {
        let mut outcome = Outcome::in_any_of(start.clone());

        for ast::CompoundListItem(chain, separator) in &list.0 {
            let folders = or_if_unreachable(outcome.into_folders(), start);

            outcome = match separator {
                SeparatorOperator::Sequence => self.chain(analyser, chain, &folders),
                SeparatorOperator::Async => {
                    analyser.concurrently(|analyser| self.chain(analyser, chain, &folders));
                    Outcome::in_any_of(folders)
                }
            };
        }

        outcome
    }

    /// Follows commands that are joined by `&&` and `||`.
    fn chain(self, analyser: &mut Analyser, chain: &AndOrList, start: &Folders) -> Outcome {
        let mut outcome = self.pipeline(analyser, &chain.first, start);

        for link in &chain.additional {
            let (pipeline, entering) = match link {
                AndOr::And(pipeline) => (pipeline, &mut outcome.on_success),
                AndOr::Or(pipeline) => (pipeline, &mut outcome.on_failure),
            };

            let folders = or_if_unreachable(std::mem::take(entering), start);
            outcome.merge(self.pipeline(analyser, pipeline, &folders));
        }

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
        for command in commands {
            last = self.command(analyser, command, start);
        }

        // In zsh the last command runs in the shell itself. In bash it does not.
        let mut folders = last.into_folders();
        folders.extend(start.iter().cloned());
        Outcome::in_any_of(folders)
    }

    fn command(self, analyser: &mut Analyser, command: &ast::Command, start: &Folders) -> Outcome {
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => {
                return self.simple(analyser, &words_of(simple), start);
            }
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            ast::Command::Function(function) => {
                analyser.report(Unanalysable::FunctionDefinition);
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(..) => {
                analyser.report(Unanalysable::UnsupportedSyntax);
                return Outcome::in_any_of(start.clone());
            }
        };

        let Some(redirects) = redirects else {
            return self.compound(analyser, compound, start);
        };

        // The command does not run if one of its redirections fails.
        let words: Vec<&ast::Word> = redirects.0.iter().filter_map(redirect_word).collect();
        let mut outcome = self.simple(analyser, &words, start);
        outcome.on_success.clear();

        outcome.merge(self.compound(analyser, compound, start));
        outcome
    }

    fn simple(self, analyser: &mut Analyser, words: &[&ast::Word], start: &Folders) -> Outcome {
        let tokens: Vec<&Token> = words.iter().filter_map(|word| self.token(word)).collect();

        let mut outcome = Outcome::default();
        for folder in start {
            outcome.merge(analyser.simple_command(&tokens, folder));
        }

        outcome
    }

    fn compound(
        self,
        analyser: &mut Analyser,
        compound: &CompoundCommand,
        start: &Folders,
    ) -> Outcome {
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(analyser, &group.list, start),
            CompoundCommand::IfClause(clause) => return self.if_clause(analyser, clause, start),
            CompoundCommand::CaseClause(clause) => return self.case(analyser, clause, start),
            CompoundCommand::Subshell(subshell) => {
                self.list(analyser, &subshell.list, start);
            }
            CompoundCommand::ForClause(clause) => self.for_loop(analyser, clause, start),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(analyser, &clause.0, start);
                self.repeated(analyser, &clause.1.list, start);
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => analyser.report(Unanalysable::UnsupportedSyntax),
        }

        Outcome::in_any_of(start.clone())
    }

    fn if_clause(
        self,
        analyser: &mut Analyser,
        clause: &ast::IfClauseCommand,
        start: &Folders,
    ) -> Outcome {
        let mut branches = vec![(Some(&clause.condition), &clause.then)];
        for other in clause.elses.iter().flatten() {
            branches.push((other.condition.as_ref(), &other.body));
        }

        let mut folders = start.clone();
        for (condition, body) in branches {
            let tested = match condition {
                Some(condition) => self.list(analyser, condition, &folders),
                None => Outcome::default(),
            };

            let entering = or_if_unreachable(tested.on_success, &folders);
            let after_body = self.list(analyser, body, &entering);

            folders.extend(tested.on_failure);
            folders.extend(after_body.into_folders());
        }

        Outcome::in_any_of(folders)
    }

    fn case(
        self,
        analyser: &mut Analyser,
        clause: &ast::CaseClauseCommand,
        start: &Folders,
    ) -> Outcome {
        self.expand(analyser, &clause.value, start);

        // With `;&`, a branch may start where an earlier one ended.
        let mut folders = start.clone();
        for branch in &clause.cases {
            for pattern in &branch.patterns {
                self.expand(analyser, pattern, &folders);
            }

            if let Some(body) = &branch.cmd {
                let after_body = self.list(analyser, body, &folders);
                folders.extend(after_body.into_folders());
            }
        }

        Outcome::in_any_of(folders)
    }

    fn for_loop(self, analyser: &mut Analyser, clause: &ast::ForClauseCommand, start: &Folders) {
        if let Some(Token::Word(name)) = grammar::token(self.script, &clause.variable_name) {
            analyser.set_variable(&name.source, None);
        }

        for value in clause.values.iter().flatten() {
            self.expand(analyser, value, start);
        }

        self.repeated(analyser, &clause.body.list, start);
    }

    /// Follows the body of a loop. One pass says it all only if the body ends where it started.
    fn repeated(self, analyser: &mut Analyser, body: &CompoundList, start: &Folders) {
        let earlier_exits = analyser.history.loop_exits;
        let earlier_changes = analyser.history.folder_changes;

        let outcome = analyser.concurrently(|analyser| self.list(analyser, body, start));
        let ends_elsewhere = !outcome.into_folders().is_subset(start);

        // `break` can leave from anywhere in the body, so even a `cd` that is undone later counts.
        let may_leave_elsewhere = analyser.history.loop_exits > earlier_exits
            && analyser.history.folder_changes > earlier_changes;

        if ends_elsewhere || may_leave_elsewhere {
            analyser.report(Unanalysable::LoopChangesFolder);
        }
    }

    /// Expands a word that is not part of a command, to follow the substitutions in it.
    fn expand(self, analyser: &mut Analyser, word: &ast::Word, start: &Folders) {
        let Some(Token::Word(word)) = self.token(word) else {
            return;
        };

        for folder in start {
            analyser.expand(word, folder);
        }
    }

    fn token(self, placeholder: &ast::Word) -> Option<&'a Token> {
        grammar::token(self.script, &placeholder.value)
    }
}

/// A part that seems unreachable, such as what follows `exit`, is judged all the same.
fn or_if_unreachable(folders: Folders, fallback: &Folders) -> Folders {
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
