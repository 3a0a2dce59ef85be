//! What is valid in a map, and yet probably not meant or not safe.

use std::path::Path;

use serde::Serialize;

use super::dead_rules;
use crate::kinds::path::resolve;
use crate::map::{Kind, Role, Scope};
use crate::selector::Selector;
use crate::text::{joined, nearest, quoted};
use crate::{Connection, Credential, Facts, Origin, Pins, Policy, Server, Tool};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(flatten)]
    pub origin: Option<Origin>,
    pub topic: Topic,
    pub text: String,
    pub suggestion: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The map does not do what it says, or bounds nothing.
    Problem,
    /// It may well be meant.
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    EmptyCell,
    Drafted,
    ToolWithoutRow,
    RowWithoutTool,
    UnusableSchema,
    DeadRule,
    ShadowedRule,
    Ignored,
    WideScope,
    BorrowedCredential,
    Confirmation,
    Sandbox,
    UnknownApprover,
    NotApplied,
    BrokenServer,
    ChangedDefinition,
}

impl Finding {
    pub fn problem(
        topic: Topic,
        origin: Option<&Origin>,
        text: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Problem,
            origin: origin.cloned(),
            topic,
            text: text.into(),
            suggestion: advice.into(),
        }
    }

    pub fn warning(
        topic: Topic,
        origin: Option<&Origin>,
        text: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::problem(topic, origin, text, advice)
        }
    }
}

impl Policy {
    /// For a policy from [`assuming_tools`](Self::assuming_tools) over these same catalogs.
    pub fn findings(&self, catalogs: &Pins, facts: &dyn Facts) -> Vec<Finding> {
        let map = self.map();
        let mut found = dead_rules::find(&self.applied, facts);
        found.extend(map.ignored.iter().map(|it| {
            Finding::problem(Topic::Ignored, Some(&it.origin), &it.cause, &it.suggestion)
        }));
        for warning in self.confirmation_warnings() {
            let text = warning.trim_start_matches("WARNING: ");
            found.push(Finding::warning(
                Topic::Confirmation,
                None,
                text,
                "remove `confirmation` unless this is meant",
            ));
        }
        for server in map.servers.values() {
            of_server(server, &mut found);
            catalogs
                .get(&server.name)
                .into_iter()
                .for_each(|catalog| against_catalog(server, &catalog.tools, &mut found));
        }
        for tool in self
            .applied
            .all_tools()
            .filter(|tool| tool.hidden_by.is_none())
        {
            of_tool(tool, &mut found);
            tool.row
                .scopes
                .iter()
                .for_each(|scope| too_wide(scope, tool, &map.dirs.home, facts, &mut found));
        }
        for hook in map.hooks.iter().filter(|hook| {
            !self
                .applied
                .all_tools()
                .any(|tool| hook.matches(&tool.rule_name))
        }) {
            let text = format!(
                "the hook at {} never runs: {} names no tool",
                hook.origin,
                hook.subject()
            );
            found.push(Finding::problem(
                Topic::DeadRule,
                None,
                text,
                "a whole server is `mcp__SERVER__.*`",
            ));
        }
        for role in map
            .role_tables
            .iter()
            .flat_map(|floor| floor.roles.values())
        {
            for entry in role.tools.iter().filter(|entry| {
                !self
                    .applied
                    .all_tools()
                    .any(|it| Role::entry_lists(entry, it))
            }) {
                let text = format!("`{entry}` in this role names no tool");
                found.push(Finding::problem(
                    Topic::DeadRule,
                    Some(&role.origin),
                    text,
                    "write `mcp__SERVER__TOOL`",
                ));
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

fn of_server(server: &Server, found: &mut Vec<Finding>) {
    let name = &server.name;
    let mut warn = |topic, text: String, advice: &str| {
        found.push(Finding::warning(topic, Some(&server.origin), text, advice))
    };
    if server.credential == Some(Credential::Borrowed) {
        let text = format!(
            "`{name}` holds a borrowed credential, so the agent acts with all of a person's rights"
        );
        warn(
            Topic::BorrowedCredential,
            text,
            "give it an account of its own, with only the rights that it needs",
        );
    }
    if !server.sandbox && matches!(server.connection, Connection::Command { .. }) {
        let text = format!("`{name}` runs outside the sandbox, so only its arguments are bounded");
        warn(
            Topic::Sandbox,
            text,
            "remove `sandbox = false`, and list the hosts that it needs in `reach`",
        );
    }
    if server.rows.is_empty() && !server.exposes_resources() && !server.exposes_prompts() {
        warn(
            Topic::EmptyCell,
            format!("`{name}` has no rows, so it offers nothing"),
            "add a row for each tool to use",
        );
    }
    if server.dialect.is_none() && server.rows.values().any(|row| row.has(Kind::Sql)) {
        let text = format!(
            "`{name}` has no `dialect`, so SQL asks unless it is harmless in every dialect"
        );
        warn(
            Topic::EmptyCell,
            text,
            r#"add dialect = "postgresql", "mysql" or "sqlite""#,
        );
    }
    let drafted: Vec<String> = server
        .rows
        .iter()
        .filter(|(_, row)| row.drafted)
        .map(|(tool, _)| quoted(tool))
        .collect();
    if !drafted.is_empty() {
        let text = format!(
            "these rows of `{name}` are drafted, and always ask: {}",
            drafted.join(", ")
        );
        warn(
            Topic::Drafted,
            text,
            "check what each tool really does, then remove `drafted = true`",
        );
    }
}

fn against_catalog(server: &Server, definitions: &[byleave_wire::Json], found: &mut Vec<Finding>) {
    let offered: std::collections::BTreeSet<_> = definitions
        .iter()
        .filter_map(|it| it.get_str("name"))
        .collect();
    let rowless: Vec<&str> = offered
        .iter()
        .map(AsRef::as_ref)
        .filter(|name| !server.rows.contains_key(*name))
        .collect();
    for (name, row) in server
        .rows
        .iter()
        .filter(|(name, _)| !offered.contains(name.as_str()))
    {
        let advice = nearest(name, &rowless).unwrap_or_else(|| "remove the row".into());
        let text = format!("`{}` has no tool `{name}`", server.name);
        let finding = if row.is_denied() {
            Finding::warning
        } else {
            Finding::problem
        };
        found.push(finding(
            Topic::RowWithoutTool,
            Some(&row.origin),
            text,
            advice,
        ));
    }
    if !rowless.is_empty() {
        let names = joined(rowless.iter().map(|name| quoted(name)), ", ");
        let text = format!(
            "these tools of `{}` have no row, and are hidden: {names}",
            server.name
        );
        let advice = r#"add a row for each, with mode = "deny" if it should stay hidden"#;
        found.push(Finding::warning(
            Topic::ToolWithoutRow,
            Some(&server.origin),
            text,
            advice,
        ));
    }
}

fn of_tool(tool: &Tool, found: &mut Vec<Finding>) {
    let (row, name) = (&tool.row, &tool.name);
    let origin = Some(&row.origin);
    if let Some(fault) = tool.schema.fault() {
        let advice = "every call is invalid until the server mends it";
        found.push(Finding::problem(
            Topic::UnusableSchema,
            origin,
            format!("`{name}`: {fault}"),
            advice,
        ));
    }
    let is_covered = |argument: &str| {
        row.arguments
            .iter()
            .any(|(it, _)| it.first_key() == Some(argument))
            || row.force.iter().any(|it| it.0 == argument)
    };
    for argument in tool
        .schema
        .names_at(&[])
        .iter()
        .filter(|it| !is_covered(it))
    {
        // On a server whose scope is of another kind, such as repositories, a `path` is rarely a local one.
        let is_bounded = |kind: &Kind| {
            row.scopes.is_empty() || row.scopes.iter().any(|scope| scope.bounds(*kind))
        };
        if let Some(kind) = likely_kind(argument)
            .filter(is_bounded)
            .filter(|_| tool.schema.holds_text(&Selector::key(argument)))
        {
            let text =
                format!("`{argument}` of `{name}` looks like a {kind}, and nothing judges it");
            found.push(Finding::warning(
                Topic::EmptyCell,
                origin,
                text,
                format!(r#"add {argument} = "{kind}" to `arguments`"#),
            ));
        }
    }
}

fn likely_kind(argument: &str) -> Option<Kind> {
    let name = argument.to_lowercase();
    let endings = [
        (Kind::Path, &["path", "paths", "filename", "directory"][..]),
        (Kind::Url, &["url", "urls"]),
        (Kind::Sql, &["sql"]),
        (Kind::Shell, &["command"]),
    ];
    endings
        .into_iter()
        .find(|(_, endings)| endings.iter().any(|ending| name.ends_with(ending)))
        .map(|(kind, _)| kind)
}

fn too_wide(scope: &Scope, tool: &Tool, home: &Path, facts: &dyn Facts, found: &mut Vec<Finding>) {
    let real = |path: &Path| resolve(path, facts).unwrap_or_else(|_| path.into());
    let holds_home = |path: &&std::path::PathBuf| real(home).starts_with(real(path));
    // Until a file sets it, the scope of built-in tools is wherever the command is run.
    let paths = scope
        .paths
        .iter()
        .flatten()
        .filter(|_| !tool.server_config.is_run_by_client())
        .filter(holds_home);
    let paths = paths.map(|path| (path.display().to_string(), "paths"));
    let hosts = scope
        .hosts
        .iter()
        .flatten()
        .filter(|it| it.1.is_boundless())
        .map(|it| (it.0.clone(), "hosts"));
    let anyone = scope
        .recipients
        .iter()
        .flatten()
        .filter(|it| it.1.is_boundless())
        .map(|it| (it.0.clone(), "recipients"));
    for (entry, key) in paths.chain(hosts).chain(anyone) {
        let text = format!(
            "`{entry}` in the `{key}` of `{}` is so wide that it bounds nothing",
            tool.server
        );
        let advice = r#"list what the agent needs, and set scope.outside = "ask" for the rest"#;
        // A person still sees each recipient before anything is sent.
        let finding = if key == "recipients" {
            Finding::warning
        } else {
            Finding::problem
        };
        found.push(finding(Topic::WideScope, Some(&scope.origin), text, advice));
    }
}
