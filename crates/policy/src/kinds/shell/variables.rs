//! The variables that a line sets: their values, and whether they change what commands do.

use std::collections::HashMap;

use super::analyser::Analyser;
use super::expansion::{Arg, Value};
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

/// Names in capitals that scripts commonly use for their own ends, and that no program reads.
const SCRATCH_VARIABLES: &str = "BASE D DIR F FILE FILES N PATTERN ROOT SRC";

/// The shell sets these itself, so they may not hold what was assigned to them.
const VOLATILE_VARIABLES: &str = "_ DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS \
    LINENO OPTARG PIPESTATUS PPID REPLY UID argv pipestatus status";

/// The variables that certainly have a value which the line gave them.
#[derive(Default)]
pub struct Variables {
    values: HashMap<String, Value>,
    /// The name in each assignment, in order.
    assigned: Vec<String>,
}

impl Variables {
    /// The variables `$0`, `$1` and so on of `sh -c 'text' zero one`.
    pub fn of_parameters(parameters: &[Arg]) -> Self {
        let mut variables = Self::default();

        for (number, parameter) in parameters.iter().enumerate() {
            // One that may become several words, or none, moves all that follow it. Only the last
            // is then still its own first word, or empty.
            let is_last = number + 1 == parameters.len();
            if parameter.may_split() && !is_last {
                break;
            }

            variables.set(&number.to_string(), parameter.to_value());
        }

        variables
    }

    /// Any variable that the line has not certainly set may come from the environment.
    pub fn value_of(&self, name: &str) -> Value {
        match self.values.get(name) {
            Some(value) => value.clone(),
            None => Value::from_environment(),
        }
    }

    /// How many variables have a value from the line.
    pub fn known_count(&self) -> usize {
        self.values.len()
    }

    /// The present point, for [`forget_since`](Self::forget_since).
    pub fn mark(&self) -> usize {
        self.assigned.len()
    }

    /// Forgets every variable that has been set since the mark.
    pub fn forget_since(&mut self, mark: usize) {
        for name in self.assigned.split_off(mark) {
            self.values.remove(&name);
        }
    }

    /// Forgets one variable.
    pub fn forget(&mut self, name: &str) {
        self.values.remove(name);
    }

    /// Forgets every variable, after code that could have set any.
    pub fn forget_all(&mut self) {
        self.values.clear();
    }

    fn set(&mut self, name: &str, value: Value) {
        if !lists(VOLATILE_VARIABLES, name) {
            self.values.insert(name.to_owned(), value);
            self.assigned.push(name.to_owned());
        }
    }
}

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

        if changes_encoding(name, &assigned_value(assignment)) {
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

    /// Notes that a variable is set for the rest of the line.
    pub fn set_variable(&mut self, name: &str, value: Value) {
        let is_plain_name = assigned_name(&format!("{name}=")) == Some(name);
        if !is_plain_name || is_shell_variable(name) || changes_encoding(name, &value) {
            self.report_variable(name);
        }

        if !is_ignored_by_programs(name) {
            self.history.changed_environment = true;
        }

        self.variables.set(name, value);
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

    is_private || lists(HARMLESS_VARIABLES, name) || lists(SCRATCH_VARIABLES, name)
}

/// What `name=value` assigns.
pub fn assigned_value(assignment: &Arg) -> Value {
    match assignment.text.split_once('=') {
        // `name+=more` keeps whatever the variable held.
        Some((name, value)) if !name.ends_with('+') => assignment.with_text(value).to_value(),
        _ => Value::from_environment(),
    }
}

/// `env` takes any word with a `=` for an assignment, so this may not be a valid name.
fn name_of(assignment: &Arg) -> &str {
    assigned_name(&assignment.text).unwrap_or(&assignment.text)
}

/// In an encoding such as GBK, a `\` or `|` can be half of a character. The shell would then cut
/// the line elsewhere.
fn changes_encoding(name: &str, value: &Value) -> bool {
    let is_usual = matches!(value, Value::Known(locale) if is_ascii_or_utf8_locale(locale));

    matches!(name, "LANG" | "LC_ALL" | "LC_CTYPE") && !is_usual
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
