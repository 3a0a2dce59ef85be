//! A rule as it applies to one tool: its pattern, read according to the kinds of the tool's arguments.

use std::sync::Arc;

use super::path::FilePattern;
use super::pattern::{Commands, Hosts};
use super::{Family, Rule};
use crate::kinds::recipient;
use crate::map::{Kind, Row};
use crate::{Server, Verdict};

pub(crate) struct Bound {
    pub rule: Arc<Rule>,
    /// A deny or ask rule matches when any one does. An allow rule has exactly one.
    pub tests: Vec<Test>,
}

pub(crate) enum Test {
    /// Every call.
    Call,
    Files {
        pattern: FilePattern,
        only_changed: bool,
    },
    Commands(Commands),
    Hosts(Hosts),
    Recipients(recipient::Pattern),
    /// A wildcard over the values of one kind.
    Text(Kind, String),
    /// `name:value`, over one top-level argument.
    Parameter(String, String),
}

impl Bound {
    /// `None` when the rule can match no call of this tool.
    pub fn new(rule: &Arc<Rule>, server: &Server, tool: &str, row: &Row) -> Option<Self> {
        let allows = rule.verdict == Verdict::Allow;
        // INVARIANT: an allow rule never reaches a server of a higher level.
        if allows && rule.rank > server.rank {
            return None;
        }
        let mut tests = match (rule.names(server, tool, row), rule.pattern.as_deref()) {
            (true, None) => vec![Test::Call],
            (true, Some(pattern)) => by_kinds(pattern, rule, server, row),
            (false, _) if allows => Vec::new(),
            (false, _) => Vec::from_iter(by_family(rule, server, row)),
        };
        if allows {
            tests.truncate(1);
        }
        (!tests.is_empty()).then(|| Self {
            rule: Arc::clone(rule),
            tests,
        })
    }
}

/// Every reading of the pattern that the tool's kinds allow, the likeliest first.
fn by_kinds(pattern: &str, rule: &Rule, server: &Server, row: &Row) -> Vec<Test> {
    let restricts = rule.verdict != Verdict::Allow;
    let on_files = row.has(Kind::Path) || row.has(Kind::Tree);
    let on_hosts = || {
        Hosts::parse(pattern)
            .filter(|_| row.has(Kind::Url))
            .map(Test::Hosts)
    };
    let mut tests = Vec::new();
    if pattern.starts_with("domain:") {
        tests.extend(on_hosts());
    } else {
        tests.extend(
            row.has(Kind::Shell)
                .then(|| Test::Commands(Commands::parse(pattern))),
        );
        tests.extend(on_files.then(|| files(rule, server, row)));
        tests.extend(on_hosts());
        tests.extend(
            recipient::Pattern::parse(pattern)
                .ok()
                .filter(|_| row.has(Kind::Recipient))
                .map(Test::Recipients),
        );
        let texts = [Kind::Recipient, Kind::Collection, Kind::Word]
            .into_iter()
            .chain(restricts.then_some(Kind::Sql));
        tests.extend(
            texts
                .filter(|&kind| row.has(kind))
                .map(|kind| Test::Text(kind, pattern.into())),
        );
    }
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|it| it.is_alphanumeric() || "_-".contains(it))
    };
    let parameter = pattern
        .split_once(':')
        .filter(|(name, _)| restricts && is_name(name));
    tests.extend(parameter.map(|(name, value)| Test::Parameter(name.into(), value.trim().into())));
    tests
}

/// `Read`, `Edit`, `Bash` and `WebFetch` in a deny or ask rule, on a tool of any name.
fn by_family(rule: &Rule, server: &Server, row: &Row) -> Option<Test> {
    let pattern = rule.pattern.as_deref();
    match rule.family()? {
        Family::Read | Family::Edit => [Kind::Path, Kind::Tree, Kind::Shell]
            .iter()
            .any(|&kind| row.has(kind))
            .then(|| files(rule, server, row)),
        Family::Bash => row
            .has(Kind::Shell)
            .then(|| Test::Commands(Commands::parse(pattern.unwrap_or("*")))),
        Family::WebFetch => row
            .has(Kind::Url)
            .then(|| Hosts::parse(pattern.unwrap_or("*")).map(Test::Hosts))?,
    }
}

fn files(rule: &Rule, server: &Server, row: &Row) -> Test {
    let only_in_project = server.is_builtin() && rule.verdict == Verdict::Allow;
    let roots = row
        .scopes
        .iter()
        .find_map(|scope| scope.paths.as_deref())
        .filter(|_| !only_in_project);
    Test::Files {
        pattern: rule.file_pattern(roots.unwrap_or_default()),
        only_changed: rule.family() == Some(Family::Edit),
    }
}
