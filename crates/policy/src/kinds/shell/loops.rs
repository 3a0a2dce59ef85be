//! Follows `for` and `while` loops.

use brush_parser::ast::{self, CompoundList};

use super::Unanalysable;
use super::analyser::{Analyser, Folders};
use super::command::Input;
use super::expansion::{Arg, Value};
use super::flow::Flow;
use super::syntax::Token;

impl Flow<'_> {
    /// Follows the body once for each value, with the loop's variable set to it.
    pub fn for_loop(
        self,
        analyser: &mut Analyser,
        clause: &ast::ForClauseCommand,
        start: &Folders,
    ) {
        let Some(Token::Word(name)) = self.token(&clause.variable_name) else {
            analyser.report(Unanalysable::UnsupportedSyntax);
            return;
        };

        for folder in start {
            let start = Folders::from([folder.clone()]);

            let mut args = Vec::new();
            for word in clause.values.iter().flatten() {
                if let Some(Token::Word(word)) = self.token(&word.value) {
                    args.extend(analyser.expand(word, folder));
                }
            }

            // With no list, the values are the shell's own parameters.
            let mut values: Vec<Value> = args.iter().map(Arg::to_value).collect();
            if values.is_empty() {
                values.push(Value::from_environment());
            }

            for value in values {
                if !analyser.spend(1) {
                    return;
                }

                analyser.repeatedly(|analyser| {
                    analyser.set_variable(&name.source, value.clone());
                    self.loop_body(analyser, &clause.body.list, &start);
                });
            }
        }
    }

    /// Follows a `while` or `until` loop.
    pub fn while_loop(
        self,
        analyser: &mut Analyser,
        clause: &ast::WhileOrUntilClauseCommand,
        input: &Input,
        start: &Folders,
    ) {
        let condition = &clause.0;
        let body = &clause.1.list;

        // In `find … | while read file`, the variable holds one of the listed paths.
        if let Input::Listing(_) = input {
            let mut input_was_left_alone = false;

            analyser.repeatedly(|analyser| {
                let readers_before = analyser.history.input_readers;
                Flow { input, ..self }.loop_body(analyser, condition, start);
                self.loop_body(analyser, body, start);

                input_was_left_alone = analyser.history.input_readers == readers_before + 1;
            });

            // Another reader of that input could leave `read` the mere end of a path.
            if input_was_left_alone {
                return;
            }
        }

        analyser.repeatedly(|analyser| {
            self.loop_body(analyser, condition, start);
            self.loop_body(analyser, body, start);
        });
    }

    /// Follows one pass through a loop. That says it all only if the pass ends where it started.
    fn loop_body(self, analyser: &mut Analyser, body: &CompoundList, start: &Folders) {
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
}

impl Analyser<'_> {
    /// Runs `follow` for a pass of a loop. If that pass sets a variable whose value was known, a
    /// later pass may find another value there, and so one is followed too.
    fn repeatedly(&mut self, mut follow: impl FnMut(&mut Self)) {
        let known_before = self.variables.known_count();
        self.conditionally(&mut follow);

        if self.variables.known_count() < known_before && self.spend(1) {
            self.conditionally(&mut follow);
        }
    }
}
