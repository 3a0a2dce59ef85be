//! Translating a client's variable references, such as `${HOME}`, into the map's spelling.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Client, Unroutable};

/// The three forms of reference: `${NAME}`, opencode's `{env:NAME}`, and a bare `$NAME`.
const REFERENCE_PATTERN: &str = r"(?x)
      \$\{ (?<braced> [^}]* ) \}
    | \{ (?<prefixed> (?:env|file): [^}]* ) \}
    | \$ (?<bare> [A-Za-z_][A-Za-z0-9_]* )
";

#[expect(
    clippy::expect_used,
    reason = "a constant pattern that the tests compile"
)]
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(REFERENCE_PATTERN).expect("valid pattern"));

/// Translates the values of one entry, and notes which variables they need.
pub struct Translator<'a> {
    pub client: Client,
    pub home: &'a Path,
    pub project: &'a Path,
    /// The variables to which the entry gives values of their own.
    pub set_by_entry: BTreeSet<String>,
    /// The environment variables that the translated values name.
    pub variables: BTreeSet<String>,
}

impl Translator<'_> {
    /// The text with each reference that the client would expand filled in or respelled.
    pub fn translate(&mut self, text: &str) -> Result<String, Unroutable> {
        let mut translated = String::new();
        let mut copied_to = 0;

        for found in REFERENCE.captures_iter(text) {
            // The map would expand this, and so hand one of byleave's secrets to the server.
            let whole = found.get_match();
            if whole.as_str().starts_with("${secret:") {
                return Err(Unroutable::OwnSecret);
            }

            let Some(reference) = expanded_by(self.client, &found) else {
                continue;
            };
            if self.is_left_to_server(reference) {
                continue;
            }
            let Some(replacement) = self.replacement(reference) else {
                return Err(Unroutable::ClientReference(whole.as_str().to_owned()));
            };

            translated += &text[copied_to..whole.start()];
            translated += &replacement;
            copied_to = whole.end();
        }

        translated += &text[copied_to..];
        Ok(translated)
    }

    /// The map's reference to an environment variable.
    pub fn reference_to(&mut self, variable: &str) -> String {
        self.variables.insert(variable.to_owned());
        format!("${{env:{variable}}}")
    }

    /// As [`Self::reference_to`], for a variable that the client passes on only if it is set.
    pub fn optional_reference_to(&mut self, variable: &str) -> String {
        let required = self.reference_to(variable);

        if is_set(variable) {
            required
        } else {
            format!("${{env:{variable}:-}}")
        }
    }

    /// A client leaves `${NAME}` as it is when it has no such variable. A server such as
    /// `mcp-remote` then fills it in from the entry's `env`, which keeps a key off its command line.
    fn is_left_to_server(&self, reference: &str) -> bool {
        let needs_prefix = matches!(
            self.client,
            Client::Cursor | Client::VsCode | Client::Windsurf | Client::Devin | Client::Opencode
        );

        self.set_by_entry.contains(reference) && (needs_prefix || !is_set(reference))
    }

    /// Returns `None` if only the client can fill the reference in.
    fn replacement(&mut self, reference: &str) -> Option<String> {
        let value = match reference {
            "workspaceFolder" | "workspaceRoot" => self.project.to_str()?,
            "workspaceFolderBasename" => self.project.file_name()?.to_str()?,
            "userHome" => self.home.to_str()?,
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR,
            _ => return self.variable_replacement(reference),
        };

        Some(value.to_owned())
    }

    /// Takes `NAME` or `env:NAME`, either of which may end in `:-DEFAULT`.
    fn variable_replacement(&mut self, reference: &str) -> Option<String> {
        let with_default = reference.strip_prefix("env:").unwrap_or(reference);
        let name = match with_default.split_once(":-") {
            Some((name, _default)) => name,
            None => with_default,
        };
        if !is_variable_name(name) {
            return None;
        }

        self.variables.insert(name.to_owned());
        Some(format!("${{env:{with_default}}}"))
    }
}

/// The reference with which this client's file passes one of the client's own environment variables
/// on to a server, if it needs one and has one.
pub fn client_reference_to(client: Client, variable: &str) -> Option<String> {
    match client {
        Client::Gemini | Client::Copilot => Some(format!("${{{variable}}}")),
        Client::Cursor | Client::VsCode | Client::Windsurf | Client::Devin => {
            Some(format!("${{env:{variable}}}"))
        }
        // The others pass on their whole environment, or expand nothing.
        _ => None,
    }
}

/// What the reference says, if this client expands references of that form.
fn expanded_by<'text>(client: Client, found: &Captures<'text>) -> Option<&'text str> {
    let forms: &[&str] = match client {
        Client::Codex | Client::ClaudeDesktop | Client::Zed => &[],
        Client::ClaudeCode | Client::Cursor | Client::VsCode | Client::Windsurf | Client::Devin => {
            &["braced"]
        }
        Client::Opencode | Client::Other => &["braced", "prefixed"],
        Client::Gemini | Client::Copilot => &["braced", "bare"],
    };

    let reference = forms.iter().find_map(|form| found.name(form))?;
    Some(reference.as_str())
}

/// Whether this process has the variable, as the client would if it were started here.
pub fn is_set(variable: &str) -> bool {
    is_variable_name(variable) && std::env::var_os(variable).is_some()
}

pub fn is_variable_name(name: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';

    !name.is_empty() && name.chars().all(is_allowed)
}
