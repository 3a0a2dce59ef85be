//! The texts that rules are matched against.

use std::rc::Rc;

use super::Command;
use super::expand::Arg;
use crate::kinds::path::add_new;

const MAX_STARTS: usize = 32;

/// `settings` are the `NAME=value` words before the command.
pub fn describe(settings: &[Arg], args: &[Arg], routine: bool) -> Command {
    let all = || settings.iter().chain(args);
    let mut sources: Vec<&Rc<str>> = all().map(|arg| &arg.source).collect();
    sources.dedup_by(|one, other| Rc::ptr_eq(one, other));
    let text = join(all().map(Arg::shown));
    let written = join(sources.into_iter().map(|source| &**source));
    let mut command = Command {
        forms: vec![text.clone()],
        text,
        written: written.clone(),
        routine,
        ..Command::default()
    };
    add_new(&mut command.forms, written);
    let [name, rest @ ..] = args else {
        return command;
    };
    add_form(&mut command, name, rest);
    // Some file systems find `aws` when asked for `AWS`.
    let name = name.part(&program(&name.text).to_ascii_lowercase());
    add_form(&mut command, &name, rest);
    // `git -C sub push` is `git push`.
    let starts = starts(rest, 0);
    if starts.len() > MAX_STARTS {
        command.open_starts.push(format!("{} ", name.text));
    }
    starts
        .into_iter()
        .take(MAX_STARTS)
        .for_each(|rest| add_form(&mut command, &name, rest));
    command
}

/// Lets the deny and ask rules that reach `others` reach this command in their place.
pub fn absorb(kept: &mut Command, others: Vec<Command>) {
    for mut command in others {
        kept.forms.append(&mut command.forms);
        kept.open_starts.append(&mut command.open_starts);
    }
}

/// Where a subcommand may begin, after `operands` others, when it is not known which options take a value.
pub fn starts(args: &[Arg], mut operands: usize) -> Vec<&[Arg]> {
    let (mut starts, mut may_be_value, mut seen) = (Vec::new(), false, 0);
    let skipped = operands;
    for (at, arg) in args.iter().enumerate() {
        let is_option = arg.text.starts_with(['-', '+']);
        if !is_option {
            starts.extend((seen >= skipped).then_some(&args[at..]));
            seen += 1;
            match operands.checked_sub(1) {
                _ if may_be_value => {}
                Some(fewer) => operands = fewer,
                None => break,
            }
        }
        may_be_value = is_option && !arg.text.contains('=') && arg.text != "--";
    }
    starts
}

/// The program's name without its folder.
pub fn program(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn add_form(command: &mut Command, name: &Arg, rest: &[Arg]) {
    let all = || [name].into_iter().chain(rest);
    add_new(&mut command.forms, join(all().map(Arg::shown)));
    if let Some(open) = all().position(|arg| arg.unknown.is_some()) {
        add_new(
            &mut command.open_starts,
            join(all().take(open + 1).map(|arg| arg.text.as_str())),
        );
    }
}

fn join<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.collect::<Vec<_>>().join(" ")
}
