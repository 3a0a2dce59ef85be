//! Rules in Claude Code's syntax, and which tools each one concerns.

mod bound;
mod command_shape;
mod commands;
mod condition;
mod glob;
mod hosts;
mod index;
mod parse;
mod path;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use bound::{BoundRule, Test};
pub(crate) use commands::CommandPattern;
pub(crate) use condition::{Condition, ConditionError};
pub(crate) use glob::syntax_error as glob_syntax_error;
pub(crate) use index::Rules;
pub(crate) use parse::{RuleEntry, RuleFileContext};
pub(crate) use path::{Anchors, FilePattern, LocatedPattern};

use crate::map::{Kind, Rank, Row};
use crate::text::wildcard;
use crate::{BUILTIN, CONNECT, Map, Origin, Server, Verdict};

/// What the name of every MCP server and tool starts with in a rule.
const MCP_PREFIX: &str = "mcp__";

/// One deny, ask or allow rule, such as `Read(**/.env)`.
pub(crate) struct Rule {
    pub verdict: Verdict,
    /// The rule as it was written, without its condition.
    pub text: String,
    /// What stands before the parenthesis.
    pub name: String,
    /// What stands inside the parenthesis.
    pub pattern: Option<String>,
    pub when: Option<Condition>,
    pub origin: Origin,
    pub rank: Rank,
    /// Whether it comes from a client's settings file, by way of `include`.
    pub included: bool,
    /// Whether it is an offer that a person has accepted.
    pub is_remembered: bool,
    /// The `!pattern`s that follow it in its list, and take paths out of it.
    exceptions: Vec<String>,
    anchors: Arc<Anchors>,
}

/// The names that stand for a kind of argument on every server, rather than for one tool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Read,
    Edit,
    Bash,
    WebFetch,
}

impl Rule {
    /// The family that its name stands for, if it stands for one.
    pub fn family(&self) -> Option<Family> {
        let restricts_a_path = self.restricts() && self.pattern.is_some();

        match self.name.as_str() {
            "Read" => Some(Family::Read),
            "Edit" => Some(Family::Edit),
            "Write" | "MultiEdit" | "NotebookEdit" if restricts_a_path => Some(Family::Edit),
            "Bash" => Some(Family::Bash),
            "WebFetch" => Some(Family::WebFetch),
            _ => None,
        }
    }

    /// Whether its name stands for reading or for editing files.
    pub fn is_on_files(&self) -> bool {
        matches!(self.family(), Some(Family::Read | Family::Edit))
    }

    /// Whether it is a deny or an ask rule. Those are read as widely as they can be meant, and
    /// allow rules as narrowly.
    pub fn restricts(&self) -> bool {
        self.verdict != Verdict::Allow
    }

    /// Whether it has neither a pattern nor a condition.
    pub fn is_bare(&self) -> bool {
        self.pattern.is_none() && self.when.is_none()
    }

    /// Whether its name is the tool's. Among a client's own tools, a family names all of its kind.
    pub fn names(&self, server: &Server, tool: &str, row: &Row) -> bool {
        let name = rule_name(server, tool);

        if server.is_run_by_client() {
            return match self.family() {
                Some(Family::Read) => row.has_path_argument() && row.only_reads(),
                Some(Family::Edit) => row.has_path_argument() && !row.only_reads(),
                Some(Family::Bash) => row.has(Kind::Shell),
                Some(Family::WebFetch) => row.has(Kind::Url) && !self.passes_over(server, tool),
                None => wildcard(&self.name, &name),
            };
        }

        wildcard(&self.name, &name)
            || self.name.strip_prefix(MCP_PREFIX) == Some(&server.name)
            || (self.restricts() && wildcard(&self.name, &as_clients_spell(&name)))
    }

    /// Whether it is a `WebFetch` rule that says nothing of a contained command's connections. Only
    /// one that denies or asks about a host does.
    pub fn passes_over(&self, server: &Server, tool: &str) -> bool {
        let restricts_a_host = self.restricts() && self.pattern.is_some();
        let is_connection = server.is_run_by_client() && tool == CONNECT;

        is_connection && self.family() == Some(Family::WebFetch) && !restricts_a_host
    }

    /// Whether its name stands for everything that a server has.
    pub fn names_server(&self, server: &str) -> bool {
        self.name.strip_prefix(MCP_PREFIX) == Some(server)
            || wildcard(&self.name, &format!("{MCP_PREFIX}{server}__"))
    }

    /// The rows that an allow rule names. Its name never has a wildcard for the server.
    pub fn named_rows<'a>(&self, map: &'a Map) -> Vec<&'a Row> {
        let qualified = self.name.strip_prefix(MCP_PREFIX).unwrap_or(BUILTIN);
        let (server, tool) = qualified.split_once("__").unwrap_or((qualified, "*"));
        let Some(server) = map.server(server) else {
            return Vec::new();
        };

        if !tool.contains('*') {
            return Vec::from_iter(server.rows.get(tool).map(Arc::as_ref));
        }

        let rows = server.rows.iter();
        let named = rows.filter(|(tool, row)| self.names(server, tool, row));
        named.map(|(_, row)| row.as_ref()).collect()
    }

    /// Its pattern read as a path, on a server whose scope has these roots. A rule with no pattern
    /// matches every path.
    pub fn file_pattern(&self, roots: &[PathBuf]) -> FilePattern {
        let pattern = self.pattern.as_deref().unwrap_or("//**");
        FilePattern::new(pattern, self, roots)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.text)?;

        for exception in &self.exceptions {
            write!(formatter, " but for `{exception}`")?;
        }
        if let Some(condition) = &self.when {
            write!(formatter, " when `{}`", condition.text)?;
        }
        Ok(())
    }
}

/// What rules and hooks call a tool.
pub(crate) fn rule_name(server: &Server, tool: &str) -> String {
    if server.is_run_by_client() {
        tool.into()
    } else {
        format!("{MCP_PREFIX}{}__{tool}", server.name)
    }
}

/// Clients put `_` in place of the characters that their model's API refuses in a tool's name, and
/// people copy names from there into rules.
fn as_clients_spell(name: &str) -> String {
    let is_replaced = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    name.replace(is_replaced, "_")
}
