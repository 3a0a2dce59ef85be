//! Commands that run another command here: wrappers such as `timeout`, and shells.

use std::path::PathBuf;

use crate::kinds::shell::analyser::{Analyser, Outcome};
use crate::kinds::shell::catalog::Meaning;
use crate::kinds::shell::catalog::wrappers::{
    ACCEPT_ASSIGNMENTS, MAY_RUN_IN_SHELL, NeedsRule, OPAQUE_WRAPPERS, PLAIN_USES, SHELL_OPTIONS,
    SHELLS, WRAPPERS, Wrapper,
};
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::{Arg, Content, Dynamic, Splitting};
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::{Arguments, GivenOption};
use crate::kinds::shell::variables::Variables;
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::{lists, path};

/// The command that a wrapper runs.
struct Wrapped {
    assignments: Vec<Arg>,
    words: Vec<Arg>,
    folder: PathBuf,
}

impl Analyser<'_> {
    /// Follows a command that runs another. Returns `None` for any other command.
    pub(super) fn follow_wrapper(&mut self, invocation: Invocation) -> Option<Outcome> {
        let name = invocation.program().to_ascii_lowercase();

        let first_arg = invocation.args().first();
        if name == "command" && first_arg.is_some_and(|arg| arg.is_one_of(&["-v", "-V"])) {
            // It only looks a name up.
            self.record_command(invocation, Behaviour::OnlyReads);
        } else if let Some(wrapper) = find_wrapper(&name, invocation.args()) {
            return Some(self.follow_wrapped(invocation, wrapper));
        } else if lists(SHELLS, &name) {
            self.follow_shell(invocation);
        } else if lists(OPAQUE_WRAPPERS, &name) && !takes_no_shell_text(invocation) {
            self.follow_opaque_wrapper(invocation);
        } else {
            return self.follow_runner(invocation);
        }

        Some(invocation.stays_in_folder())
    }

    fn follow_wrapped(&mut self, invocation: Invocation, wrapper: &Wrapper) -> Outcome {
        let arguments = Arguments::parse_leading(wrapper.options, invocation.args());
        let Some(wrapped) = self.unwrap_command(invocation, wrapper, &arguments) else {
            self.follow_opaque_wrapper(invocation);
            return invocation.stays_in_folder();
        };

        let position = self.analysis.commands.len();
        self.record_wrapper(invocation, wrapper, &arguments, &wrapped);

        // With no command, only `time NAME=value` sets its variables in the shell itself.
        let mut outcome = invocation.stays_in_folder();
        if !wrapped.words.is_empty() || wrapper.name == "time" {
            let mut inner = Invocation {
                words: &wrapped.words,
                folder: &wrapped.folder,
                ..invocation
            };
            if wrapper.name == "xargs" {
                inner.input = &Input::Unknown;
            }

            let follow =
                |analyser: &mut Self| analyser.follow_with_assignments(&wrapped.assignments, inner);
            outcome.merge(self.conditionally(follow));
        }

        let has_options = !arguments.options.is_empty();
        if wrapper.needs_rule == NeedsRule::InnerIfRoutine
            && has_options
            && !self.all_are_routine_from(position)
        {
            self.analysis.commands[position].routine = false;
        }

        if wrapper.needs_rule == NeedsRule::OuterUnlessRoutine
            && !self.all_are_routine_from(position)
        {
            self.analysis.commands[position].routine = false;
            self.merge_later_commands_into(position);
        } else if wrapper.needs_rule == NeedsRule::Outer {
            self.merge_later_commands_into(position);
        } else {
            self.drop_if_routine(position);
        }

        // Each of these may also be an ordinary program, so a `cd` in it may or may not last.
        if lists(MAY_RUN_IN_SHELL, wrapper.name) {
            return Outcome::in_any_of(outcome.into_folders());
        }
        invocation.stays_in_folder()
    }

    /// The command that a wrapper runs. `None` if its own arguments leave that uncertain.
    fn unwrap_command(
        &mut self,
        invocation: Invocation,
        wrapper: &Wrapper,
        arguments: &Arguments,
    ) -> Option<Wrapped> {
        let command = arguments
            .operands
            .get(wrapper.own_operands..)
            .unwrap_or_default();
        let own_args = &invocation.args()[..invocation.args().len() - command.len()];

        let is_opaque =
            |option: &GivenOption| matches!(option.meaning, None | Some(Meaning::Opaque));
        let starts_with_option = command.first().is_some_and(|arg| arg.text.starts_with('-'));
        if arguments.options.iter().any(is_opaque)
            || own_args.iter().any(Arg::is_dynamic)
            || starts_with_option
        {
            return None;
        }

        self.record_option_files(&arguments.options, invocation.folder);

        let mut folder = invocation.folder.to_owned();
        if let Some(other) = arguments.values(Meaning::WorkingFolder).last() {
            folder.push(&other.text);
            self.record_path(&folder, Access::List, Extent::Itself);
        }

        // Unlike the shell, `env` takes any word with a `=` for an assignment.
        let count = command
            .iter()
            .take_while(|arg| arg.text.contains('='))
            .count();
        let (assignments, words) = command.split_at(count);
        if !assignments.is_empty() && !lists(ACCEPT_ASSIGNMENTS, wrapper.name) {
            self.report(Unanalysable::EqualsInCommandName);
        }

        let mut words = words.to_vec();
        if wrapper.name == "xargs" {
            let names = names_from_input(invocation.input, arguments);
            words = match arguments.values(Meaning::Placeholder).last() {
                Some(placeholder) => with_names_in_place_of(&placeholder.text, &words, &names),
                None => with_names_appended(words, names),
            };
        }

        Some(Wrapped {
            assignments: assignments.to_vec(),
            words,
            folder,
        })
    }

    /// Records the wrapper itself, as routine if it adds nothing to its command.
    fn record_wrapper(
        &mut self,
        mut invocation: Invocation,
        wrapper: &Wrapper,
        arguments: &Arguments,
        wrapped: &Wrapped,
    ) {
        let has_command = !wrapped.words.is_empty();

        // The rule for the inner command answers for the variables.
        let is_outer = matches!(
            wrapper.needs_rule,
            NeedsRule::Outer | NeedsRule::OuterUnlessRoutine
        );
        if has_command && !is_outer {
            invocation.assignments = &[];
        }

        let adds_nothing = match wrapper.needs_rule {
            NeedsRule::Inner | NeedsRule::InnerIfRoutine | NeedsRule::OuterUnlessRoutine => true,
            NeedsRule::InnerUnlessOptions => arguments.options.is_empty(),
            NeedsRule::Outer | NeedsRule::Both => false,
        };
        self.record_command(
            invocation,
            Behaviour::only_reads_if(adds_nothing && has_command),
        );
    }

    /// Follows the text of `sh -c 'text'`. Anything else that a shell runs is out of sight.
    fn follow_shell(&mut self, invocation: Invocation) {
        let arguments = Arguments::parse_leading(SHELL_OPTIONS, invocation.args());

        let has_plain_options = arguments.options.iter().all(is_plain_shell_option);
        let script = match arguments.operands.first() {
            Some(script) if has_plain_options && !script.text.starts_with(['+', '-']) => script,
            _ => return self.follow_opaque_wrapper(invocation),
        };

        if !arguments.has_named("-c") {
            self.follow_script_file(Some(script), invocation);
            self.record_command(invocation, Behaviour::DoesMore);
            return;
        }

        if script.is_dynamic() {
            self.report(Unanalysable::DynamicShellInput);
        }

        let position = self.analysis.commands.len();
        self.record_command(invocation, Behaviour::OnlyReads);

        // The text may reach its parameters through `$@`, which is not followed.
        let parameters = &arguments.operands[1..];
        self.record_mentions(parameters, invocation.folder);

        let variables = Variables::of_parameters(parameters);
        self.follow_text_with(variables, &script.text, invocation.folder);
        self.drop_if_routine(position);
    }

    /// A script on the disk is a program like any other. One that arrives on a stream could be
    /// anything.
    pub(super) fn follow_script_file(&mut self, script: Option<&Arg>, invocation: Invocation) {
        let mut is_on_disk = false;
        if let Some(name) = script.and_then(Arg::value)
            && let Ok(resolved) = path::resolve(&invocation.folder.join(name), self.facts)
        {
            is_on_disk = !resolved.starts_with("/dev");
        }
        if !is_on_disk {
            self.report(Unanalysable::DynamicShellInput);
        }

        if let Some(input) = invocation.input.text() {
            self.follow_text(&input.text, invocation.folder);
        }

        // The script is only read, but it may change what it is given.
        self.record_mentions(invocation.args(), invocation.folder);
        let is_script = |arg: &&Arg| script.is_some_and(|script| script.text == arg.text);
        let parameters = invocation.args().iter().skip_while(|arg| !is_script(arg));
        for parameter in parameters.skip(1) {
            self.record_possible_change(parameter, invocation.folder);
        }
    }

    /// Whether every command from this position on is routine.
    pub(super) fn all_are_routine_from(&self, position: usize) -> bool {
        let mut commands = self.analysis.commands[position..].iter();

        commands.all(|command| command.routine)
    }

    /// Removes the wrapper at `position` if it needs no allow rule. Deny and ask rules still reach
    /// it, as a spelling of the command that it runs.
    fn drop_if_routine(&mut self, position: usize) {
        let commands = &mut self.analysis.commands;

        let has_inner_command = commands.len() > position + 1;
        if has_inner_command && commands[position].routine {
            let wrapper = commands.remove(position);
            commands[position].absorb(wrapper);
        }
    }

    /// Leaves only the command at `position` to need an allow rule. Deny and ask rules still reach
    /// the commands that it runs, as spellings of it.
    pub(super) fn merge_later_commands_into(&mut self, position: usize) {
        let inner_commands = self.analysis.commands.split_off(position + 1);

        for inner in inner_commands {
            self.analysis.commands[position].absorb(inner);
        }
    }
}

fn find_wrapper(name: &str, args: &[Arg]) -> Option<&'static Wrapper> {
    let is_used = |wrapper: &&Wrapper| match (wrapper.first_argument, args) {
        (None, _) => true,
        // `rtk proxy 'ls -l'` cuts its one argument into words, so it is followed as a runner.
        (Some(needed), [first, second, ..]) => first.is(needed) && !second.text.contains(' '),
        (Some(_), _) => false,
    };

    let mut named = WRAPPERS.iter().filter(|wrapper| wrapper.name == name);
    named.find(is_used)
}

fn is_plain_shell_option(option: &GivenOption) -> bool {
    let is_listed = matches!(option.meaning, Some(Meaning::Switch | Meaning::Value));

    is_listed
        && option
            .value
            .as_ref()
            .is_none_or(|value| value.is("pipefail"))
}

/// Whether a program such as `tmux` is used in a way that runs no command.
fn takes_no_shell_text(invocation: Invocation) -> bool {
    let Some(first) = invocation.args().first() else {
        return false;
    };
    let is_plain_use = |(program, uses): &(&str, &str)| {
        *program == invocation.program() && lists(uses, &first.text)
    };

    // In tmux, `;` starts another command. A format runs one with `#(…)`, and `E:` or `T:` in
    // `#{…}` expands a value as a format.
    let may_run = |arg: &Arg| {
        let has_modifier =
            arg.text.contains("#{") && (arg.text.contains("E:") || arg.text.contains("T:"));
        arg.is_dynamic() || arg.text.contains(';') || arg.text.contains("#(") || has_modifier
    };

    PLAIN_USES.iter().any(is_plain_use) && !invocation.args().iter().any(may_run)
}

/// What `xargs` makes of its input.
fn names_from_input(input: &Input, arguments: &Arguments) -> Dynamic {
    let mut names = Dynamic {
        may_split: true,
        ..Dynamic::default()
    };

    if let Input::Listing(listing) = input
        && listing.is_nul_terminated == arguments.has_named("-0 --null")
        && !arguments.has_named("-a -d")
    {
        let splitting = if listing.is_nul_terminated {
            Splitting::Exact
        } else {
            Splitting::AtBlanks
        };
        names.content = Content::Paths(listing.clone(), splitting);
    }

    names
}

/// A command's words once `xargs` has put names after the last.
fn with_names_appended(mut words: Vec<Arg>, names: Dynamic) -> Vec<Arg> {
    if !words.is_empty() {
        let mut appended = Arg::literal("…").with_text("");
        appended.dynamic = Some(names);
        words.push(appended);
    }

    words
}

/// A command's words once `xargs` or `find` has put names in place of a placeholder.
pub fn with_names_in_place_of(placeholder: &str, words: &[Arg], names: &Dynamic) -> Vec<Arg> {
    let mut words = words.to_vec();

    for word in &mut words {
        let Some(offset) = word.text.find(placeholder) else {
            continue;
        };

        // With other text around it, a name is no longer one of the listed paths.
        let mut dynamic = names.clone();
        if !word.is(placeholder) {
            dynamic.content = Content::Anything;
        }
        dynamic.is_from_environment = word.is_from_environment();

        word.text.truncate(offset);
        word.dynamic = Some(dynamic);
    }

    words
}
