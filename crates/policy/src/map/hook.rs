//! PreToolUse hooks, as the map declares them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;

use super::Rank;
use super::file::HookFile;
use super::reader::Reader;
use super::values::At;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub action: HookAction,
    pub timeout: Duration,
    /// Where a command runs: the folder of its map file.
    pub folder: PathBuf,
    /// `file:line`.
    pub origin: String,
    pub(crate) rank: Rank,
    matcher: Matcher,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookAction {
    Command(Vec<String>),
    Url {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

#[derive(Clone, Debug)]
enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, Self::All) => true,
            (Self::Names(ours), Self::Names(theirs)) => ours == theirs,
            (Self::Pattern(ours), Self::Pattern(theirs)) => ours.as_str() == theirs.as_str(),
            _ => false,
        }
    }
}

impl Hook {
    /// The tools that it concerns, for people.
    pub fn subject(&self) -> String {
        match &self.matcher {
            Matcher::All => "every tool".into(),
            Matcher::Names(names) => format!("`{}`", names.join("|")),
            Matcher::Pattern(pattern) => format!("`{pattern}`"),
        }
    }

    pub(crate) fn matches(&self, rule_name: &str) -> bool {
        match &self.matcher {
            Matcher::All => true,
            Matcher::Names(names) => names.iter().any(|name| name == rule_name),
            Matcher::Pattern(pattern) => pattern.is_match(rule_name),
        }
    }
}

impl Reader<'_> {
    pub(super) fn hook(&self, at: &At<HookFile>) -> Option<Hook> {
        let file = &at.value;
        let action = match (file.command.as_deref(), &file.url) {
            (Some([program, arguments @ ..]), None) if file.headers.is_none() => {
                let arguments = arguments
                    .iter()
                    .map(|argument| self.dirs.expand_home(argument));
                HookAction::Command(
                    [self.program(program)]
                        .into_iter()
                        .chain(arguments)
                        .collect(),
                )
            }
            (None, Some(url)) => {
                self.check_url(at, url);
                HookAction::Url {
                    url: url.clone(),
                    headers: file.headers.clone().unwrap_or_default(),
                }
            }
            _ => {
                let advice =
                    r#"write command = ["./check.sh"], or url = "https://…" with any `headers`"#;
                self.error(at, "a hook needs either a `command` or a `url`", advice);
                return None;
            }
        };
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "_-|, ".contains(character);
        let matcher = match file.matcher.as_deref().unwrap_or_default().trim() {
            "" | "*" => Matcher::All,
            names if names.chars().all(is_plain) => Matcher::Names(
                names
                    .split(['|', ','])
                    .map(|name| name.trim().into())
                    .collect(),
            ),
            pattern => {
                let cause = || format!("the matcher `{pattern}` is not a regular expression");
                let advice = "write one like `mcp__files__.*`, without look-around";
                Matcher::Pattern(
                    Regex::new(pattern)
                        .map_err(|_| self.error(at, cause(), advice))
                        .ok()?,
                )
            }
        };
        Some(Hook {
            action,
            timeout: file.timeout.map_or(TIMEOUT, |period| period.0),
            folder: self.source.folder().into(),
            origin: self.origin(at).to_string(),
            rank: self.rank,
            matcher,
        })
    }
}
