//! PreToolUse hooks, as the map declares them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;

use super::Rank;
use super::file::HookFile;
use super::reader::Reader;
use super::values::Spanned;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A program or web service that is consulted about calls before they are judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub action: HookAction,
    /// A hook that takes longer than this denies the call.
    pub timeout: Duration,
    /// The folder of its map file, in which a command runs.
    pub folder: PathBuf,
    /// The `file:line` that declares it.
    pub origin: String,
    pub(crate) rank: Rank,
    matcher: Matcher,
}

/// How a hook is consulted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookAction {
    /// A program and its arguments.
    Command(Vec<String>),
    /// An address to post the call to.
    Url {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

/// Which tools a hook is consulted about.
#[derive(Clone, Debug)]
enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Hook {
    /// The tools that it concerns, in words for a person.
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

impl Matcher {
    /// As in Claude Code, text that has only the characters of names is a list of names. Anything
    /// else is a regular expression.
    fn parse(text: &str) -> Result<Self, regex::Error> {
        if matches!(text, "" | "*") {
            return Ok(Self::All);
        }

        let is_in_list =
            |character: char| character.is_ascii_alphanumeric() || "_-|, ".contains(character);
        if text.chars().all(is_in_list) {
            let names = text.split(['|', ',']).map(|name| name.trim().to_owned());
            return Ok(Self::Names(names.collect()));
        }

        Regex::new(text).map(Self::Pattern)
    }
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

impl Reader<'_> {
    /// `None` after a mistake, which is noted.
    pub(super) fn hook(&self, table: &Spanned<HookFile>) -> Option<Hook> {
        let action = self.hook_action(table)?;

        let pattern = table.value.matcher.as_deref().unwrap_or("").trim();
        let Ok(matcher) = Matcher::parse(pattern) else {
            let cause = format!("the matcher `{pattern}` is not a regular expression");
            let advice = "write one like `mcp__files__.*`, without look-around";
            self.error(table, cause, advice);
            return None;
        };

        let timeout = table.value.timeout;
        Some(Hook {
            action,
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            folder: self.source.folder().into(),
            origin: self.origin(table).to_string(),
            rank: self.rank,
            matcher,
        })
    }

    fn hook_action(&self, table: &Spanned<HookFile>) -> Option<HookAction> {
        let file = &table.value;

        match (file.command.as_deref(), &file.url, &file.headers) {
            (Some([program, arguments @ ..]), None, None) => {
                let mut words = vec![self.program(program)];
                words.extend(arguments.iter().map(|word| self.dirs.expand_home(word)));
                Some(HookAction::Command(words))
            }
            (None, Some(url), headers) => {
                self.check_url(table, url);
                Some(HookAction::Url {
                    url: url.clone(),
                    headers: headers.clone().unwrap_or_default(),
                })
            }
            _ => {
                let advice =
                    r#"write command = ["./check.sh"], or url = "https://…" with any `headers`"#;
                self.error(table, "a hook needs either a `command` or a `url`", advice);
                None
            }
        }
    }
}
