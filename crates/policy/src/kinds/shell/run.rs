//! One simple command: its variables, its redirections, and who gets to judge its arguments.

use std::path::Path;

use super::expand::Arg;
use super::lex::Token;
use super::word::assigned_name;
use super::{Outcome, Shell, forms};
use crate::kinds::{excerpt, lists};

/// They change how output looks, or which mode a build is in, and never what runs.
const HARMLESS_VARIABLES: &str = "CI CLICOLOR CLICOLOR_FORCE COLUMNS FORCE_COLOR LANG LANGUAGE LC_ALL LC_COLLATE \
    LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME LINES NO_COLOR PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE \
    RUST_LOG TERM TZ";

/// They change what the rest of the line means, or the shell evaluates what is assigned to them.
const SHELL_VARIABLES: &str = "CDPATH ENV EXECIGNORE GLOBIGNORE HISTCMD HOME IFS OLDPWD OPTIND PATH POSIXLY_CORRECT \
    PS4 PWD RANDOM SECONDS SHELLOPTS SRANDOM ZDOTDIR cdpath fpath path";

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The `NAME=value` words before it, less the harmless ones.
    pub settings: &'a [Arg],
    /// The program first.
    pub args: &'a [Arg],
    pub folder: &'a Path,
    /// A here-document or here-string.
    pub input: Option<&'a Arg>,
    /// Whether a redirection could fail, and keep it from running.
    pub redirected: bool,
}

impl<'a> Call<'a> {
    pub fn program(&self) -> &'a str {
        self.args
            .first()
            .map_or("", |name| forms::program(&name.text))
    }

    pub fn rest(&self) -> &'a [Arg] {
        self.args.get(1..).unwrap_or_default()
    }

    /// Whether its name is that of the system's program, and not of some `./ls`.
    pub fn is_genuine(&self) -> bool {
        let folder = self
            .args
            .first()
            .and_then(|name| name.text.strip_suffix(self.program()));
        matches!(folder, Some("" | "/bin/" | "/usr/bin/"))
            && !self.program().contains(char::is_uppercase)
    }

    pub fn staying(&self) -> Outcome {
        Outcome::staying([self.folder.to_owned()].into())
    }
}

impl Shell<'_> {
    pub(super) fn simple_command(&mut self, tokens: &[&Token], folder: &Path) -> Outcome {
        let (mut settings, mut args, mut input) = (Vec::new(), Vec::new(), None);
        let (mut named, mut redirected) = (false, false);
        for token in tokens {
            match token {
                _ if !self.spend(1) => return Outcome::default(),
                Token::Word(word) if !named && word.assigned_name().is_some() => {
                    settings.push(self.expand_whole(word, folder));
                }
                Token::Word(word) => {
                    // Bash reads `name[…]=` as one word whatever the brackets hold, and evaluates that.
                    if !named
                        && word.source.contains('[')
                        && !matches!(word.bare_text(), Some("[" | "[["))
                    {
                        self.doubt("a command's name holds brackets");
                    }
                    named = true;
                    args.extend(self.expand(word, folder));
                }
                Token::Redirect(redirect) => {
                    redirected = true;
                    input = self.redirect(redirect, folder).or(input);
                }
                Token::Operator(_) => {}
            }
        }
        self.run_with(
            &settings,
            Call {
                settings: &[],
                args: &args,
                folder,
                input: input.as_ref(),
                redirected,
            },
        )
    }

    /// Runs a command with more variables set for it. With no command, they stay set.
    pub(super) fn run_with(&mut self, settings: &[Arg], call: Call) -> Outcome {
        let mut kept = call.settings.to_vec();
        for setting in settings {
            let name = assigned_name(&setting.text).unwrap_or(&setting.text);
            if call.args.is_empty() {
                let is_harmless = self.set_variable(name, assigned_value(setting));
                self.analysis.commands.push(forms::describe(
                    std::slice::from_ref(setting),
                    &[],
                    is_harmless,
                ));
            } else if changes_encoding(name, assigned_value(setting)) {
                self.doubt_variable(name);
            } else if !(lists(HARMLESS_VARIABLES, name)
                || (name == "IFS" && call.program() == "read"))
            {
                // The rule `ls*` would take `ls=1 rm x` for a listing.
                if is_shell_variable(name)
                    || !name.starts_with(|first: char| first.is_ascii_uppercase())
                {
                    self.doubt_variable(name);
                }
                kept.push(setting.clone());
            }
        }
        self.run(Call {
            settings: &kept,
            ..call
        })
    }

    /// Notes that a variable is set for the rest of the line, and says whether no program will act on it.
    pub(super) fn set_variable(&mut self, name: &str, value: Option<&str>) -> bool {
        if is_shell_variable(name)
            || changes_encoding(name, value)
            || assigned_name(&format!("{name}=")) != Some(name)
        {
            self.doubt_variable(name);
        }
        let is_private = !name.contains(char::is_uppercase)
            && !name.ends_with("_proxy")
            && !name.starts_with("npm_");
        let is_harmless = is_private || lists(HARMLESS_VARIABLES, name);
        self.touched.changed_environment |= !is_harmless;
        is_harmless
    }

    fn doubt_variable(&mut self, name: &str) {
        self.doubt(format!(
            "the variable {} can change what runs",
            excerpt(name)
        ));
    }

    pub(super) fn run(&mut self, call: Call) -> Outcome {
        let Some(name) = call.args.first() else {
            return call.staying();
        };
        if name.unknown.is_some()
            || name.text.contains(char::is_whitespace)
            || name.source.contains(['*', '?'])
        {
            self.doubt(format!(
                "which command {} starts is known only when the line runs",
                excerpt(&name.source)
            ));
        }
        self.refuse_widening(call);
        self.nested(|shell| {
            if let Some(outcome) = shell.builtin(call).or_else(|| shell.wrapper(call)) {
                return outcome;
            }
            let only_reads = shell.program(call);
            shell.record(call, only_reads);
            call.staying()
        })
    }

    /// Adds the command. `is_harmless` is what its arguments alone say.
    pub(super) fn record(&mut self, call: Call, is_harmless: bool) {
        // Printing a variable is no more routine than `printenv` is.
        let reveals = |arg: &Arg| arg.unknown.is_some_and(|unknown| unknown.from_environment);
        let routine = is_harmless
            && call.is_genuine()
            && call.settings.is_empty()
            && !self.touched.changed_environment
            && !call.args.iter().chain(call.input).any(reveals);
        self.touched.changed_disk |= !routine;
        self.spend(call.args.iter().map(|arg| 1 + arg.text.len() / 128).sum());
        self.analysis
            .commands
            .push(forms::describe(call.settings, call.args, routine));
    }
}

/// What `name=value` assigns, if that is known. A name alone assigns nothing.
pub fn assigned_value(setting: &Arg) -> Option<&str> {
    setting
        .value()
        .map(|text| text.split_once('=').map_or("", |(_, value)| value))
}

/// In encodings such as GBK a `\` or `|` can be half of a character, so the shell would cut the line elsewhere.
fn changes_encoding(name: &str, value: Option<&str>) -> bool {
    let is_usual = |locale: &str| {
        let is_utf8 =
            |(_, encoding): (&str, &str)| lists("utf-8 utf8", &encoding.to_ascii_lowercase());
        matches!(locale, "" | "C" | "POSIX") || locale.split_once('.').is_some_and(is_utf8)
    };
    matches!(name, "LANG" | "LC_ALL" | "LC_CTYPE") && !value.is_some_and(is_usual)
}

fn is_shell_variable(name: &str) -> bool {
    lists(SHELL_VARIABLES, name)
        || ["BASH", "LD_", "DYLD_"]
            .iter()
            .any(|family| name.starts_with(family))
}
