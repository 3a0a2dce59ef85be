//! Programs that run another command.

use super::Meaning::{InputFile, Opaque, OutputFile, Placeholder, Switch, Value, WorkingFolder};
use super::OptionTable;
use NeedsRule::{Both, Inner, InnerIfRoutine, InnerUnlessOptions, Outer, OuterUnlessRoutine};

/// A program that runs the rest of its arguments as a command, here and with little preparation.
pub struct Wrapper {
    pub name: &'static str,
    pub needs_rule: NeedsRule,
    /// All its options. With one that is not listed, what it runs cannot be told.
    pub options: OptionTable,
    /// How many operands come before the command, such as the duration of `timeout`.
    pub own_operands: usize,
    /// The first argument with which it is a wrapper, if it has other uses too.
    pub first_argument: Option<&'static str>,
}

/// Which of the two commands an allow rule must cover. Deny and ask rules always reach both.
#[derive(Clone, Copy, PartialEq)]
pub enum NeedsRule {
    /// The wrapper adds nothing.
    Inner,
    /// The wrapper adds nothing unless it has an option.
    InnerUnlessOptions,
    /// The wrapper adds nothing unless it has an option and its command is not routine.
    InnerIfRoutine,
    /// A rule for the whole command is taken at its word.
    Outer,
    /// The same, but the wrapper adds nothing to a routine command.
    OuterUnlessRoutine,
    Both,
}

pub const WRAPPERS: &[Wrapper] = &[
    Wrapper::new("!", Both),
    Wrapper::new("builtin", Inner),
    Wrapper::new("busybox", Both),
    Wrapper::new("caffeinate", Both).options(&[("-d -i -m -s -u", Switch), ("-t -w", Value)]),
    Wrapper::new("chroot", Both)
        .after_operand()
        .options(&[("--userspec --groups", Value)]),
    Wrapper::new("chrt", Both)
        .after_operand()
        .options(&[("-b -f -i -o -r", Switch)]),
    Wrapper::new("command", Inner).options(&[("-p", Switch)]),
    Wrapper::new("doas", Outer).options(&[("-n", Switch), ("-u", Value)]),
    Wrapper::new("env", InnerUnlessOptions).options(&[
        ("-i --ignore-environment -0 -v", Switch),
        ("-u --unset", Value),
        ("-C --chdir", WorkingFolder),
        ("-S --split-string", Opaque),
    ]),
    Wrapper::new("exec", Both).options(&[("-c -l", Switch), ("-a", Value)]),
    Wrapper::new("flock", Both).after_operand().options(&[
        ("-e -n --nonblock -o -s -u -x", Switch),
        ("-w --timeout -E", Value),
    ]),
    Wrapper::new("ionice", Both).options(&[("-t", Switch), ("-c --class -n --classdata", Value)]),
    Wrapper::new("nice", Inner).options(&[
        ("-0 -1 -2 -3 -4 -5 -6 -7 -8 -9", Switch),
        ("-n --adjustment", Value),
    ]),
    Wrapper::new("nocorrect", Inner),
    Wrapper::new("noglob", Both),
    Wrapper::new("nohup", Inner),
    // These shorten what the command prints, or pass it on as it is.
    Wrapper::new("rtk", OuterUnlessRoutine).only_with("git"),
    Wrapper::new("rtk", OuterUnlessRoutine)
        .only_with("proxy")
        .after_operand(),
    Wrapper::new("setsid", Both).options(&[("-c -f --fork -w --wait", Switch)]),
    Wrapper::new("stdbuf", Inner).options(&[("-e --error -i --input -o --output", Value)]),
    Wrapper::new("strace", Both).options(&[
        ("-c -f -q -t -T -y", Switch),
        ("-e -s", Value),
        ("-o", OutputFile),
    ]),
    Wrapper::new("sudo", Outer).options(&[
        ("-b -E --preserve-env -H -k -n -S", Switch),
        ("-g --group -p -u --user", Value),
    ]),
    Wrapper::new("taskset", Both)
        .after_operand()
        .options(&[("-a -c", Switch)]),
    Wrapper::new("time", Inner).options(&[
        ("-a -p -v", Switch),
        ("-f --format", Value),
        ("-o --output", OutputFile),
    ]),
    Wrapper::new("timeout", Inner).after_operand().options(&[
        ("-v --foreground --preserve-status", Switch),
        ("-k --kill-after -s --signal", Value),
    ]),
    Wrapper::new("unbuffer", Both).options(&[("-p", Switch)]),
    Wrapper::new("xargs", InnerIfRoutine).options(&[
        ("-0 --null -r --no-run-if-empty -t -x", Switch),
        ("-d -L -n --max-args -P -s", Value),
        ("-a", InputFile),
        ("-I", Placeholder),
    ]),
];

/// The wrappers that accept `NAME=value` before the command.
pub const ACCEPT_ASSIGNMENTS: &str = "env sudo time";

/// The wrappers that may run their command in the shell itself, where a `cd` lasts.
pub const MAY_RUN_IN_SHELL: &str = "! builtin command nocorrect noglob time";

/// A program that runs a command somewhere else, or after more preparation than can be followed.
/// An allow rule for the whole command is taken at its word.
pub struct Runner {
    /// The program, and the subcommands that lead to the command.
    pub words: &'static str,
    /// How many operands come before the command, such as a host or a container.
    pub own_operands: usize,
    pub place: Place,
}

/// Where a runner's command runs.
#[derive(Clone, Copy)]
pub enum Place {
    Here,
    /// On another machine or in a container.
    Elsewhere,
}

pub const RUNNERS: &[Runner] = &[
    Runner::new("bundle exec"),
    Runner::new("bunx"),
    Runner::new("conda run"),
    Runner::new("devbox run"),
    Runner::new("direnv exec").after_operand(),
    Runner::remote("docker exec"),
    Runner::remote("docker run"),
    Runner::remote("docker compose exec"),
    Runner::remote("docker compose run"),
    Runner::new("git bisect run"),
    Runner::new("git submodule foreach"),
    Runner::remote("kubectl exec"),
    Runner::new("mise exec"),
    Runner::new("npm exec"),
    Runner::new("npx"),
    Runner::new("pipenv run"),
    Runner::new("pipx run"),
    Runner::new("pnpm dlx"),
    Runner::new("pnpm exec"),
    Runner::remote("podman exec"),
    Runner::remote("podman run"),
    Runner::new("poetry run"),
    Runner::new("python -m"),
    Runner::new("python3 -m"),
    Runner::new("rtk proxy"),
    Runner::new("rtk"),
    Runner::remote("ssh"),
    Runner::new("uv run"),
    Runner::new("uv tool run"),
    Runner::new("uvx"),
    Runner::new("yarn dlx"),
    Runner::new("yarn exec"),
];

/// The shells whose `-c` text is read as bash would read it.
pub const SHELLS: &str = "ash bash dash ksh mksh sh zsh";

/// The options of those shells that leave the meaning of a script unchanged.
pub const SHELL_OPTIONS: OptionTable = &[
    ("-c -e -l -u -x --login --noprofile --norc", Switch),
    ("-o", Value),
];

/// Programs that take shell text somewhere among arguments that are not read here.
pub const OPAQUE_WRAPPERS: &str =
    "at csh fish nsenter parallel runuser screen script sg su tcsh tmux unshare watch";

/// The uses of those programs that take no shell text, each by its first argument.
pub const PLAIN_USES: &[(&str, &str)] = &[
    ("screen", "-ls -list"),
    (
        "tmux",
        "capture-pane display-message has-session kill-pane kill-server kill-session kill-window \
        list-clients list-panes list-sessions list-windows ls select-pane select-window",
    ),
];

impl Wrapper {
    const fn new(name: &'static str, needs_rule: NeedsRule) -> Self {
        Self {
            name,
            needs_rule,
            options: &[],
            own_operands: 0,
            first_argument: None,
        }
    }

    const fn only_with(self, first_argument: &'static str) -> Self {
        Self {
            first_argument: Some(first_argument),
            ..self
        }
    }

    const fn options(self, options: OptionTable) -> Self {
        Self { options, ..self }
    }

    /// One operand comes before the command.
    const fn after_operand(self) -> Self {
        Self {
            own_operands: 1,
            ..self
        }
    }
}

impl Runner {
    const fn new(words: &'static str) -> Self {
        Self {
            words,
            own_operands: 0,
            place: Place::Here,
        }
    }

    /// A runner whose first operand is a host or a container.
    const fn remote(words: &'static str) -> Self {
        Self {
            place: Place::Elsewhere,
            ..Self::new(words).after_operand()
        }
    }

    /// One operand comes before the command.
    const fn after_operand(self) -> Self {
        Self {
            own_operands: 1,
            ..self
        }
    }
}
