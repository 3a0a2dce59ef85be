//! A client's variable references, in the map's spelling.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::Client;

pub struct Translator<'a> {
    pub client: Client,
    pub home: &'a Path,
    pub project: &'a Path,
    /// The environment variables that the translated values name.
    pub variables: BTreeSet<String>,
}

impl Translator<'_> {
    /// The error says why byleave cannot fill a reference in.
    pub fn translate(&mut self, text: &str) -> Result<String, String> {
        #[expect(
            clippy::expect_used,
            reason = "a constant pattern that the tests compile"
        )]
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\{([^}]*)\}|\{((?:env|file):[^}]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)")
                .expect("valid pattern")
        });
        let (mut translated, mut copied_to) = (String::new(), 0);
        for found in REFERENCE.captures_iter(text) {
            let inside = match (found.get(1), found.get(2), found.get(3), self.client) {
                (Some(inside), ..) if inside.as_str().starts_with("secret:") => {
                    return Err("it names one of byleave's own secrets".into());
                }
                (.., Client::Codex | Client::ClaudeDesktop | Client::Zed) => continue,
                (Some(inside), ..)
                | (_, Some(inside), _, Client::Opencode | Client::Other)
                | (_, _, Some(inside), Client::Gemini) => inside,
                _ => continue,
            };
            translated += &text[copied_to..found.get_match().start()];
            translated += &self.fill(inside.as_str()).ok_or_else(|| {
                format!(
                    "only the client can fill in {}. Put an environment variable in its place",
                    found.get_match().as_str()
                )
            })?;
            copied_to = found.get_match().end();
        }
        Ok(translated + &text[copied_to..])
    }

    pub fn variable(&mut self, name: &str) -> String {
        self.variables.insert(name.to_owned());
        format!("${{env:{name}}}")
    }

    fn fill(&mut self, reference: &str) -> Option<String> {
        match reference {
            "workspaceFolder" | "workspaceRoot" => self.project.to_str().map(Into::into),
            "workspaceFolderBasename" => self.project.file_name()?.to_str().map(Into::into),
            "userHome" => self.home.to_str().map(Into::into),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.into()),
            _ => {
                let variable = reference.strip_prefix("env:").unwrap_or(reference);
                let name = variable
                    .split(":-")
                    .next()
                    .filter(|name| !name.is_empty())?;
                name.chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_')
                    .then(|| {
                        self.variables.insert(name.to_owned());
                        format!("${{env:{variable}}}")
                    })
            }
        }
    }
}

/// How this client's file hands one of its own environment variables to a server. `None` if it has no way.
pub fn passing_on(client: Client, variable: &str) -> Option<String> {
    match client {
        Client::Gemini => Some(format!("${{{variable}}}")),
        Client::Cursor | Client::VsCode | Client::Windsurf => Some(format!("${{env:{variable}}}")),
        // These pass on their whole environment, or expand nothing.
        _ => None,
    }
}
