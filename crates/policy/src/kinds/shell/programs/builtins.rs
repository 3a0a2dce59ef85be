//! Commands that change the shell itself, or that evaluate their arguments.

use std::path::{Path, PathBuf};

use crate::kinds::shell::analyser::{Analyser, Outcome};
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::{Arg, Content, Splitting, Value};
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::syntax::assigned_name;
use crate::kinds::shell::variables::{assigned_value, is_ignored_by_programs};
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::{lists, path};

/// Each of these can make a later word mean another command, or evaluates its arguments as code.
const EVALUATING_BUILTINS: &str = "alias autoload bind compgen complete coproc declare disable \
    emulate enable fc function getopts hash history let local mapfile popd readarray readonly \
    repeat select setopt shopt trap typeset unsetopt zmodload";

impl Analyser<'_> {
    /// Follows a builtin of the shell. Returns `None` for any other command.
    pub(super) fn follow_builtin(&mut self, invocation: Invocation) -> Option<Outcome> {
        // With a folder before it, the name is that of a program on the disk.
        let name = invocation.words.first()?.text.as_str();
        let args = invocation.args();

        let behaviour = match name {
            "cd" | "pushd" => return Some(self.follow_cd(invocation)),
            "eval" => return Some(self.follow_eval(invocation)),
            "exit" if certainly_exits(invocation) => {
                self.record_command(invocation, Behaviour::OnlyReads);
                return Some(Outcome::default());
            }
            "break" | "continue" => {
                self.history.loop_exits += 1;
                Behaviour::OnlyReads
            }
            "source" | "." => {
                self.follow_script_file(args.first(), invocation);
                self.variables.forget_all();
                Behaviour::DoesMore
            }
            "shift" => {
                self.variables.forget_all();
                Behaviour::DoesMore
            }
            "export" => self.follow_export(args),
            "read" => self.follow_read(invocation),
            "unset" => self.follow_unset(args),
            // With no arguments, `set` prints the environment.
            "set" if args.is_empty() => Behaviour::DoesMore,
            "set" | "printf" | "test" | "[" | "[[" | "wait" | "jobs" => {
                if may_evaluate(name, args) {
                    self.report_evaluating(invocation);
                    Behaviour::DoesMore
                } else {
                    Behaviour::OnlyReads
                }
            }
            other if lists(EVALUATING_BUILTINS, other) => {
                return Some(self.follow_evaluating_builtin(invocation));
            }
            _ => return None,
        };

        self.record_command(invocation, behaviour);
        Some(invocation.stays_in_folder())
    }

    fn report_evaluating(&mut self, invocation: Invocation) {
        self.report(Unanalysable::EvaluatingBuiltin {
            program: invocation.program().to_owned(),
        });
    }

    /// The line asks. The code among the arguments is still followed, so that deny rules reach it.
    fn follow_evaluating_builtin(&mut self, invocation: Invocation) -> Outcome {
        self.record_command(invocation, Behaviour::DoesMore);
        self.report_evaluating(invocation);
        self.variables.forget_all();

        match invocation.program() {
            "coproc" => {
                let words = invocation.args();
                return self.follow_command(Invocation {
                    words,
                    ..invocation
                });
            }
            "trap" => {
                for arg in invocation.args() {
                    self.follow_text(&arg.text, invocation.folder);
                }
            }
            "alias" => {
                for arg in invocation.args() {
                    if let Some((_, code)) = arg.text.split_once('=') {
                        self.follow_text(code, invocation.folder);
                    }
                }
            }
            _ => {}
        }

        invocation.stays_in_folder()
    }

    fn follow_export(&mut self, args: &[Arg]) -> Behaviour {
        for arg in args {
            // `export` takes `name=(…)` for an array even in quotes, and evaluates its insides.
            // The whole word then stands as the name, which is reported as invalid.
            let name = match assigned_name(&arg.text) {
                Some(name) if !arg.text.contains("=(") => name,
                _ => arg.shown(),
            };

            if arg.text.contains('=') {
                self.set_variable(name, assigned_value(arg));
            } else {
                self.check_variable_name(name);
            }
        }

        self.history.changed_environment = true;
        Behaviour::DoesMore
    }

    fn follow_read(&mut self, invocation: Invocation) -> Behaviour {
        let mut names = invocation.args();
        let mut ends_at_nul = false;

        loop {
            match names {
                [option, rest @ ..] if option.is("-r") => names = rest,
                [option, delimiter, rest @ ..]
                    if option.is_one_of(&["-d", "-rd"]) && delimiter.is("") =>
                {
                    ends_at_nul = true;
                    names = rest;
                }
                _ => break,
            }
        }

        let mut content = Content::Anything;
        if let (Input::Listing(listing), [_]) = (invocation.input, names)
            && listing.is_nul_terminated == ends_at_nul
        {
            content = Content::Paths(listing.clone(), Splitting::AtBlanks);
        }

        let mut is_harmless = true;
        for name in names {
            self.set_variable(name.shown(), Value::of(content.clone()));
            is_harmless &= is_ignored_by_programs(name.shown());
        }

        Behaviour::only_reads_if(is_harmless)
    }

    fn follow_unset(&mut self, names: &[Arg]) -> Behaviour {
        for name in names {
            self.check_variable_name(name.shown());
        }

        Behaviour::DoesMore
    }

    /// Checks a variable that is exported or removed, and gets no new value.
    fn check_variable_name(&mut self, name: &str) {
        self.set_variable(name, Value::Known(String::new()));
        self.variables.forget(name);
    }

    fn follow_eval(&mut self, invocation: Invocation) -> Outcome {
        self.record_command(invocation, Behaviour::DoesMore);
        if invocation.args().iter().any(Arg::is_dynamic) {
            self.report_evaluating(invocation);
        }

        let args = invocation.args().iter().skip_while(|arg| arg.is("--"));
        let words: Vec<&str> = args.map(Arg::shown).collect();
        let mut outcome = self.follow_text(&words.join(" "), invocation.folder);

        self.variables.forget_all();

        // `eval` itself may fail before it runs anything.
        outcome.on_failure.insert(invocation.folder.to_owned());
        outcome
    }

    fn follow_cd(&mut self, invocation: Invocation) -> Outcome {
        // This is worked out first, because recording the `cd` may itself count as a change.
        let may_be_prevented =
            invocation.is_redirected || self.history.changed_disk || self.history.is_concurrent;

        self.record_command(invocation, Behaviour::OnlyReads);
        self.history.folder_changes += 1;

        let Some(target) = cd_target(invocation, self.home) else {
            self.report(Unanalysable::DynamicFolder);
            return invocation.stays_in_folder();
        };
        self.record_path(&target, Access::List, Extent::Itself);

        let mut outcome = Outcome::default();
        if may_be_prevented || !self.is_folder(&target) {
            outcome.on_failure.insert(invocation.folder.to_owned());
        }

        // The shell removes `..` by spelling, unless it is told not to or that leads nowhere.
        let logical = path::lexical(&target);
        if let Ok(physical) = path::resolve(&target, self.facts) {
            let differs = path::resolve(&logical, self.facts).as_ref() != Ok(&physical);
            if differs || invocation.args().iter().any(|arg| arg.is("-P")) {
                outcome.on_success.insert(physical);
            }
        }
        outcome.on_success.insert(logical);

        outcome
    }
}

/// The folder that `cd` or `pushd` moves to, if that is known.
fn cd_target(invocation: Invocation, home: &Path) -> Option<PathBuf> {
    let mut operands = invocation.args();

    if invocation.program() == "cd" {
        while let [option, rest @ ..] = operands
            && option.is_one_of(&["--", "-L", "-P"])
        {
            operands = rest;
        }
        if operands.is_empty() {
            return Some(home.to_owned());
        }
    }

    // `-` and `+1` stand for folders that the shell was in earlier.
    let [operand] = operands else {
        return None;
    };
    let name = operand.value()?;
    if name.starts_with(['-', '+']) {
        return None;
    }

    Some(invocation.folder.join(name))
}

/// `exit` fails, and the line goes on, if it has odd arguments or a redirection fails.
fn certainly_exits(invocation: Invocation) -> bool {
    let has_plain_status = match invocation.args() {
        [] => true,
        [status] => is_number(status),
        _ => false,
    };

    has_plain_status && !invocation.is_redirected
}

/// Whether these arguments could make a usually harmless builtin assign or evaluate something.
fn may_evaluate(builtin: &str, args: &[Arg]) -> bool {
    match builtin {
        "set" => !args.iter().all(is_harmless_shell_option),
        "printf" => args.first().is_some_and(may_assign_in_printf),
        "test" | "[" => args.iter().any(Arg::may_split) || may_test_subscript(args, may_be_dash_v),
        "[[" => !is_plain_conditional(args),
        "wait" => !args
            .iter()
            .all(|arg| is_number(arg) || &*arg.source == "$!"),
        _ => !args.is_empty(),
    }
}

fn is_number(arg: &Arg) -> bool {
    arg.value().is_some_and(|text| text.parse::<i32>().is_ok())
}

/// Whether an argument of `set` only makes a script stricter or louder.
fn is_harmless_shell_option(arg: &Arg) -> bool {
    let Some(text) = arg.value() else {
        return false;
    };

    match text.strip_prefix(['-', '+']) {
        Some("") => false,
        Some(letters) => letters.chars().all(|letter| "euxo".contains(letter)),
        None => lists("errexit nounset pipefail xtrace", text),
    }
}

/// `printf -v` and the directive `%n` assign to a variable.
fn may_assign_in_printf(first_arg: &Arg) -> bool {
    let Some(format) = first_arg.value() else {
        return true;
    };
    if format.starts_with("-v") || format == "--" {
        return true;
    }

    let is_modifier = |character: char| "-+ #'.*hjlLtz0123456789".contains(character);
    let mut directives = format.split('%').skip(1);
    directives.any(|directive| directive.trim_start_matches(is_modifier).starts_with('n'))
}

/// Whether `[[ … ]]` evaluates nothing. A numeric comparison evaluates both of its sides.
fn is_plain_conditional(args: &[Arg]) -> bool {
    let is_closed = args.last().is_some_and(|last| &*last.source == "]]");
    if !is_closed || may_test_subscript(args, is_dash_v) {
        return false;
    }

    let is_count = |arg: &Arg| is_number(arg) || matches!(&*arg.source, "$?" | "$#");
    for window in args.windows(3) {
        if let [left, operator, right] = window
            && operator.is_one_of(&["-eq", "-ne", "-lt", "-le", "-gt", "-ge"])
            && !(is_count(left) && is_count(right))
        {
            return false;
        }
    }

    true
}

/// The test `-v name[subscript]` evaluates the subscript.
fn may_test_subscript(args: &[Arg], is_operator: fn(&Arg) -> bool) -> bool {
    let may_have_subscript = |arg: &Arg| arg.value().is_none_or(|text| text.contains('['));

    let mut pairs = args.windows(2);
    pairs.any(|pair| is_operator(&pair[0]) && may_have_subscript(&pair[1]))
}

fn is_dash_v(arg: &Arg) -> bool {
    arg.is_one_of(&["-v", "-R"])
}

/// Outside `[[ … ]]`, an operator can also come from a variable.
fn may_be_dash_v(arg: &Arg) -> bool {
    is_dash_v(arg) || arg.is_dynamic()
}
