//! Commands that change the shell itself, or that evaluate their arguments.

use super::expand::Arg;
use super::run::{Call, assigned_value};
use super::word::assigned_name;
use super::{Access, Folders, Outcome, Shell};
use crate::kinds::{excerpt, lists, path};

/// Each can make a later word mean another command, or evaluates its arguments as code.
const REWIRING: &str = "alias autoload bind compgen complete coproc declare disable emulate enable fc function getopts \
    hash history let local mapfile popd readarray readonly repeat select setopt shopt trap typeset unsetopt zmodload";

impl Shell<'_> {
    pub(super) fn builtin(&mut self, call: Call) -> Option<Outcome> {
        let (name, rest) = (call.args.first()?.text.as_str(), call.rest());
        let is_harmless = match name {
            "cd" | "pushd" => return Some(self.change_folder(call)),
            "eval" => return Some(self.evaluate(call)),
            "exit" if rest.len() <= 1 && !call.redirected && rest.iter().all(is_number) => {
                self.record(call, true);
                return Some(Outcome::default());
            }
            "break" | "continue" => {
                self.touched.breaks += 1;
                true
            }
            "source" | "." => self.script_file(rest.first(), call),
            "export" | "read" | "unset" => self.name_variables(name, rest),
            "set" => self.understood(call, rest.iter().all(is_safe_option)) && !rest.is_empty(),
            "printf" => self.understood(call, rest.first().is_none_or(is_plain_format)),
            "test" | "[" | "[[" => self.understood(call, is_plain_test(name, rest)),
            "wait" => self.understood(
                call,
                rest.iter()
                    .all(|arg| is_number(arg) || &*arg.source == "$!"),
            ),
            "jobs" => self.understood(call, rest.is_empty()),
            _ if lists(REWIRING, name) => {
                self.record(call, false);
                self.understood(call, false);
                // Deny rules still reach the code in `trap 'code' EXIT` and `alias name='code'`.
                for arg in rest.iter().filter(|_| matches!(name, "alias" | "trap")) {
                    self.source(
                        arg.text
                            .split_once('=')
                            .filter(|_| name == "alias")
                            .map_or(&arg.text, |it| it.1),
                        call.folder,
                    );
                }
                return Some(if name == "coproc" {
                    self.run(Call { args: rest, ..call })
                } else {
                    call.staying()
                });
            }
            _ => return None,
        };
        self.record(call, is_harmless);
        Some(call.staying())
    }

    fn understood(&mut self, call: Call, is_plain: bool) -> bool {
        if !is_plain {
            self.doubt(format!(
                "{} can change or evaluate other parts of the line",
                excerpt(call.program())
            ));
        }
        is_plain
    }

    fn name_variables(&mut self, command: &str, args: &[Arg]) -> bool {
        let mut is_harmless = command == "read";
        for arg in args.iter().filter(|arg| !arg.is("-r")) {
            let assigned = assigned_name(&arg.text).filter(|_| command == "export");
            // Declaring commands take `name=(…)` for an array even in quotes, and evaluate its insides.
            let is_array = arg.text.contains("=(");
            let value = assigned_value(arg).filter(|_| command != "read");
            is_harmless &=
                self.set_variable(assigned.filter(|_| !is_array).unwrap_or(arg.shown()), value);
        }
        self.touched.changed_environment |= command == "export";
        is_harmless
    }

    fn evaluate(&mut self, call: Call) -> Outcome {
        self.record(call, false);
        self.understood(call, call.rest().iter().all(|arg| arg.unknown.is_none()));
        let words = call
            .rest()
            .iter()
            .skip_while(|arg| arg.is("--"))
            .map(Arg::shown);
        let mut outcome = self.source(&words.collect::<Vec<_>>().join(" "), call.folder);
        outcome.add(Outcome {
            failed: [call.folder.to_owned()].into(),
            ..Outcome::default()
        });
        outcome
    }

    fn change_folder(&mut self, call: Call) -> Outcome {
        let is_option = |arg: &&Arg| {
            call.program() == "cd" && ["--", "-L", "-P"].iter().any(|option| arg.is(option))
        };
        let operands: Vec<&Arg> = call.rest().iter().skip_while(is_option).collect();
        let target = match operands.as_slice() {
            [] if call.program() == "cd" => Some(self.home.to_owned()),
            [only] => only
                .value()
                .filter(|name| !name.starts_with(['-', '+']))
                .map(|name| call.folder.join(name)),
            _ => None,
        };
        let exists = target.as_ref().is_some_and(|target| self.is_folder(target));
        let may_fail =
            !exists || call.redirected || self.touched.changed_disk || self.touched.is_out_of_turn;
        self.record(call, true);
        self.touched.moves += 1;
        let Some(target) = target else {
            self.doubt("which folder the line moves to is known only when it runs");
            return call.staying();
        };
        self.touch(&target, Access::List, false);
        // The shell removes `..` by spelling, unless told not to or unless that leads nowhere.
        let mut succeeded = Folders::from([path::lexical(&target)]);
        let [spelled, real] =
            [path::lexical(&target), target].map(|path| path::resolve(&path, self.facts).ok());
        succeeded.extend(
            real.clone()
                .filter(|_| real != spelled || call.rest().iter().any(|arg| arg.is("-P"))),
        );
        Outcome {
            succeeded,
            failed: if may_fail {
                [call.folder.to_owned()].into()
            } else {
                Folders::new()
            },
        }
    }
}

fn is_number(arg: &Arg) -> bool {
    arg.value().is_some_and(|text| text.parse::<i32>().is_ok())
}

/// The options of `set` that only make a script stricter or louder.
fn is_safe_option(arg: &Arg) -> bool {
    let letters = arg
        .value()
        .and_then(|text| text.strip_prefix(['-', '+']))
        .filter(|letters| !letters.is_empty());
    letters.is_some_and(|letters| letters.chars().all(|letter| "euxo".contains(letter)))
        || arg
            .value()
            .is_some_and(|name| lists("errexit nounset pipefail xtrace", name))
}

/// `-v` and `%n` assign to a variable.
fn is_plain_format(format: &Arg) -> bool {
    let assigns = |directive: &str| {
        directive
            .trim_start_matches(|c: char| "-+ #'.*hjlLtz0123456789".contains(c))
            .starts_with('n')
    };
    format.value().is_some_and(|text| {
        !text.starts_with("-v") && text != "--" && !text.split('%').skip(1).any(assigns)
    })
}

/// `-v` evaluates the subscript of the name after it, and `[[` evaluates both sides of a numeric comparison.
fn is_plain_test(name: &str, args: &[Arg]) -> bool {
    let is_inert = |arg: &Arg| arg.value().is_some_and(|text| !text.contains('['));
    let may_be_v =
        |arg: &Arg| arg.is("-v") || arg.is("-R") || (arg.unknown.is_some() && name != "[[");
    let compares = |arg: &Arg| {
        arg.value()
            .is_some_and(|text| lists("-eq -ne -lt -le -gt -ge", text))
    };
    let is_count = |arg: &Arg| is_number(arg) || matches!(&*arg.source, "$?" | "$#");
    let evaluates = args
        .windows(2)
        .any(|pair| may_be_v(&pair[0]) && !is_inert(&pair[1]));
    !evaluates
        && if name == "[[" {
            args.last().is_some_and(|last| &*last.source == "]]")
                && args.windows(3).all(|three| {
                    !compares(&three[1]) || (is_count(&three[0]) && is_count(&three[2]))
                })
        } else {
            !args
                .iter()
                .any(|arg| arg.unknown.is_some_and(|unknown| unknown.splits))
        }
}
