//! The pattern for a command and its like: the program with its subcommand, and then any arguments.

use crate::kinds::lists;
use crate::kinds::shell::catalog::subcommands::{
    EDITING, FETCHING, GROUPS, ONLY_READING_OUTSIDE, RUNNING_NO_CODE, WITH_SUBCOMMANDS,
    WITHOUT_SUBCOMMANDS,
};
use crate::kinds::shell::catalog::{self, wrappers};
use crate::kinds::shell::is_option;
use crate::text::wildcard;

/// The pattern of an allow rule, with what is known of the commands that it covers.
pub(super) struct CommandRule {
    pub pattern: String,
    pub extent: Extent,
    /// Whether `Edit` rules for its files may do in place of this rule.
    pub may_only_edit: bool,
}

/// How far a standing yes to a command goes.
pub(super) enum Extent {
    WhatItNames,
    AnyAddress,
    AnyCode,
}

/// The words at the start of a command that say which command it is.
struct Naming {
    length: usize,
    /// The position of the innermost program, past any variables and runners.
    program: usize,
    /// False if the words ran out before a subcommand came.
    is_complete: bool,
}

impl CommandRule {
    /// `written` is one command as it was typed. It is `None` if the words that name the command
    /// are quoted or expanded, since a pattern could not hold them as they are.
    pub fn for_command(written: &str) -> Option<Self> {
        let words = plain_words(written);
        let has_all_words = words.len() == written.split(' ').count();

        let naming = Naming::of(&words)?;
        let start = &words[..naming.length];

        let pattern = if naming.is_complete {
            format!("{} *", start.join(" "))
        } else if has_all_words {
            // `make` is one target, where `make *` would be all of them.
            start.join(" ")
        } else if lists(WITH_SUBCOMMANDS, words[naming.program]) {
            return None;
        } else {
            format!("{} *", start.join(" "))
        };

        Some(Self {
            pattern,
            extent: Extent::of(start),
            may_only_edit: lists(EDITING, start.first()?),
        })
    }
}

impl Extent {
    fn of(words: &[&str]) -> Self {
        let mut harmless = RUNNING_NO_CODE.iter().chain(ONLY_READING_OUTSIDE);

        if starts_as(FETCHING, words) {
            Self::AnyAddress
        } else if harmless.any(|usage| starts_as(usage, words)) {
            Self::WhatItNames
        } else {
            Self::AnyCode
        }
    }
}

impl Naming {
    fn of(words: &[&str]) -> Option<Self> {
        let unfinished = |program| Self {
            length: words.len(),
            program,
            is_complete: false,
        };

        // Variables are part of what an allow rule must match.
        let mut program = words.iter().position(|word| !word.contains('='))?;

        // `uv run pytest` is named by the command that it runs.
        while let Some(length) = runner_length(&words[program..]) {
            match words.get(program + length) {
                Some(next) if !is_option(next) => program += length,
                _ => return Some(unfinished(program)),
            }
        }

        match length_with_subcommand(&words[program..]) {
            Some(length) => Some(Self {
                length: program + length,
                program,
                is_complete: true,
            }),
            None => Some(unfinished(program)),
        }
    }
}

/// The pattern for `unconfined`, if the command is known only to read.
pub(super) fn reading_pattern(written: &str) -> Option<String> {
    let words = plain_words(written);
    let mut usages = ONLY_READING_OUTSIDE.iter();
    let usage = usages.find(|usage| starts_as(usage, &words))?;

    let length = usage.split(' ').count();
    Some(format!("{} *", words[..length].join(" ")))
}

/// The words up to the first that a shell or a pattern would read as more than its letters.
fn plain_words(written: &str) -> Vec<&str> {
    let is_plain_character =
        |character: char| character.is_alphanumeric() || "_-+=.,/:@%".contains(character);
    let is_plain = |word: &&str| !word.is_empty() && word.chars().all(is_plain_character);

    written.split(' ').take_while(is_plain).collect()
}

/// How many words the program and its subcommand take up, with the options between them.
fn length_with_subcommand(command: &[&str]) -> Option<usize> {
    let program = command.first()?;
    if lists(WITHOUT_SUBCOMMANDS, program) || catalog::program(program).is_some() {
        return Some(1);
    }

    let mut operands = vec![*program];
    let mut may_be_value = false;
    for (position, word) in command.iter().enumerate().skip(1) {
        if !is_option(word) && !may_be_value {
            operands.push(word);

            // `npm run` is completed by the next operand.
            let is_group =
                operands.len() == 2 && GROUPS.iter().any(|group| starts_as(group, &operands));
            if !is_group {
                return Some(position + 1);
            }
        }

        may_be_value = word.starts_with('-') && is_option(word) && !word.contains('=');
    }
    None
}

/// How many words come before the command that a runner or wrapper runs.
fn runner_length(words: &[&str]) -> Option<usize> {
    let mut runners = wrappers::RUNNERS.iter();
    if let Some(runner) = runners.find(|runner| starts_as(runner.words, words)) {
        return Some(runner.words.split(' ').count() + runner.own_operands);
    }

    let mut wrappers = wrappers::WRAPPERS.iter();
    let wrapper = wrappers.find(|wrapper| words.first() == Some(&wrapper.name))?;
    Some(1 + wrapper.own_operands)
}

/// Whether the words start as a usage does, such as `gh pr view|list`.
fn starts_as(usage: &str, words: &[&str]) -> bool {
    let mut words = words.iter();

    usage.split(' ').all(|choices| {
        words
            .next()
            .is_some_and(|word| choices.split('|').any(|choice| wildcard(choice, word)))
    })
}
