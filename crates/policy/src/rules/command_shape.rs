//! A deny or ask pattern for commands, read as a program with options and operands.
//!
//! As text, `git push --force*` does not match `git push origin -f`. Its author means it to.

use crate::kinds::shell::{Certainty, Outline, Slot, is_option};
use crate::text::wildcard;

/// The parts of a pattern such as `git push --force*`.
pub(super) struct CommandShape {
    program: String,
    options: Vec<WantedOption>,
    /// The other words, in order.
    operands: Vec<String>,
    /// Whether further operands may follow.
    is_open_ended: bool,
}

struct WantedOption {
    name: String,
    /// The value after a `=`.
    attached_value: Option<String>,
    /// The position among the operands of the word after it, which may be its value.
    next_operand: Option<usize>,
}

impl CommandShape {
    /// `None` for a pattern that only makes sense as text.
    pub fn parse(words: &[&str]) -> Option<Self> {
        let (program, args) = words.split_first()?;
        let mut shape = Self {
            program: program.rsplit('/').next()?.to_ascii_lowercase(),
            options: Vec::new(),
            operands: Vec::new(),
            is_open_ended: args.last()?.ends_with('*'),
        };

        let mut follows_option = false;
        for word in args.iter().filter(|word| **word != "--") {
            if is_option(word) {
                shape.options.push(WantedOption::parse(word));
                follows_option = !word.contains('=');
                continue;
            }

            if follows_option
                && *word != "*"
                && let Some(option) = shape.options.last_mut()
            {
                option.next_operand = Some(shape.operands.len());
            }
            shape.operands.push((*word).to_owned());
            follows_option = false;
        }

        // `git stash` is that very command, and `*fork* bomb*` is any text.
        let is_only_text = !shape.is_open_ended || program.contains('*') || args.contains(&"--");
        if shape.options.is_empty() && is_only_text {
            return None;
        }
        Some(shape)
    }

    /// Whether a command is this program, has all these options, and has these operands.
    pub fn matches(&self, command: &Outline) -> Certainty {
        if !wildcard(&self.program, command.program()) {
            return Certainty::No;
        }

        let mut has_options = Certainty::Yes;
        let mut are_values = vec![false; self.operands.len()];

        for option in &self.options {
            has_options = has_options.min(option.is_given(command));

            // The `POST` of `curl -X POST *` goes wherever `-X` goes.
            if let Some(position) = option.next_operand {
                let value = &self.operands[position];
                are_values[position] = option.has_value(command, value) == Certainty::Yes;
            }
        }

        if has_options == Certainty::No {
            return Certainty::No;
        }
        has_options.min(command.has_operands(&self.slots(command, &are_values)))
    }

    /// The places for a command's operands, without the words that were found as values.
    fn slots(&self, command: &Outline, are_values: &[bool]) -> Vec<Slot<'_>> {
        let mut slots = Vec::new();

        for (word, is_value) in self.operands.iter().zip(are_values) {
            if word == "*" {
                slots.push(Slot::Rest);
            } else if !is_value {
                slots.push(Slot::OneOf(command.names_of(word)));
            }
        }

        if self.is_open_ended {
            slots.push(Slot::Rest);
        }
        slots
    }
}

impl WantedOption {
    fn parse(word: &str) -> Self {
        let (name, attached_value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (word, None),
        };

        Self {
            name: name.to_owned(),
            attached_value,
            next_operand: None,
        }
    }

    fn is_given(&self, command: &Outline) -> Certainty {
        let as_one_option = command.has_option(&self.name);

        if let Some(value) = &self.attached_value {
            let may_be_hidden =
                Certainty::of(as_one_option == Certainty::Perhaps).min(as_one_option);
            return self.has_value(command, value).max(may_be_hidden);
        }

        // `-rf` is also `-f -r`.
        let letters = self
            .name
            .trim_end_matches('*')
            .strip_prefix('-')
            .unwrap_or("");
        let is_cluster = letters.chars().all(|letter| letter.is_ascii_alphabetic());
        if !is_cluster || !command.clusters_options() {
            return as_one_option;
        }

        let each_letter = letters
            .chars()
            .map(|letter| command.has_option(&format!("-{letter}")));
        as_one_option.max(each_letter.min().unwrap_or(Certainty::No))
    }

    fn has_value(&self, command: &Outline, pattern: &str) -> Certainty {
        let values = command.values_of(&self.name).into_iter();

        values
            .map(|value| value.fits(pattern))
            .max()
            .unwrap_or(Certainty::No)
    }
}
