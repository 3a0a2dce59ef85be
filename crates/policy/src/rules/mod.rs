//! Rules in Claude Code's syntax, and which tools each one concerns.

mod bound;
mod condition;
mod glob;
mod path;
mod pattern;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use bound::{Bound, Test};
pub(crate) use condition::Condition;
pub(crate) use path::{FilePattern, Located};

use crate::map::{Kind, Rank, Row};
use crate::text::wildcard;
use crate::{Map, MapError, Origin, Server, Verdict};

pub(crate) struct Rule {
    pub verdict: Verdict,
    /// As written, without its condition.
    pub text: String,
    /// What stands before the parenthesis.
    pub name: String,
    /// What stands inside it.
    pub pattern: Option<String>,
    pub when: Option<Condition>,
    pub origin: Origin,
    pub rank: Rank,
    /// Whether it comes from a client's settings file.
    pub included: bool,
    /// The `!pattern`s that follow it in its list.
    exempt: Vec<String>,
    folders: Arc<Folders>,
}

/// One entry of `deny`, `ask` or `allow`.
pub(crate) struct Written<'a> {
    pub text: &'a str,
    pub when: Option<&'a str>,
    pub origin: Origin,
}

/// Where the path patterns of one file start.
#[derive(Clone, Copy)]
pub(crate) struct Anchors<'a> {
    pub home: &'a Path,
    pub slash: &'a Path,
    pub working: &'a Path,
    pub cwd: &'a Path,
    pub included: bool,
}

struct Folders {
    home: PathBuf,
    slash: PathBuf,
    working: PathBuf,
    cwd: PathBuf,
}

/// The names that stand for a kind of argument, on every server.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Read,
    Edit,
    Bash,
    WebFetch,
}

/// All rules, found by tool without looking at those of other tools.
pub(crate) struct Rules {
    all: Vec<Arc<Rule>>,
    by_name: HashMap<String, Vec<usize>>,
    /// Those with a `*` in their name, and the families.
    wide: Vec<usize>,
}

impl Rules {
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        let all: Vec<_> = rules.into_iter().map(Arc::new).collect();
        let (mut by_name, mut wide) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, rule) in all.iter().enumerate() {
            if rule.name.contains('*') || rule.family().is_some() {
                wide.push(index);
            } else {
                by_name.entry(rule.name.clone()).or_default().push(index);
            }
        }
        Self { all, by_name, wide }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.all.iter()
    }

    /// The rules that may concern a tool, in the order of their files.
    pub fn near(&self, server: &Server, tool: &str) -> impl Iterator<Item = &Arc<Rule>> {
        let name = rule_name(server, tool);
        let names = [
            as_clients_spell(&name),
            name,
            format!("mcp__{}", server.name),
        ];
        let named = names
            .iter()
            .filter_map(|name| self.by_name.get(name))
            .flatten();
        let mut indices: Vec<usize> = named.chain(&self.wide).copied().collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().filter_map(|index| self.all.get(index))
    }
}

impl Rule {
    /// A malformed allow in a client's own settings is skipped, as the client skips it.
    pub fn read_list<'a>(
        verdict: Verdict,
        entries: impl IntoIterator<Item = Written<'a>>,
        rank: Rank,
        anchors: &Anchors,
        errors: &mut Vec<MapError>,
    ) -> Vec<Self> {
        let Anchors {
            home,
            slash,
            working,
            cwd,
            included,
        } = *anchors;
        let folders = Arc::new(Folders {
            home: home.into(),
            slash: slash.into(),
            working: working.into(),
            cwd: cwd.into(),
        });
        let mut rules: Vec<Self> = Vec::new();
        for Written { text, when, origin } in entries {
            let (name, pattern) = match split(text.trim(), verdict) {
                Ok(parts) => parts,
                Err(_) if included && verdict == Verdict::Allow => continue,
                Err((cause, advice)) => {
                    errors.push(MapError::new(
                        &origin,
                        format!("the rule `{text}` {cause}"),
                        advice,
                    ));
                    continue;
                }
            };
            match pattern.and_then(|pattern| pattern.strip_prefix('!')) {
                Some(exempt)
                    if matches!(name, "Read" | "Edit")
                        && verdict != Verdict::Allow
                        && when.is_none() =>
                {
                    let is_relative = |rule: &Self| {
                        rule.pattern
                            .as_ref()
                            .is_some_and(|it| !it.starts_with(['/', '~']))
                    };
                    let earlier = rules
                        .iter_mut()
                        .filter(|rule| rule.name == name && is_relative(rule));
                    earlier.for_each(|rule| rule.exempt.push(exempt.into()));
                }
                _ => rules.push(Self {
                    verdict,
                    text: text.trim().into(),
                    name: name.into(),
                    pattern: pattern.map(String::from),
                    when: when.map(|when| Condition::new(when, origin.clone())),
                    origin,
                    rank,
                    included,
                    exempt: Vec::new(),
                    folders: Arc::clone(&folders),
                }),
            }
        }
        rules
    }

    pub fn family(&self) -> Option<Family> {
        let restricts_a_path = self.verdict != Verdict::Allow && self.pattern.is_some();
        match self.name.as_str() {
            "Read" => Some(Family::Read),
            "Edit" => Some(Family::Edit),
            "Write" | "MultiEdit" | "NotebookEdit" if restricts_a_path => Some(Family::Edit),
            "Bash" => Some(Family::Bash),
            "WebFetch" => Some(Family::WebFetch),
            _ => None,
        }
    }

    /// Whether its name is the tool's. Among built-in tools, a family names all tools of its kind.
    pub fn names(&self, server: &Server, tool: &str, row: &Row) -> bool {
        let name = rule_name(server, tool);
        if server.is_builtin() {
            let on_files = row.has(Kind::Path) || row.has(Kind::Tree);
            return match self.family() {
                Some(Family::Read) => on_files && row.only_reads(),
                Some(Family::Edit) => on_files && !row.only_reads(),
                Some(Family::Bash) => row.has(Kind::Shell),
                Some(Family::WebFetch) => row.has(Kind::Url),
                None => wildcard(&self.name, &name),
            };
        }
        wildcard(&self.name, &name)
            || self.name.strip_prefix("mcp__") == Some(&server.name)
            || (self.verdict != Verdict::Allow && wildcard(&self.name, &as_clients_spell(&name)))
    }

    pub fn named_rows<'a>(&'a self, map: &'a Map) -> Box<dyn Iterator<Item = &'a Row> + 'a> {
        let qualified = self.name.strip_prefix("mcp__").unwrap_or(crate::BUILTIN);
        let (server, tool) = qualified.split_once("__").unwrap_or((qualified, "*"));
        match map.server(server) {
            None => Box::new(std::iter::empty()),
            Some(server) if !tool.contains('*') => {
                Box::new(server.rows.get(tool).map(Arc::as_ref).into_iter())
            }
            Some(server) => Box::new(
                server
                    .rows
                    .iter()
                    .filter(|(tool, row)| self.names(server, tool, row))
                    .map(|it| it.1.as_ref()),
            ),
        }
    }

    /// Whether its name stands for all that a server has.
    pub fn names_server(&self, server: &str) -> bool {
        self.name.strip_prefix("mcp__") == Some(server)
            || wildcard(&self.name, &format!("mcp__{server}__"))
    }

    /// Its pattern read as a path, on a server whose scope has these roots. With no pattern, it matches every path.
    pub fn file_pattern(&self, roots: &[PathBuf]) -> FilePattern {
        FilePattern::new(self.pattern.as_deref().unwrap_or("//**"), self, roots)
    }

    /// Whether it has neither a pattern nor a condition.
    pub fn is_bare(&self) -> bool {
        self.pattern.is_none() && self.when.is_none()
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "`{}`", self.text)?;
        self.exempt
            .iter()
            .try_for_each(|exempt| write!(formatter, " but for `{exempt}`"))?;
        self.when
            .as_ref()
            .map_or(Ok(()), |when| write!(formatter, " when `{}`", when.text))
    }
}

/// What rules and hooks call a tool.
pub(crate) fn rule_name(server: &Server, tool: &str) -> String {
    if server.is_builtin() {
        tool.into()
    } else {
        format!("mcp__{}__{tool}", server.name)
    }
}

fn as_clients_spell(name: &str) -> String {
    name.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '-',
        "_",
    )
}

/// A rule's name and pattern, or what is wrong with it and a suggestion.
fn split(
    text: &str,
    verdict: Verdict,
) -> Result<(&str, Option<&str>), (&'static str, &'static str)> {
    const FORM: &str = "write `Tool` or `Tool(pattern)`, such as `Read(**/.env)`";
    let (name, pattern) = match text.split_once('(') {
        Some((name, rest)) => (
            name,
            Some(
                rest.strip_suffix(')')
                    .ok_or(("does not end with `)`", FORM))?
                    .trim(),
            ),
        ),
        None => (text, None),
    };
    if name.is_empty()
        || name.contains(|character: char| character.is_whitespace() || character == ')')
    {
        return Err(("does not start with a tool's name", FORM));
    }
    if pattern == Some("") {
        return Err(("has an empty pattern", FORM));
    }
    let server = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"))
        .map(|(server, _)| server);
    if verdict == Verdict::Allow
        && name.contains('*')
        && server.is_none_or(|server| server.contains('*'))
    {
        return Err((
            "would allow tools of any server",
            "name the server: `mcp__files__*`",
        ));
    }
    if name == "WebFetch"
        && pattern
            .is_some_and(|it| it.starts_with("domain:") && pattern::Hosts::parse(it).is_none())
    {
        return Err((
            "does not name a host",
            "write `WebFetch(domain:example.com)`",
        ));
    }
    Ok((
        name,
        pattern.filter(|&pattern| pattern != "*" || name != "Bash"),
    ))
}
