//! Commands that run other commands.

use super::expand::{Arg, Unknown};
use super::options::{Flag, Spec};
use super::run::Call;
use super::{Access, Outcome, Shell, forms};
use crate::kinds::{excerpt, lists};

/// Which of the two commands an allow rule must cover. Deny and ask rules reach both.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Inner,
    Outer,
    Both,
}

/// The name, its options, the operands before the command, and what needs a rule.
const WRAPPERS: &[(&str, Spec, usize, Needs)] = &[
    ("!", Spec(""), 0, Needs::Both),
    ("builtin", Spec(""), 0, Needs::Inner),
    ("busybox", Spec(""), 0, Needs::Both),
    ("caffeinate", Spec("-d -i -m -s -u -t= -w="), 0, Needs::Both),
    ("chroot", Spec("--userspec= --groups="), 1, Needs::Both),
    ("chrt", Spec("-b -f -i -o -r"), 1, Needs::Both),
    ("command", Spec("-p"), 0, Needs::Inner),
    ("doas", Spec("-n -u="), 0, Needs::Outer),
    (
        "env",
        Spec("-i -0 -v --ignore-environment -u= --unset= -C= --chdir= -S= --split-string="),
        0,
        Needs::Inner,
    ),
    ("exec", Spec("-c -l -a="), 0, Needs::Both),
    (
        "flock",
        Spec("-e -n -o -s -u -x --nonblock -w= -E= --timeout="),
        1,
        Needs::Both,
    ),
    (
        "ionice",
        Spec("-t -c= -n= --class= --classdata="),
        0,
        Needs::Both,
    ),
    (
        "nice",
        Spec("-0 -1 -2 -3 -4 -5 -6 -7 -8 -9 -n= --adjustment="),
        0,
        Needs::Inner,
    ),
    ("nocorrect", Spec(""), 0, Needs::Inner),
    ("noglob", Spec(""), 0, Needs::Both),
    ("nohup", Spec(""), 0, Needs::Inner),
    ("setsid", Spec("-c -f -w --fork --wait"), 0, Needs::Both),
    (
        "stdbuf",
        Spec("-e= -i= -o= --error= --input= --output="),
        0,
        Needs::Inner,
    ),
    (
        "strace",
        Spec("-c -f -q -t -T -y -e= -s= -o>"),
        0,
        Needs::Both,
    ),
    (
        "sudo",
        Spec("-b -E -H -k -n -S --preserve-env -g= -p= -u= --group= --user="),
        0,
        Needs::Outer,
    ),
    ("taskset", Spec("-a -c"), 1, Needs::Both),
    (
        "time",
        Spec("-a -p -v -f= --format= -o> --output>"),
        0,
        Needs::Inner,
    ),
    (
        "timeout",
        Spec("-v --foreground --preserve-status -k= -s= --kill-after= --signal="),
        1,
        Needs::Inner,
    ),
    ("unbuffer", Spec("-p"), 0, Needs::Both),
    (
        "xargs",
        Spec("-0 -r -t -x --null --no-run-if-empty -a< -d= -I= -L= -n= -P= -s= --max-args="),
        0,
        Needs::Inner,
    ),
];

/// They run a command somewhere else, or after more preparation than can be followed. An allow rule for one is taken
/// at its word. The words that start it, and the operands before the command.
const RUNNERS: &[(&str, usize)] = &[
    ("bundle exec", 0),
    ("bunx", 0),
    ("conda run", 0),
    ("devbox run", 0),
    ("direnv exec", 1),
    ("docker exec", 1),
    ("docker run", 1),
    ("kubectl exec", 1),
    ("mise exec", 0),
    ("npm exec", 0),
    ("npx", 0),
    ("pipenv run", 0),
    ("pipx run", 0),
    ("pnpm dlx", 0),
    ("pnpm exec", 0),
    ("podman exec", 1),
    ("podman run", 1),
    ("poetry run", 0),
    ("ssh", 1),
    ("uv run", 0),
    ("uv tool run", 0),
    ("uvx", 0),
    ("yarn dlx", 0),
    ("yarn exec", 0),
];

const SHELLS: &str = "ash bash dash ksh mksh sh zsh";
/// Each takes shell text among arguments that are not read here.
const SHELL_TEXT_TAKERS: &str =
    "at csh fish nsenter parallel runuser screen script sg su tcsh tmux unshare watch";

impl Shell<'_> {
    pub(super) fn wrapper(&mut self, call: Call) -> Option<Outcome> {
        let name = call.program().to_ascii_lowercase();
        let only_looks_up = name == "command"
            && call
                .rest()
                .first()
                .is_some_and(|it| it.is("-v") || it.is("-V"));
        if only_looks_up {
            self.record(call, true);
        } else if let Some(&(_, spec, operands, needs)) =
            WRAPPERS.iter().find(|wrapper| wrapper.0 == name)
        {
            return Some(self.wrapped(call, spec, operands, needs));
        } else if lists(SHELLS, &name) {
            self.shell(call);
        } else if lists(SHELL_TEXT_TAKERS, &name) {
            self.unreadable(call);
        } else {
            let (words, operands) = RUNNERS.iter().find(|(words, _)| starts_with(call, words))?;
            let rest = call
                .args
                .get(words.split(' ').count()..)
                .unwrap_or_default();
            self.runner(call, &forms::starts(rest, *operands));
        }
        Some(call.staying())
    }

    fn wrapped(&mut self, call: Call, spec: Spec, operands: usize, needs: Needs) -> Outcome {
        let (flags, rest) = spec.leading(call.rest());
        let rest = rest.get(operands..).unwrap_or_default();
        let own = call
            .rest()
            .get(..call.rest().len() - rest.len())
            .unwrap_or_default();
        let is_odd = |flag: &Flag| {
            flag.mark.is_none_or(|mark| mark == '!') || lists("-S --split-string", &flag.name)
        };
        let starts_oddly = rest
            .first()
            .is_some_and(|first| first.text.starts_with('-'));
        if flags.iter().any(is_odd) || own.iter().any(|arg| arg.unknown.is_some()) || starts_oddly {
            self.unreadable(call);
            return call.staying();
        }
        self.option_files(&flags, call.folder);
        let value = |names: &str| {
            flags
                .iter()
                .rfind(|flag| lists(names, &flag.name))?
                .value
                .as_ref()
        };
        let moved = value("-C --chdir").map(|folder| call.folder.join(&folder.text));
        moved
            .iter()
            .for_each(|folder| self.touch(folder, Access::List, false));
        // Unlike the shell, `env` takes any word with a `=` for a variable.
        let (settings, rest) =
            rest.split_at(rest.iter().take_while(|arg| arg.text.contains('=')).count());
        if !settings.is_empty() && !lists("env sudo time", call.program()) {
            self.doubt("a command's name holds `=`");
        }
        let args = if call.program() == "xargs" {
            with_input(rest, value("-I"))
        } else {
            rest.to_vec()
        };
        let is_plain = flags.is_empty() || !lists("env xargs", call.program());
        let outer = self.analysis.commands.len();
        // The inner command answers for the variables.
        let settings_of_outer = if needs == Needs::Outer || args.is_empty() {
            call.settings
        } else {
            &[]
        };
        self.record(
            Call {
                settings: settings_of_outer,
                ..call
            },
            needs == Needs::Inner && is_plain && !args.is_empty(),
        );
        let inner = Call {
            args: &args,
            folder: moved.as_deref().unwrap_or(call.folder),
            ..call
        };
        // `time NAME=value` sets the variable in the shell itself.
        let mut outcome = if args.is_empty() && call.program() != "time" {
            call.staying()
        } else {
            self.run_with(settings, inner)
        };
        if needs == Needs::Outer {
            self.absorb_into(outer);
        } else {
            self.dissolve(outer);
        }
        // Only these can run `cd` in the shell itself, and each may also be an ordinary program.
        if !lists("! builtin command nocorrect noglob time", call.program()) {
            return call.staying();
        }
        outcome.add(call.staying());
        Outcome::staying(outcome.either())
    }

    /// `sh -c 'text'` is its text. Anything else that a shell runs is out of sight.
    fn shell(&mut self, call: Call) {
        let spec = Spec("-c -e -l -u -x -o= --login --noprofile --norc");
        let (flags, operands) = spec.leading(call.rest());
        let is_plain = |flag: &Flag| {
            matches!(flag.mark, Some(' ' | '='))
                && flag.value.as_ref().is_none_or(|value| value.is("pipefail"))
        };
        if !flags.iter().all(is_plain)
            || operands
                .first()
                .is_none_or(|first| first.text.starts_with(['+', '-']))
        {
            return self.unreadable(call);
        }
        match operands
            .first()
            .filter(|_| flags.iter().any(|flag| flag.name == "-c"))
        {
            Some(text) => {
                if text.unknown.is_some() {
                    self.doubt("what a shell is given to run is known only when the line runs");
                }
                let outer = self.analysis.commands.len();
                self.record(call, operands.len() == 1);
                self.source(&text.text, call.folder);
                self.dissolve(outer);
            }
            None => {
                self.script_file(operands.first(), call);
                self.record(call, false);
            }
        }
    }

    /// A script on disk is a program like any other, but one that arrives on a stream could be anything.
    pub(super) fn script_file(&mut self, file: Option<&Arg>, call: Call) -> bool {
        let resolved = file
            .and_then(Arg::value)
            .map(|name| crate::kinds::path::resolve(&call.folder.join(name), self.facts));
        if !matches!(resolved, Some(Ok(path)) if !path.starts_with("/dev")) {
            self.doubt("what a shell is given to run is known only when the line runs");
        }
        call.input
            .iter()
            .for_each(|input| drop(self.source(&input.text, call.folder)));
        self.mentions(call.rest(), call.folder);
        false
    }

    /// Asks, and lets deny rules reach whatever among its arguments and input looks like a command.
    fn unreadable(&mut self, call: Call) {
        self.doubt(format!(
            "what {} runs cannot be told from these arguments",
            excerpt(call.program())
        ));
        let rest = call.rest();
        let mut starts: Vec<&[Arg]> = [0, 1]
            .into_iter()
            .flat_map(|operands| forms::starts(rest, operands))
            .collect();
        starts.extend(call.input.map(std::slice::from_ref));
        self.runner(call, &starts);
    }

    fn runner(&mut self, call: Call, starts: &[&[Arg]]) {
        let outer = self.analysis.commands.len();
        self.record(call, false);
        self.mentions(call.rest(), call.folder);
        // Only the commands are kept: the files may be another machine's.
        let kept = (
            std::mem::take(&mut self.analysis.files),
            std::mem::take(&mut self.analysis.unknown),
        );
        let touched = std::mem::take(&mut self.touched);
        for args in starts {
            match args {
                _ if !self.spend(args.len()) => break,
                [text, ..] if text.text.contains([' ', '\t', '\n', ';', '|', '&']) => {
                    drop(self.source(&text.text, call.folder))
                }
                [name, rest @ ..] => {
                    // `npx aws@latest` runs `aws`.
                    let package = name
                        .text
                        .rsplit_once('@')
                        .filter(|parts| !parts.0.is_empty())
                        .map_or(&*name.text, |it| it.0);
                    self.run(Call {
                        settings: &[],
                        args: &[&[name.part(package)], rest].concat(),
                        input: None,
                        ..call
                    });
                }
                [] => {}
            }
        }
        (self.analysis.files, self.analysis.unknown) = kept;
        self.touched = touched;
        self.spend(0);
        self.absorb_into(outer);
    }

    /// A wrapper that adds nothing needs no allow rule, so it lives on only as a form of what it runs.
    fn dissolve(&mut self, outer: usize) {
        let commands = &mut self.analysis.commands;
        if commands.len() > outer + 1 && commands[outer].routine {
            let wrapper = commands.remove(outer);
            forms::absorb(&mut commands[outer], vec![wrapper]);
        }
    }

    fn absorb_into(&mut self, outer: usize) {
        let inner = self.analysis.commands.split_off(outer + 1);
        if let Some(command) = self.analysis.commands.last_mut() {
            forms::absorb(command, inner);
        }
    }
}

fn starts_with(call: Call, words: &str) -> bool {
    let mut args = [call.program()]
        .into_iter()
        .chain(call.rest().iter().map(Arg::shown));
    words.split(' ').all(|word| args.next() == Some(word))
}

/// The arguments once `xargs` or `find` has put names in place of `placeholder`, or else after the last.
pub fn with_input(args: &[Arg], placeholder: Option<&Arg>) -> Vec<Arg> {
    let unknown = Some(Unknown {
        splits: true,
        from_environment: false,
    });
    let Some(placeholder) = placeholder else {
        return args
            .iter()
            .cloned()
            .chain(args.first().map(|_| Arg {
                text: String::new(),
                ..Arg::new("…", unknown)
            }))
            .collect();
    };
    let fill = |arg: &Arg| match arg.text.split_once(&placeholder.text) {
        Some((start, _)) => Arg {
            unknown,
            ..arg.part(start)
        },
        None => arg.clone(),
    };
    args.iter().map(fill).collect()
}
