//! What the tests in an expression of `find` say about the files that pass them.

use super::find::words_taken;
use crate::kinds::shell::MAX_NESTING;
use crate::kinds::shell::expansion::Arg;
use crate::kinds::tree::{skipped_names, wanted_names};

/// What is certain of every file that passes. A test that is not understood adds nothing.
#[derive(Default)]
pub struct Filter {
    /// If there are any of these patterns, its name matches one.
    pub names: Vec<String>,
    /// Whether those patterns match in any case.
    pub ignores_case: bool,
    /// Its name matches none of these.
    pub excluded_names: Vec<String>,
    pub only_regular_files: bool,
}

impl Filter {
    /// The filter of a whole expression.
    pub fn of(expression: &[Arg]) -> Self {
        let mut parser = Parser::new(expression);
        let filter = parser.any_of(0);

        parser.checked(filter)
    }

    /// The filter for an action that follows these words. Only the tests after the last `-o` guard
    /// it.
    pub fn before_action(words: &[Arg]) -> Self {
        let mut parser = Parser::new(words);

        let mut filter = parser.all_of(0);
        while parser.eat(&["-o", "-or", ","]) {
            filter = parser.all_of(0);
        }

        parser.checked(filter)
    }

    fn and(&mut self, other: Self) {
        if self.names.is_empty() {
            self.names = other.names;
        }
        self.ignores_case |= other.ignores_case;
        self.excluded_names.extend(other.excluded_names);
        self.only_regular_files |= other.only_regular_files;
    }

    fn or(&mut self, other: Self) {
        if self.names.is_empty() || other.names.is_empty() {
            self.names.clear();
        } else {
            self.names.extend(other.names);
        }
        self.ignores_case |= other.ignores_case;
        self.excluded_names.clear();
        self.only_regular_files &= other.only_regular_files;
    }
}

struct Parser<'a> {
    rest: &'a [Arg],
    /// The words are not a whole expression, as when an action stands inside parentheses.
    is_incomplete: bool,
}

impl<'a> Parser<'a> {
    fn new(words: &'a [Arg]) -> Self {
        Self {
            rest: words,
            is_incomplete: words.iter().any(Arg::is_dynamic),
        }
    }

    /// The filter, if all the words were understood.
    fn checked(self, filter: Filter) -> Filter {
        if self.is_incomplete || !self.rest.is_empty() {
            return Filter::default();
        }
        filter
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        let is_next = self.rest.first().is_some_and(|next| next.is_one_of(words));
        if is_next {
            self.rest.split_off_first();
        }

        is_next
    }

    /// Reads tests that are joined by `-o`.
    fn any_of(&mut self, depth: usize) -> Filter {
        let mut filter = self.all_of(depth);

        while self.eat(&["-o", "-or", ","]) {
            filter.or(self.all_of(depth));
        }

        filter
    }

    /// Reads tests that are joined by `-a`, or by nothing.
    fn all_of(&mut self, depth: usize) -> Filter {
        let mut filter = Filter::default();

        while self
            .rest
            .first()
            .is_some_and(|next| !next.is_one_of(&["-o", "-or", ",", ")"]))
        {
            filter.and(self.test(depth));
        }

        filter
    }

    /// Reads one test, with any `-not` before it.
    fn test(&mut self, depth: usize) -> Filter {
        let mut negations = 0;
        while self.eat(&["!", "-not"]) {
            negations += 1;
        }

        let mut filter = Filter::default();
        let Some(primary) = self.rest.split_off_first() else {
            self.is_incomplete = true;
            return filter;
        };

        if primary.is("(") && depth < MAX_NESTING {
            let inside = self.any_of(depth + 1);
            self.is_incomplete |= !self.eat(&[")"]);
            return if negations == 0 { inside } else { filter };
        }

        let value = self.rest.first().map_or("", |value| &value.text);
        match self.rest.get(words_taken(primary, self.rest)..) {
            Some(rest) if primary.text.starts_with('-') => self.rest = rest,
            _ => self.is_incomplete = true,
        }

        match (primary.text.as_str(), negations) {
            ("-name" | "-iname", 0) => {
                filter.ignores_case = primary.is("-iname");

                // To `find`, braces and slashes are only characters.
                if !value.contains(['{', '/']) {
                    filter.names = wanted_names(&[value]);
                }
            }
            ("-name", 1) => filter.excluded_names = skipped_names(&[value]),
            ("-type", 0) => filter.only_regular_files = value == "f",
            _ => {}
        }

        filter
    }
}
