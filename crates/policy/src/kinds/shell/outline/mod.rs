//! A command's options and operands, read without knowing its program well.
//!
//! The questions that are asked here are whether a command *may* be `git push`, or *may* have
//! `--force`. So every doubt about a word is settled in favour of a match.

mod options;

use super::catalog::conventions::{self, Convention};
use super::expansion::Arg;
use super::spellings::without_folder;
use crate::kinds::lists;
use crate::text::wildcard;

/// The answer to a question about a command. Of two answers, `min` is "and" and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    No,
    /// It depends on a word that is known only when the line runs.
    Perhaps,
    Yes,
}

/// One place in a pattern for a command's operands.
pub enum Slot<'a> {
    /// One operand that fits any of these wildcard patterns.
    OneOf(Vec<&'a str>),
    /// Any number of operands.
    Rest,
}

/// A program with its arguments, each of which has been given a likely role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// In lower case, and without its folder.
    program: String,
    words: Vec<Word>,
    /// The entries of the catalog that are about this program and subcommand.
    conventions: Vec<&'static Convention>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Word {
    /// Its value, or as much of the beginning as is known.
    text: String,
    role: Role,
    is_dynamic: bool,
    /// It may become several words, of any content.
    may_be_anything: bool,
    /// It may turn out to be an option that its known beginning does not show.
    may_hide_option: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Option,
    /// It follows an option that is known to take a value.
    Value,
    /// It follows an option that may take a value, or it is a subcommand that may be left out.
    ValueOrOperand,
    Operand,
}

/// The value of an option, or the beginning of it.
#[derive(Clone, Copy)]
pub struct OptionValue<'a> {
    pub text: &'a str,
    pub is_dynamic: bool,
}

impl Certainty {
    /// `Yes` or `No`.
    pub fn of(condition: bool) -> Self {
        if condition { Self::Yes } else { Self::No }
    }
}

impl Outline {
    /// Reads a program's name and its arguments.
    pub(super) fn new(name: &Arg, args: &[Arg]) -> Self {
        let mut outline = Self {
            program: without_folder(&name.text).to_ascii_lowercase(),
            words: Vec::new(),
            conventions: Vec::new(),
        };

        // Which options take a value depends on the subcommand, so the words are read twice.
        outline.words = outline.read_words(args);
        let applies = |entry: &&Convention| outline.is_use_of(entry.usage) == Certainty::Yes;
        outline.conventions = conventions::CONVENTIONS.iter().filter(applies).collect();

        if !outline.conventions.is_empty() {
            outline.words = outline.read_words(args);
        }
        outline
    }

    /// The program's name, in lower case and without its folder.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Whether the command starts as a usage of the catalog does, such as `git stash drop|clear`.
    pub(super) fn is_use_of(&self, usage: &str) -> Certainty {
        let (programs, operands) = usage.split_once(' ').unwrap_or((usage, ""));
        if !programs.split('|').any(|name| name == self.program) {
            return Certainty::No;
        }

        let mut slots = Vec::new();
        for word in operands.split_ascii_whitespace() {
            match word {
                "..." => slots.push(Slot::Rest),
                _ => slots.push(Slot::OneOf(word.split('|').collect())),
            }
        }
        slots.push(Slot::Rest);

        self.has_operands(&slots)
    }

    /// Whether the operands fill exactly these slots, wherever options stand between them.
    pub fn has_operands(&self, slots: &[Slot]) -> Certainty {
        // `filled[n]` says whether the words so far can fill the first `n` slots.
        let mut filled = vec![Certainty::No; slots.len() + 1];
        filled[0] = Certainty::Yes;
        skip_empty_rests(&mut filled, slots);

        for word in &self.words {
            filled = word.advance(&filled, slots);
            skip_empty_rests(&mut filled, slots);
        }

        filled[slots.len()]
    }

    /// The words that may be operands, subcommands included.
    pub(super) fn operands(&self) -> Vec<OptionValue<'_>> {
        self.operands_given("")
    }

    /// The same, when each of these options is known to take the next word as its value.
    pub(super) fn operands_given(&self, value_options: &str) -> Vec<OptionValue<'_>> {
        let mut operands = Vec::new();
        let mut is_value = false;

        for word in &self.words {
            if !is_value && matches!(word.role, Role::Operand | Role::ValueOrOperand) {
                operands.push(word.as_value());
            }
            is_value = word.role == Role::Option && lists(value_options, &word.text);
        }
        operands
    }

    /// Whether the last argument is `--help`, and only subcommands come before it.
    pub(super) fn only_asks_for_help(&self, subcommand_count: usize) -> bool {
        let Some((last, others)) = self.words.split_last() else {
            return false;
        };

        let is_subcommand = |word: &Word| word.role == Role::Operand && !word.is_dynamic;
        last.text == "--help"
            && others.len() <= subcommand_count
            && others.iter().all(is_subcommand)
    }

    /// Whether there is just one word that can be an operand. A program that needs an operand does
    /// nothing if that word turns out to be an option.
    pub(super) fn has_single_operand(&self) -> bool {
        let is_candidate = |word: &&Word| matches!(word.role, Role::Operand | Role::ValueOrOperand);
        let may_multiply = self.words.iter().any(|word| word.may_be_anything);

        !may_multiply && self.words.iter().filter(is_candidate).count() == 1
    }

    /// Whether the program reads `-ab` as `-a -b`.
    pub fn clusters_options(&self) -> bool {
        !lists(conventions::SINGLE_DASH_PROGRAMS, &self.program)
    }

    fn read_words(&self, args: &[Arg]) -> Vec<Word> {
        let mut words = Vec::new();
        let mut next_role = Role::Operand;

        for arg in args {
            let looks_like_option = is_option(&arg.text);
            let role = if looks_like_option && next_role != Role::Value {
                Role::Option
            } else if next_role == Role::Operand && self.is_optional_word(&arg.text) {
                Role::ValueOrOperand
            } else {
                next_role
            };

            next_role = match role {
                Role::Option => self.role_after_option(&arg.text),
                _ => Role::Operand,
            };

            let name_is_open =
                arg.text.is_empty() || (looks_like_option && !arg.text.contains('='));
            words.push(Word {
                text: arg.text.clone(),
                role,
                is_dynamic: arg.is_dynamic(),
                may_be_anything: arg.may_split(),
                may_hide_option: arg.is_dynamic() && !arg.is_revision() && name_is_open,
            });
        }

        words
    }

    fn role_after_option(&self, word: &str) -> Role {
        if word.contains('=') || word == "--" {
            return Role::Operand;
        }
        if self.takes_value(word) {
            return Role::Value;
        }

        let letters = self.cluster_letters(word);
        match letters.last() {
            Some((name, "")) if self.takes_value(name) => Role::Value,
            Some((name, _)) if self.takes_value(name) => Role::Operand,
            _ => Role::ValueOrOperand,
        }
    }

    fn is_optional_word(&self, word: &str) -> bool {
        let mut entries = self.conventions.iter();

        entries.any(|entry| lists(entry.optional_words, word))
    }

    fn takes_value(&self, name: &str) -> bool {
        let mut entries = self.conventions.iter();

        entries.any(|entry| lists(entry.value_options, name))
    }
}

impl Word {
    fn as_value(&self) -> OptionValue<'_> {
        OptionValue {
            text: &self.text,
            is_dynamic: self.is_dynamic,
        }
    }

    /// Which numbers of slots can be filled after this word, given those that could be before it.
    fn advance(&self, before: &[Certainty], slots: &[Slot]) -> Vec<Certainty> {
        let mut after = vec![Certainty::No; before.len()];
        let can_be_operand = matches!(self.role, Role::Operand | Role::ValueOrOperand);

        let can_be_skipped = match self.role {
            Role::Operand if self.may_hide_option => Certainty::Perhaps,
            Role::Operand => Certainty::No,
            Role::Option | Role::Value | Role::ValueOrOperand => Certainty::Yes,
        };

        for (count, &reached) in before.iter().enumerate() {
            after[count] = after[count].max(reached.min(can_be_skipped));

            match slots.get(count) {
                Some(Slot::Rest) => after[count] = after[count].max(reached),
                Some(Slot::OneOf(patterns)) if can_be_operand => {
                    after[count + 1] = after[count + 1].max(reached.min(self.fits(patterns)));
                }
                _ => {}
            }

            if self.may_be_anything {
                for later in &mut after[count..] {
                    *later = (*later).max(reached.min(Certainty::Perhaps));
                }
            }
        }

        after
    }

    fn fits(&self, patterns: &[&str]) -> Certainty {
        let fits = |pattern: &&str| self.as_value().fits(pattern);

        patterns.iter().map(fits).max().unwrap_or(Certainty::No)
    }
}

impl OptionValue<'_> {
    /// Whether the value fits a wildcard pattern.
    pub fn fits(self, pattern: &str) -> Certainty {
        if !self.is_dynamic {
            return Certainty::of(wildcard(pattern, self.text));
        }
        if pattern.ends_with('*') && wildcard(pattern, self.text) {
            return Certainty::Yes;
        }

        let may_fit = match pattern.split_once('*') {
            Some((start, _)) => start.starts_with(self.text) || self.text.starts_with(start),
            None => pattern.starts_with(self.text),
        };
        Certainty::of(may_fit).min(Certainty::Perhaps)
    }
}

/// Whether a word starts as an option does. `cargo +nightly` and `set +e` have one too.
pub fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with(['-', '+'])
}

/// A [`Slot::Rest`] is also filled by no operand at all.
fn skip_empty_rests(filled: &mut [Certainty], slots: &[Slot]) {
    for (count, slot) in slots.iter().enumerate() {
        if matches!(slot, Slot::Rest) {
            filled[count + 1] = filled[count + 1].max(filled[count]);
        }
    }
}
