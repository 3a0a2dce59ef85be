//! Follows lists, pipelines, branches and loops, keeping track of the folders that the shell may be in.

use std::path::Path;

use brush_parser::ast::{
    self, AndOr, AndOrList, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator,
};

use super::lex::{self, Token};
use super::{Folders, Outcome, Shell, grammar};

const MAX_FOLDERS: usize = 8;

impl Shell<'_> {
    /// Follows shell text: the line itself, or what it hands to `sh -c` or `eval`.
    pub(super) fn source(&mut self, text: &str, folder: &Path) -> Outcome {
        if !self.spend(text.len() / 128) {
            return Outcome::default();
        }
        let (script, doubts) = lex::script(text);
        doubts.into_iter().for_each(|why| self.doubt(why));
        self.script(&script, folder)
    }

    pub(super) fn script(&mut self, script: &[Token], folder: &Path) -> Outcome {
        self.nested(|shell| {
            let mut outcome = Outcome::staying([folder.to_owned()].into());
            let Some(program) = grammar::parse(script) else {
                shell.doubt("the line is not shell syntax that byleave can follow");
                shell.fragments(script, folder);
                return outcome;
            };
            for list in &program.complete_commands {
                let folders = or_else(outcome.either(), &[folder.to_owned()].into());
                outcome = Flow { shell, script }.list(list, &folders);
            }
            outcome
        })
    }

    /// Takes whatever lies between two operators for a command, so that deny rules still reach it.
    fn fragments(&mut self, script: &[Token], folder: &Path) {
        let is_keyword = |token: &&Token| matches!(token, Token::Word(word) if grammar::KEYWORDS.contains(&&*word.source));
        for fragment in script.split(|token| matches!(token, Token::Operator(_))) {
            self.simple_command(
                &fragment.iter().skip_while(is_keyword).collect::<Vec<_>>(),
                folder,
            );
        }
    }
}

struct Flow<'a, 'b> {
    shell: &'a mut Shell<'b>,
    script: &'a [Token],
}

impl Flow<'_, '_> {
    fn list(&mut self, list: &CompoundList, start: &Folders) -> Outcome {
        let mut outcome = Outcome::staying(start.clone());
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let folders = or_else(outcome.either(), start);
            let is_in_background = matches!(separator, SeparatorOperator::Async);
            let outer = self.shell.touched.enter(is_in_background);
            outcome = self.chain(chain, &folders);
            self.shell.touched.is_out_of_turn = outer;
            if is_in_background {
                outcome = Outcome::staying(folders);
            }
        }
        outcome
    }

    fn chain(&mut self, chain: &AndOrList, start: &Folders) -> Outcome {
        let mut outcome = self.pipeline(&chain.first, start);
        for link in &chain.additional {
            let (pipeline, entering) = match link {
                AndOr::And(pipeline) => (pipeline, std::mem::take(&mut outcome.succeeded)),
                AndOr::Or(pipeline) => (pipeline, std::mem::take(&mut outcome.failed)),
            };
            let next = self.pipeline(pipeline, &or_else(entering, start));
            outcome.add(next);
        }
        outcome
    }

    fn pipeline(&mut self, pipeline: &Pipeline, start: &Folders) -> Outcome {
        if start.len() > MAX_FOLDERS {
            self.shell
                .doubt("the line changes folder in too many ways to follow");
            return self.pipeline(pipeline, &start.iter().take(MAX_FOLDERS).cloned().collect());
        }
        let mut outcome = Outcome::staying(start.clone());
        let outer = self.shell.touched.enter(pipeline.seq.len() > 1);
        for command in &pipeline.seq {
            outcome = self.command(command, start);
        }
        self.shell.touched.is_out_of_turn = outer;
        if pipeline.seq.len() > 1 {
            // In zsh the last command runs in the shell itself; in bash it does not.
            outcome.add(Outcome::staying(start.clone()));
        }
        if pipeline.bang || pipeline.seq.len() > 1 {
            Outcome::staying(outcome.either())
        } else {
            outcome
        }
    }

    fn command(&mut self, command: &ast::Command, start: &Folders) -> Outcome {
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => {
                let prefix = simple
                    .prefix
                    .iter()
                    .flat_map(|prefix| &prefix.0)
                    .filter_map(item_word);
                let suffix = simple
                    .suffix
                    .iter()
                    .flat_map(|suffix| &suffix.0)
                    .filter_map(item_word);
                return self.simple(prefix.chain(&simple.word_or_name).chain(suffix), start);
            }
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            ast::Command::Function(function) => {
                self.shell
                    .doubt("the line defines a function, which can stand in for any command");
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(..) => return self.unsupported(start),
        };
        let Some(redirects) = redirects else {
            return self.compound(compound, start);
        };
        let mut outcome = self.simple(redirects.0.iter().filter_map(redirect_word), start);
        outcome.succeeded.clear();
        outcome.add(self.compound(compound, start));
        outcome
    }

    fn simple<'w>(
        &mut self,
        words: impl Iterator<Item = &'w ast::Word>,
        start: &Folders,
    ) -> Outcome {
        let tokens: Vec<&Token> = words
            .filter_map(|word| grammar::token(self.script, &word.value))
            .collect();
        let mut outcome = Outcome::default();
        start
            .iter()
            .for_each(|folder| outcome.add(self.shell.simple_command(&tokens, folder)));
        outcome
    }

    fn compound(&mut self, compound: &CompoundCommand, start: &Folders) -> Outcome {
        let mut folders = start.clone();
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, start),
            CompoundCommand::Subshell(subshell) => drop(self.list(&subshell.list, start)),
            CompoundCommand::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .map(|other| (other.condition.as_ref(), &other.body));
                for (condition, body) in [(Some(&clause.condition), &clause.then)]
                    .into_iter()
                    .chain(others)
                {
                    let tested = condition
                        .map(|condition| self.list(condition, &folders))
                        .unwrap_or_default();
                    let after = self
                        .list(body, &or_else(tested.succeeded, &folders))
                        .either();
                    folders.extend(tested.failed.into_iter().chain(after));
                }
            }
            CompoundCommand::CaseClause(clause) => {
                self.words(
                    clause
                        .cases
                        .iter()
                        .flat_map(|case| &case.patterns)
                        .chain([&clause.value]),
                    start,
                );
                for body in clause.cases.iter().filter_map(|case| case.cmd.as_ref()) {
                    let after = self.list(body, &folders).either();
                    folders.extend(after);
                }
            }
            CompoundCommand::ForClause(clause) => {
                if let Some(Token::Word(name)) = grammar::token(self.script, &clause.variable_name)
                {
                    self.shell.set_variable(&name.source, None);
                }
                self.words(clause.values.iter().flatten(), start);
                self.repeated(&clause.body.list, start);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(&clause.0, start);
                self.repeated(&clause.1.list, start);
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => {
                return self.unsupported(start);
            }
        }
        Outcome::staying(folders)
    }

    /// `break` can leave from anywhere in a loop, so even a `cd` that is undone later counts.
    fn repeated(&mut self, body: &CompoundList, start: &Folders) {
        let outer = self.shell.touched.enter(true);
        let breaks = self.shell.touched.breaks;
        let moves = self.shell.touched.moves;
        let ends_elsewhere = !self.list(body, start).either().is_subset(start);
        self.shell.touched.is_out_of_turn = outer;
        if ends_elsewhere
            || (self.shell.touched.breaks > breaks && self.shell.touched.moves > moves)
        {
            self.shell.doubt("a loop changes folder");
        }
    }

    /// Words that are expanded but not run.
    fn words<'w>(&mut self, words: impl Iterator<Item = &'w ast::Word>, start: &Folders) {
        for word in words {
            if let Some(Token::Word(word)) = grammar::token(self.script, &word.value) {
                start
                    .iter()
                    .for_each(|folder| drop(self.shell.expand(word, folder)));
            }
        }
    }

    fn unsupported(&mut self, start: &Folders) -> Outcome {
        self.shell
            .doubt("the line is not shell syntax that byleave can follow");
        Outcome::staying(start.clone())
    }
}

/// What looks unreachable is judged all the same.
fn or_else(folders: Folders, fallback: &Folders) -> Folders {
    if folders.is_empty() {
        fallback.clone()
    } else {
        folders
    }
}

fn item_word(item: &Item) -> Option<&ast::Word> {
    match item {
        Item::Word(word) => Some(word),
        Item::IoRedirect(redirect) => redirect_word(redirect),
        // The grammar is never shown either of these.
        Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => None,
    }
}

fn redirect_word(redirect: &IoRedirect) -> Option<&ast::Word> {
    match redirect {
        IoRedirect::File(_, _, IoFileRedirectTarget::Filename(word)) => Some(word),
        _ => None,
    }
}
