//! Finds what is valid in a map, and yet probably not meant or not safe.

use std::path::Path;

use super::{Finding, Severity, Topic, against_catalog, dead_rules, work};
use crate::forced::has_unknown_placeholder;
use crate::kinds::path::resolve;
use crate::map::{Kind, Row, Scope};
use crate::selector::Selector;
use crate::text::quoted;
use crate::{Confirmation, Credential, Facts, Pins, Policy, Server, Tool, Work};

/// An argument whose name has one of these endings is probably of that kind.
const TELLING_ENDINGS: [(&str, Kind); 8] = [
    ("path", Kind::Path),
    ("paths", Kind::Path),
    ("filename", Kind::Path),
    ("directory", Kind::Path),
    ("url", Kind::Url),
    ("urls", Kind::Url),
    ("sql", Kind::Sql),
    ("command", Kind::Shell),
];

impl Policy {
    /// All that can be found by looking at the map and these catalogs, with problems first.
    ///
    /// The policy must come from [`assuming_tools`](Self::assuming_tools) over the same catalogs.
    pub fn findings(&self, catalogs: &Pins, facts: &dyn Facts) -> Vec<Finding> {
        let map = self.map();
        let mut findings = dead_rules::find(&self.applied, facts);

        for ignored in &map.ignored {
            findings.push(Finding::problem(
                Topic::Ignored,
                Some(&ignored.origin),
                &ignored.cause,
                &ignored.suggestion,
            ));
        }

        for text in self.lenient_confirmations() {
            let advice = "remove that key unless this is meant";
            findings.push(Finding::warning(Topic::Confirmation, None, text, advice));
        }

        work::check(&map.builtin, &mut findings);
        for server in map.servers.values() {
            check_server(server, &mut findings);
            if let Some(catalog) = catalogs.get(&server.name) {
                against_catalog::find_unmatched(server, catalog, &mut findings);
            }
        }

        let tools = self.applied.all_tools();
        for tool in tools.filter(|tool| tool.hidden_by.is_none()) {
            check_schema(tool, &mut findings);
            check_forced_values(tool, &mut findings);
            check_unjudged_arguments(tool, &mut findings);
            for scope in &tool.row.scopes {
                check_width(scope, tool, &map.dirs.home, facts, &mut findings);
            }
        }

        findings.sort();
        findings.dedup();
        findings
    }

    /// A warning for each server on which no person answers an ask by default.
    pub fn confirmation_warnings(&self) -> Vec<String> {
        let sentences = self.lenient_confirmations().into_iter();
        sentences.map(|text| format!("WARNING: {text}")).collect()
    }

    /// What each `confirmation` other than `person` means for its server, and what
    /// `work = "client"` does.
    pub(super) fn lenient_confirmations(&self) -> Vec<String> {
        let mut sentences = Vec::new();

        for server in self.map().all_servers() {
            let meaning = match server.confirmation {
                Confirmation::Person => continue,
                Confirmation::Handshake => {
                    "the agent itself confirms writes and deletes, and no person is asked"
                }
                Confirmation::Disabled => {
                    "calls run with nobody asked, even those that send, pay, delete or publish"
                }
            };
            sentences.push(format!(
                "{} has confirmation = \"{}\": {meaning}",
                server.name, server.confirmation
            ));
        }

        if self.map().builtin.work() == Work::Client {
            let meaning = work::meaning(Work::Client);
            sentences.push(format!("builtin has work = \"client\": {meaning}"));
        }
        sentences
    }
}

fn check_server(server: &Server, findings: &mut Vec<Finding>) {
    let name = &server.name;
    let mut warn = |topic, text: String, advice: &str| {
        findings.push(Finding::warning(topic, Some(&server.origin), text, advice));
    };

    if server.credential == Some(Credential::Borrowed) {
        let text = format!(
            "`{name}` holds a borrowed credential, so the agent acts with all of a person's rights"
        );
        let advice = "give it an account of its own, with only the rights that it needs";
        warn(Topic::BorrowedCredential, text, advice);
    }

    if server.is_launched_unconfined() {
        let text = format!("`{name}` runs outside the sandbox, so only its arguments are bounded");
        let advice = "remove `sandbox = false`, and list the hosts that it needs in `reach`";
        warn(Topic::Sandbox, text, advice);
    }

    if server.rows.is_empty() && !server.exposes_resources() && !server.exposes_prompts() {
        let text = format!("`{name}` has no rows, so it offers nothing");
        warn(Topic::EmptyCell, text, "add a row for each tool to use");
    }

    if server.dialect.is_none() && server.rows.values().any(|row| row.has(Kind::Sql)) {
        let text = format!(
            "`{name}` has no `dialect`, so SQL asks unless it is harmless in every dialect"
        );
        let advice = r#"add dialect = "postgresql", "mysql", "sqlite" or "other""#;
        warn(Topic::EmptyCell, text, advice);
    }

    let drafted_rows = server.rows.iter().filter(|(_, row)| row.drafted);
    let drafted: Vec<String> = drafted_rows.map(|(tool, _)| quoted(tool)).collect();
    if !drafted.is_empty() {
        let drafted = drafted.join(", ");
        let text = format!("these rows of `{name}` are drafted, and always ask: {drafted}");
        let advice = "check what each tool really does, then remove `drafted = true`";
        warn(Topic::Drafted, text, advice);
    }
}

fn check_forced_values(tool: &Tool, findings: &mut Vec<Finding>) {
    for (name, value) in &tool.row.force {
        if has_unknown_placeholder(value) {
            findings.push(Finding::warning(
                Topic::EmptyCell,
                Some(&tool.row.origin),
                format!(
                    "`{}`: the forced `{name}` has a `${{…}}` that is sent as it stands",
                    tool.name
                ),
                "only `${person}`, `${person.id}` and `${agent}` are filled in",
            ));
        }
    }
}

fn check_schema(tool: &Tool, findings: &mut Vec<Finding>) {
    if let Some(fault) = tool.schema.fault() {
        findings.push(Finding::problem(
            Topic::UnusableSchema,
            Some(&tool.row.origin),
            format!("`{}`: {fault}", tool.name),
            "every call is invalid until the server mends it",
        ));
    }

    for flaw in tool.schema.flaws() {
        let place = quoted(&flaw.pointer);

        findings.push(Finding::warning(
            Topic::UnusableSchema,
            Some(&tool.row.origin),
            format!(
                "`{}`: its schema is unusable at {place}: {}",
                tool.name, flaw.why
            ),
            "a call that has a value there is invalid until the server mends it",
        ));
    }
}

/// Warns of each argument that has no kind, although its name suggests one.
fn check_unjudged_arguments(tool: &Tool, findings: &mut Vec<Finding>) {
    let row = &tool.row;

    for argument in tool.schema.names_at(&[]) {
        let Some(kind) = likely_kind(&argument) else {
            continue;
        };

        // Where the scope is of another kind, such as repositories, a `path` is rarely a local one.
        let suits_scope = row.scopes.is_empty() || row.bounds(kind);
        let is_text = tool.schema.holds_text(&Selector::key(&argument));

        if suits_scope && is_text && !is_judged_or_forced(&argument, row) {
            let text = format!(
                "`{argument}` of `{}` looks like a {kind}, and nothing judges it",
                tool.name
            );
            let advice = format!(r#"add {argument} = "{kind}" to `arguments`"#);
            findings.push(Finding::warning(
                Topic::EmptyCell,
                Some(&row.origin),
                text,
                advice,
            ));
        }
    }
}

fn likely_kind(argument: &str) -> Option<Kind> {
    let name = argument.to_lowercase();

    let mut endings = TELLING_ENDINGS.into_iter();
    let (_, kind) = endings.find(|(ending, _)| name.ends_with(ending))?;
    Some(kind)
}

fn is_judged_or_forced(argument: &str, row: &Row) -> bool {
    let mut judged = row.arguments.iter();
    let mut forced = row.force.iter();

    judged.any(|(selector, _)| selector.first_key() == Some(argument))
        || forced.any(|(name, _)| name == argument)
}

/// Reports each entry of a scope that is so wide that it bounds nothing.
fn check_width(
    scope: &Scope,
    tool: &Tool,
    home: &Path,
    facts: &dyn Facts,
    findings: &mut Vec<Finding>,
) {
    let mut report = |entry: &str, key: &str, severity| {
        let text = format!(
            "`{entry}` in the `{key}` of `{}` is so wide that it bounds nothing",
            tool.server
        );
        let advice = r#"list what the agent needs, and set scope.outside = "ask" for the rest"#;
        let finding = Finding::problem(Topic::WideScope, Some(&scope.origin), text, advice);
        findings.push(Finding {
            severity,
            ..finding
        });
    };

    // Until a file sets it, the scope of a client's own tools is wherever the command is run.
    if !tool.server_config.is_run_by_client() {
        let real = |path: &Path| resolve(path, facts).unwrap_or_else(|_| path.into());
        for path in scope.paths.iter().flatten() {
            if real(home).starts_with(real(path)) {
                report(&path.to_string_lossy(), "paths", Severity::Problem);
            }
        }
    }

    for (text, pattern) in scope.hosts.iter().flatten() {
        if pattern.is_boundless() {
            report(text, "hosts", Severity::Problem);
        }
    }

    // This is only a warning, because a person still sees each recipient before anything is sent.
    for (text, pattern) in scope.recipients.iter().flatten() {
        if pattern.is_boundless() {
            report(text, "recipients", Severity::Warning);
        }
    }
}
