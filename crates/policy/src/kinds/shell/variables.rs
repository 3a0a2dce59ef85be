//! Which variables a line may set without changing what its commands do.

use super::analyser::Analyser;
use super::expansion::Arg;
use super::syntax::assigned_name;
use super::{Unanalysable, spellings};
use crate::kinds::lists;

/// These change how output looks, or which mode a build is in, and never what runs.
const HARMLESS_VARIABLES: &str = "CI CLICOLOR CLICOLOR_FORCE COLUMNS FORCE_COLOR LANG LANGUAGE \
    LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME LINES NO_COLOR \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";

/// These change what the rest of the line means, or the shell evaluates what is assigned to them.
const SHELL_VARIABLES: &str = "CDPATH ENV EXECIGNORE GLOBIGNORE HISTCMD HOME IFS OLDPWD OPTIND \
    PATH POSIXLY_CORRECT PS4 PWD RANDOM SECONDS SHELLOPTS SRANDOM ZDOTDIR cdpath fpath path";

/// Every variable whose name starts with one of these belongs to the shell or the dynamic linker.
const SHELL_VARIABLE_PREFIXES: [&str; 3] = ["BASH", "LD_", "DYLD_"];

impl Analyser<'_> {
    /// Follows a `NAME=value` that stands before no command, and so holds for the rest of the line.
    pub fn assign_in_shell(&mut self, assignment: &Arg) {
        let name = name_of(assignment);
        self.set_variable(name, assigned_value(assignment));

        let mut command = spellings::describe(std::slice::from_ref(assignment), &[]);
        command.routine = is_ignored_by_programs(name);
        self.analysis.commands.push(command);
    }

    /// Checks a `NAME=value` before a command, and says whether an allow rule must spell it out.
    pub fn assignment_needs_rule(&mut self, assignment: &Arg, program: &str) -> bool {
        let name = name_of(assignment);

        if changes_encoding(name, assigned_value(assignment)) {
            self.report_variable(name);
            return false;
        }
        if lists(HARMLESS_VARIABLES, name) || (name == "IFS" && program == "read") {
            return false;
        }

        // With a name in lower case, the rule `ls*` would take `ls=1 rm x` for a listing.
        let could_pass_for_program = !name.starts_with(|first: char| first.is_ascii_uppercase());
        if is_shell_variable(name) || could_pass_for_program {
            self.report_variable(name);
        }

        true
    }

    /// Notes that a variable is set for the rest of the line. `value` is `None` if it is dynamic.
    pub fn set_variable(&mut self, name: &str, value: Option<&str>) {
        let is_plain_name = assigned_name(&format!("{name}=")) == Some(name);
        if !is_plain_name || is_shell_variable(name) || changes_encoding(name, value) {
            self.report_variable(name);
        }

        if !is_ignored_by_programs(name) {
            self.history.changed_environment = true;
        }
    }

    fn report_variable(&mut self, name: &str) {
        self.report(Unanalysable::SensitiveVariable {
            name: name.to_owned(),
        });
    }
}

/// Whether setting this variable leaves what programs do unchanged, even if it is exported.
pub fn is_ignored_by_programs(name: &str) -> bool {
    // Programs read names in capitals, but for the proxy settings and npm's.
    let is_private = !name.contains(char::is_uppercase)
        && !name.ends_with("_proxy")
        && !name.starts_with("npm_");

    is_private || lists(HARMLESS_VARIABLES, name)
}

/// What `name=value` assigns, if that is known. A name alone assigns the empty text.
pub fn assigned_value(assignment: &Arg) -> Option<&str> {
    match assignment.value()?.split_once('=') {
        Some((_, value)) => Some(value),
        None => Some(""),
    }
}

/// `env` takes any word with a `=` for an assignment, so this may not be a valid name.
fn name_of(assignment: &Arg) -> &str {
    assigned_name(&assignment.text).unwrap_or(&assignment.text)
}

/// In an encoding such as GBK, a `\` or `|` can be half of a character. The shell would then cut
/// the line elsewhere.
fn changes_encoding(name: &str, value: Option<&str>) -> bool {
    matches!(name, "LANG" | "LC_ALL" | "LC_CTYPE") && !value.is_some_and(is_ascii_or_utf8_locale)
}

fn is_ascii_or_utf8_locale(locale: &str) -> bool {
    match locale.split_once('.') {
        Some((_, encoding)) => lists("utf-8 utf8", &encoding.to_ascii_lowercase()),
        None => matches!(locale, "" | "C" | "POSIX"),
    }
}

fn is_shell_variable(name: &str) -> bool {
    let has_prefix = |prefix: &&str| name.starts_with(prefix);

    lists(SHELL_VARIABLES, name) || SHELL_VARIABLE_PREFIXES.iter().any(has_prefix)
}
