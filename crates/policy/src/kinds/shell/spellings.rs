//! The spellings of a command that rules are matched against.

use std::rc::Rc;

use super::Command;
use super::expansion::Arg;
use super::outline::Outline;
use crate::kinds::path::add_new;

/// How many of the places where a subcommand may begin get a spelling of their own.
const MAX_SUBCOMMAND_STARTS: usize = 32;

/// Spells out a command. `assignments` are the `NAME=value` words before it.
pub fn describe(assignments: &[Arg], words: &[Arg]) -> Command {
    let all: Vec<&Arg> = assignments.iter().chain(words).collect();
    let text = expanded_text(&all);
    let written = written_text(&all);

    let mut command = Command {
        forms: vec![text.clone()],
        text,
        written: written.clone(),
        ..Command::default()
    };
    add_new(&mut command.forms, written);

    let [name, args @ ..] = words else {
        return command;
    };
    command.outlines.push(Outline::new(name, args));
    command.add_form(name, args);

    // Some file systems find `aws` when asked for `AWS`.
    let program = name.with_text(&without_folder(&name.text).to_ascii_lowercase());
    command.add_form(&program, args);

    // `git -C sub push` is also `git push`.
    let starts = subcommand_starts(args, 0);
    if starts.len() > MAX_SUBCOMMAND_STARTS {
        command.open_starts.push(format!("{} ", program.text));
    }
    for start in starts.into_iter().take(MAX_SUBCOMMAND_STARTS) {
        command.add_form(&program, start);
    }

    command
}

impl Command {
    /// Lets this command stand for `other` too, with its effects and the rules that match it.
    pub(super) fn absorb(&mut self, mut other: Command) {
        self.forms.append(&mut other.forms);
        self.open_starts.append(&mut other.open_starts);
        self.outlines.append(&mut other.outlines);
        self.effects.append(&mut other.effects);
    }

    fn add_form(&mut self, name: &Arg, args: &[Arg]) {
        let words: Vec<&Arg> = std::iter::once(name).chain(args).collect();
        add_new(&mut self.forms, expanded_text(&words));

        if let Some(first_dynamic) = words.iter().position(|word| word.is_dynamic()) {
            let known = words[..=first_dynamic]
                .iter()
                .map(|word| word.text.as_str());
            add_new(&mut self.open_starts, known.collect::<Vec<_>>().join(" "));
        }
    }
}

/// The arguments from each place where a subcommand may begin, after `skipped` other operands.
///
/// It is not known here which options take a value. So a word after an option may be that option's
/// value or an operand, and both readings are followed.
pub fn subcommand_starts(args: &[Arg], skipped: usize) -> Vec<&[Arg]> {
    let mut starts = Vec::new();
    let mut possible_operands = 0;
    let mut certain_operands = 0;
    let mut may_be_value = false;

    for (position, arg) in args.iter().enumerate() {
        if arg.text.starts_with(['-', '+']) {
            may_be_value = !arg.text.contains('=') && arg.text != "--";
            continue;
        }

        if possible_operands >= skipped {
            starts.push(&args[position..]);
        }

        possible_operands += 1;
        if !may_be_value {
            certain_operands += 1;
        }
        if certain_operands > skipped {
            break;
        }
        may_be_value = false;
    }

    starts
}

/// The last component of a program's path.
pub fn without_folder(name: &str) -> &str {
    match name.rsplit_once('/') {
        Some((_, program)) => program,
        None => name,
    }
}

fn expanded_text(words: &[&Arg]) -> String {
    let texts: Vec<&str> = words.iter().map(|word| word.shown()).collect();

    texts.join(" ")
}

fn written_text(words: &[&Arg]) -> String {
    // A word that expanded to several arguments was typed only once.
    let mut sources: Vec<Rc<str>> = words.iter().map(|word| Rc::clone(&word.source)).collect();
    sources.dedup_by(|one, other| Rc::ptr_eq(one, other));

    sources.join(" ")
}
