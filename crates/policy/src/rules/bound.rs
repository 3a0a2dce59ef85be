//! A rule as it applies to one tool. The kinds of the tool's arguments say what its pattern means.

use std::sync::Arc;

use super::commands::CommandPattern;
use super::hosts::AddressPattern;
use super::path::FilePattern;
use super::{Family, Rule};
use crate::Server;
use crate::kinds::recipient;
use crate::map::{Kind, Row};

/// A rule, with the tests by which it matches the calls of one tool.
pub(crate) struct BoundRule {
    pub rule: Arc<Rule>,
    /// A deny or ask rule matches when any one of these does. An allow rule has exactly one.
    pub tests: Vec<Test>,
}

/// One reading of a rule's pattern.
pub(crate) enum Test {
    EveryCall,
    Files {
        pattern: Box<FilePattern>,
        /// Whether files that the call only reads are left out.
        only_changed: bool,
    },
    Commands(CommandPattern),
    Hosts(AddressPattern),
    Recipients(recipient::Pattern),
    /// A wildcard pattern over the values of one kind.
    Text(Kind, String),
    /// `name:value`, which is a wildcard pattern over one top-level argument.
    Parameter(String, String),
}

impl BoundRule {
    /// `None` when the rule can match no call of this tool.
    pub fn new(rule: &Arc<Rule>, server: &Server, tool: &str, row: &Row) -> Option<Self> {
        // INVARIANT: an allow rule never reaches a server of a higher level.
        if !rule.restricts() && rule.rank > server.rank {
            return None;
        }

        if rule.passes_over(server, tool) {
            return None;
        }

        let mut tests = if rule.names(server, tool, row) {
            tests_by_name(rule, server, row)
        } else if rule.restricts() {
            vec![test_by_family(rule, server, row)?]
        } else if server.is_run_by_client() && row.has(Kind::Shell) && rule.is_on_files() {
            // What a client's own tools may read or edit, its shell may too.
            vec![files_test(rule, server, row)]
        } else {
            return None;
        };

        if tests.is_empty() {
            return None;
        }
        if !rule.restricts() {
            tests.truncate(1);
        }

        Some(Self {
            rule: Arc::clone(rule),
            tests,
        })
    }
}

/// For a rule that names the tool: every reading of its pattern, with the likeliest first.
fn tests_by_name(rule: &Rule, server: &Server, row: &Row) -> Vec<Test> {
    let Some(pattern) = rule.pattern.as_deref() else {
        return vec![Test::EveryCall];
    };

    let mut tests = if pattern.starts_with("domain:") {
        Vec::from_iter(hosts_test(pattern, row))
    } else {
        tests_by_kind(pattern, rule, server, row)
    };

    if rule.restricts()
        && let Some((name, value)) = pattern.split_once(':')
        && is_argument_name(name)
    {
        tests.push(Test::Parameter(name.into(), value.trim().into()));
    }
    tests
}

/// A test for each kind of argument that the tool has and that the pattern can be read as.
fn tests_by_kind(pattern: &str, rule: &Rule, server: &Server, row: &Row) -> Vec<Test> {
    let mut tests = Vec::new();

    if row.has(Kind::Shell) {
        tests.push(Test::Commands(CommandPattern::parse(pattern)));
    }
    if row.has_path_argument() {
        tests.push(files_test(rule, server, row));
    }
    if let Some(test) = hosts_test(pattern, row) {
        tests.push(test);
    }
    if row.has(Kind::Recipient)
        && let Ok(recipients) = recipient::Pattern::parse(pattern)
    {
        tests.push(Test::Recipients(recipients));
    }

    for kind in [Kind::Recipient, Kind::Collection, Kind::Word] {
        if row.has(kind) {
            tests.push(Test::Text(kind, pattern.into()));
        }
    }
    // A wildcard could stand for further statements, so it never allows SQL.
    if row.has(Kind::Sql) && rule.restricts() {
        tests.push(Test::Text(Kind::Sql, pattern.into()));
    }

    tests
}

/// For `Read`, `Edit`, `Bash` or `WebFetch` in a deny or ask rule, on a tool of any name.
fn test_by_family(rule: &Rule, server: &Server, row: &Row) -> Option<Test> {
    let pattern = rule.pattern.as_deref().unwrap_or("*");
    let has_shell = row.has(Kind::Shell);

    match rule.family()? {
        Family::Read | Family::Edit if has_shell || row.has_path_argument() => {
            Some(files_test(rule, server, row))
        }
        Family::Bash if has_shell => Some(Test::Commands(CommandPattern::parse(pattern))),
        Family::WebFetch => hosts_test(pattern, row),
        Family::Read | Family::Edit | Family::Bash => None,
    }
}

fn hosts_test(pattern: &str, row: &Row) -> Option<Test> {
    if !row.has(Kind::Url) {
        return None;
    }

    AddressPattern::parse(pattern).map(Test::Hosts)
}

fn files_test(rule: &Rule, server: &Server, row: &Row) -> Test {
    // For a client's own tools, a relative allow means the project alone, as it does in the client.
    let roots = if server.is_run_by_client() && !rule.restricts() {
        None
    } else {
        row.scopes.iter().find_map(|scope| scope.paths.as_deref())
    };

    Test::Files {
        pattern: Box::new(rule.file_pattern(roots.unwrap_or(&[]))),
        only_changed: rule.family() == Some(Family::Edit),
    }
}

fn is_argument_name(text: &str) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    !text.is_empty() && text.chars().all(is_in_name)
}
