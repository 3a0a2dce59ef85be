//! Follows `if` and `case`. Which branch runs is not known, so each is followed.

use brush_parser::ast;

use super::analyser::{Analyser, Folders, Outcome};
use super::flow::{Flow, or_if_unreachable};
use super::syntax::Token;

impl Flow<'_> {
    /// Follows every branch of an `if`, each from where its condition may leave the shell.
    pub fn if_clause(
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
            let mark = analyser.variables.mark();
            let tested = match condition {
                Some(condition) => self.list(analyser, condition, &folders),
                None => Outcome::default(),
            };

            let entering = or_if_unreachable(tested.on_success, &folders);
            let after_body = self.list(analyser, body, &entering);
            analyser.variables.forget_since(mark);

            folders.extend(tested.on_failure);
            folders.extend(after_body.into_folders());
        }

        Outcome::in_any_of(folders)
    }

    /// Follows every branch of a `case`.
    pub fn case(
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
                let after_body =
                    analyser.conditionally(|analyser| self.list(analyser, body, &folders));
                folders.extend(after_body.into_folders());
            }
        }

        Outcome::in_any_of(folders)
    }

    /// Expands a word that is not part of a command, to follow the substitutions in it.
    fn expand(self, analyser: &mut Analyser, word: &ast::Word, start: &Folders) {
        let Some(Token::Word(word)) = self.token(&word.value) else {
            return;
        };

        for folder in start {
            analyser.expand(word, folder);
        }
    }
}
