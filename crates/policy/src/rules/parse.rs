//! Reads the entries of a `deny`, `ask` or `allow` list.

use std::sync::Arc;

use super::hosts::AddressPattern;
use super::{Anchors, Condition, MCP_PREFIX, Rule};
use crate::map::Rank;
use crate::{MapError, Origin, Verdict};

/// One entry of a list, as it is written.
pub(crate) struct RuleEntry<'a> {
    pub text: &'a str,
    pub when: Option<&'a str>,
    pub origin: Origin,
}

/// What all the rules of one file have in common.
pub(crate) struct RuleFileContext {
    pub rank: Rank,
    /// Whether the file is a client's settings, which a map includes.
    pub included: bool,
    pub anchors: Arc<Anchors>,
}

/// Why an entry is not a rule. Each message follows the entry's text.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum SyntaxError {
    #[error("does not end with `)`")]
    Unclosed,
    #[error("does not start with a tool's name")]
    NoName,
    #[error("has an empty pattern")]
    EmptyPattern,
    #[error("would allow tools of any server")]
    AllowsAnyServer,
    #[error("does not name a host")]
    NoHost,
}

impl RuleFileContext {
    /// The rules of one list. Its mistakes are added to `errors`.
    pub fn read_list(
        &self,
        verdict: Verdict,
        entries: Vec<RuleEntry>,
        errors: &mut Vec<MapError>,
    ) -> Vec<Rule> {
        let mut rules = Vec::new();

        for entry in entries {
            match self.read_rule(verdict, &entry) {
                Ok(rule) => add_to_list(rule, &mut rules),
                // A client skips a malformed allow in its own settings, so byleave does too.
                Err(_) if self.included && verdict == Verdict::Allow => {}
                Err(error) => {
                    let cause = format!("the rule `{}` {error}", entry.text);
                    errors.push(MapError::new(&entry.origin, cause, error.suggestion()));
                }
            }
        }
        rules
    }

    fn read_rule(&self, verdict: Verdict, entry: &RuleEntry) -> Result<Rule, SyntaxError> {
        let text = entry.text.trim();
        let (name, mut pattern) = split(text)?;

        if verdict == Verdict::Allow && spans_servers(name) {
            return Err(SyntaxError::AllowsAnyServer);
        }
        if name == "WebFetch"
            && let Some(pattern) = pattern
            && pattern.starts_with("domain:")
            && AddressPattern::parse(pattern).is_none()
        {
            return Err(SyntaxError::NoHost);
        }

        // `Bash(*)` is another spelling of `Bash`.
        if name == "Bash" && pattern == Some("*") {
            pattern = None;
        }

        let condition = |when| Condition::new(when, entry.origin.clone());
        Ok(Rule {
            verdict,
            text: text.into(),
            name: name.into(),
            pattern: pattern.map(String::from),
            when: entry.when.map(condition),
            origin: entry.origin.clone(),
            rank: self.rank,
            included: self.included,
            is_remembered: false,
            exceptions: Vec::new(),
            anchors: Arc::clone(&self.anchors),
        })
    }
}

impl SyntaxError {
    fn suggestion(self) -> &'static str {
        match self {
            Self::Unclosed | Self::NoName | Self::EmptyPattern => {
                "write `Tool` or `Tool(pattern)`, such as `Read(**/.env)`"
            }
            Self::AllowsAnyServer => "name the server: `mcp__files__*`",
            Self::NoHost => "write `WebFetch(domain:example.com)`",
        }
    }
}

/// Appends the rule. An entry such as `Read(!.env.example)` is not a rule of its own: it becomes an
/// exception to the earlier rules of its name that have a relative pattern.
fn add_to_list(rule: Rule, list: &mut Vec<Rule>) {
    let Some(exception) = as_exception(&rule) else {
        list.push(rule);
        return;
    };

    for earlier in list {
        let pattern = earlier.pattern.as_deref();
        let is_relative = pattern.is_some_and(|pattern| !pattern.starts_with(['/', '~']));

        if earlier.name == rule.name && is_relative {
            earlier.exceptions.push(exception.into());
        }
    }
}

fn as_exception(rule: &Rule) -> Option<&str> {
    let is_on_files = matches!(rule.name.as_str(), "Read" | "Edit");
    if !is_on_files || !rule.restricts() || rule.when.is_some() {
        return None;
    }

    rule.pattern.as_deref()?.strip_prefix('!')
}

/// Splits `Name(pattern)` into its name and its pattern.
fn split(text: &str) -> Result<(&str, Option<&str>), SyntaxError> {
    let (name, pattern) = match text.split_once('(') {
        Some((name, rest)) => {
            let pattern = rest.strip_suffix(')').ok_or(SyntaxError::Unclosed)?;
            (name, Some(pattern.trim()))
        }
        None => (text, None),
    };

    if name.is_empty() || name.contains(char::is_whitespace) || name.contains(')') {
        return Err(SyntaxError::NoName);
    }
    if pattern == Some("") {
        return Err(SyntaxError::EmptyPattern);
    }
    Ok((name, pattern))
}

/// Whether a wildcard in the name could stand for a server's name.
fn spans_servers(name: &str) -> bool {
    let qualified = name.strip_prefix(MCP_PREFIX);

    match qualified.and_then(|qualified| qualified.split_once("__")) {
        Some((server, _tool)) => server.contains('*'),
        None => name.contains('*'),
    }
}
