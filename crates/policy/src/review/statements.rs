//! A map as sentences about what it permits and limits. They are free of line numbers, so that two
//! maps can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use byleave_wire::Digest;

use super::work;
use crate::map::{Kind, Rank, Role, RoleTable, Row, Scope};
use crate::settings::{JournalSettings, OAuthSettings};
use crate::text::joined;
use crate::{
    Confirmation, Connection, HookAction, Map, Period, Policy, Rate, Server, Verdict, Work,
};

/// The subject of the statements that concern no one server, tool, role or person.
const THE_MAP: &str = "the map";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Statement {
    /// A server, a tool, a role, a person, or the map itself.
    pub subject: String,
    /// The rest of the sentence, starting with its verb.
    pub predicate: String,
}

#[derive(Default)]
pub(super) struct Statements {
    /// Everything that exists in this map and that a limit can be about.
    pub subjects: BTreeSet<String>,
    /// Each subject, with a path that it may reach.
    pub paths: BTreeSet<(String, PathBuf)>,
    pub permissions: BTreeSet<Statement>,
    /// Permissions that go without saying, and so are not new when the next map states them.
    pub implied: BTreeSet<Statement>,
    pub limits: BTreeSet<Statement>,
    pub rates: BTreeMap<String, Rate>,
    /// Those permissions that only say who approves a client's own tool.
    client_approvals: BTreeSet<Statement>,
}

impl Statement {
    fn new(subject: &str, predicate: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            predicate: predicate.into(),
        }
    }
}

impl Statements {
    pub fn of(policy: &Policy) -> Self {
        let map = policy.map();
        let mut statements = Self::default();

        statements.subjects.insert(THE_MAP.into());
        statements.add_rules_and_hooks(map);
        statements.add_settings(map);
        for table in &map.role_tables {
            statements.add_role_table(table);
        }
        for server in map.all_servers() {
            statements.add_server(server);
        }

        for tool in policy.applied.all_tools() {
            if tool.hidden_by.is_none() {
                statements.add_row(&tool.server_config, &tool.name, &tool.row);
            }
        }
        statements
    }

    /// What to compare the `first` map with. A client's own tools can ask under any map, so that is
    /// not worth listing.
    pub fn before_any_map(first: &Self) -> Self {
        Self {
            implied: first.client_approvals.clone(),
            ..Self::default()
        }
    }

    fn permit(&mut self, subject: &str, predicate: impl Into<String>) {
        self.permissions.insert(Statement::new(subject, predicate));
    }

    fn limit(&mut self, subject: &str, predicate: impl Into<String>) {
        self.limits.insert(Statement::new(subject, predicate));
    }

    fn add_rules_and_hooks(&mut self, map: &Map) {
        for rule in map.rules.iter() {
            match rule.verdict {
                Verdict::Allow => self.permit(THE_MAP, format!("allows {rule}")),
                verdict => self.limit(THE_MAP, format!("has the {verdict} rule {rule}")),
            }
        }

        for predicate in &map.remembered_elsewhere {
            self.permit(THE_MAP, predicate);
        }

        for hook in &map.hooks {
            let action = match &hook.action {
                HookAction::Command(words) => words.join(" "),
                // A query may hold a secret.
                HookAction::Url { url, .. } => url.split('?').next().unwrap_or("").into(),
            };

            // Adding a hook can loosen the map, and so can taking one away.
            let consults = format!("consults the hook `{action}` on {}", hook.subject());
            self.permit(
                THE_MAP,
                format!("{consults}, which may allow or rewrite calls"),
            );
            self.limit(THE_MAP, consults);
        }
    }

    fn add_settings(&mut self, map: &Map) {
        let expiry = Period(map.approval.expires);
        self.limit(THE_MAP, format!("ends approvals after {expiry}"));

        let log = &map.settings.log;
        if let Some(age) = log.retention {
            self.permit(THE_MAP, format!("deletes log records older than {age}"));
        }
        if log.checkpoint_file.is_some() || log.checkpoint_webhook.is_some() {
            self.limit(THE_MAP, "keeps the log's checkpoints elsewhere");
        }

        let journal = &map.settings.journal;
        if *journal != JournalSettings::default() {
            let (age, megabytes) = (journal.retention, journal.size.0 / 1_000_000);
            self.permit(
                THE_MAP,
                format!("keeps changes for undo for {age}, and up to {megabytes} MB of them"),
            );
        }

        // The digest makes any change to these settings a new statement, without showing a secret.
        if map.settings.oauth != OAuthSettings::default() {
            let version = Digest::of(format!("{:?}", map.settings.oauth));
            let predicate =
                format!("has new `[oauth]` settings ({version:.8}), which decide who can sign in");
            self.permit(THE_MAP, predicate);
        }
    }

    fn add_role_table(&mut self, table: &RoleTable) {
        for (name, role) in &table.roles {
            self.limit(THE_MAP, "limits people to their roles");
            self.add_role(&format!("the role {name}"), role);
        }

        for (name, person) in &table.people {
            for role in &person.roles {
                self.permit(name, format!("has the role {role}"));
            }
            if let Some(id) = &person.id {
                self.permit(name, format!("owns the data of the id {id}"));
            }
        }
    }

    fn add_role(&mut self, subject: &str, role: &Role) {
        self.subjects.insert(subject.into());

        for tool in &role.tools {
            self.permit(subject, format!("has the tool `{tool}`"));
        }
        for group in &role.groups {
            self.permit(subject, format!("goes to the group `{group}`"));
        }
        for collection in role.collections.as_deref().unwrap_or(&["*".into()]) {
            self.permit(subject, format!("has the collection `{collection}`"));
        }
        for property in &role.hide {
            self.limit(subject, format!("hides `{property}`"));
        }
    }

    fn add_server(&mut self, server: &Server) {
        let name = &server.name;
        self.subjects.insert(name.clone());

        if let Some((own, narrower)) = server.scopes.split_first() {
            // No file wrote the scope of a built-in server that none mentions.
            if server.rank != Rank::MAX {
                self.add_scope(name, own);
            }
            for scope in narrower {
                self.limit(name, format!("is narrowed to {scope}"));
            }
        }

        self.add_exposed(name, "resources", &server.resources);
        self.add_exposed(name, "prompts", &server.prompts);
        for collection in &server.hidden {
            self.limit(name, format!("hides the collection `{collection}`"));
        }
        if let Some(dialect) = server.dialect {
            self.limit(name, format!("reads SQL as {dialect:?}"));
        }

        self.add_server_powers(server);
    }

    /// What the server itself can do, whatever it is called with.
    fn add_server_powers(&mut self, server: &Server) {
        let name = &server.name;

        if server.may_request.sampling {
            self.permit(name, "may request sampling of the client");
        }
        if server.may_request.roots {
            self.permit(name, "may request roots of the client");
        }
        for host in &server.reach {
            if server.is_run_by_client() {
                self.permit(name, work::reaches(host));
            } else {
                self.permit(name, format!("may itself connect to {host}"));
            }
        }
        for pattern in &server.unconfined {
            self.permit(
                name,
                format!("runs `{pattern}` outside the sandbox, unasked"),
            );
        }
        if server.work() == Work::Contained {
            let meaning = work::meaning(Work::Contained);
            self.permit(name, format!("has work = \"contained\": {meaning}"));
        }
        if server.works.contains(&Work::Contained) {
            self.limit(name, "runs shell lines in the sandbox");
        }
        for path in &server.reads {
            self.permit(name, format!("may itself read {}", path.display()));
        }

        if server.connection == Connection::Embedded {
            self.permit(
                name,
                "is embedded in a program that byleave neither starts nor confines",
            );
        } else if !server.sandbox {
            self.permit(name, "runs outside the sandbox");
        }
        if server.drives_screen() {
            self.limit(
                name,
                "makes each approval ask for the passphrase or passkey",
            );
        }
    }

    /// The first list of patterns exposes, and each later one narrows.
    fn add_exposed(&mut self, server: &str, what: &str, lists: &[Vec<String>]) {
        let Some((own, narrower)) = lists.split_first() else {
            return;
        };

        for pattern in own {
            self.permit(server, format!("exposes the {what} `{pattern}`"));
        }
        for list in narrower {
            self.limit(server, format!("narrows its {what} to {}", list.join(", ")));
        }
    }

    fn add_scope(&mut self, subject: &str, scope: &Scope) {
        for path in scope.paths.iter().flatten() {
            if scope
                .project
                .as_ref()
                .is_none_or(|project| project.folder != *path)
            {
                self.paths.insert((subject.into(), path.clone()));
            }
        }
        if scope.names_project {
            self.permit(
                subject,
                "may reach `${project}`, the project of each client that calls",
            );
        }

        for (key, entries) in scope.entries() {
            self.limit(subject, format!("is bounded by `{key}`"));

            // Paths are compared as paths, and not as text.
            if key == "paths" {
                continue;
            }
            for entry in entries {
                self.permit(subject, format!("has `{entry}` in its scope's `{key}`"));
            }
        }

        if scope.outside == Verdict::Ask {
            self.permit(subject, "may ask for what is outside its scope");
        }
    }

    fn add_row(&mut self, server: &Server, name: &str, row: &Row) {
        let subject = &format!("{}.{name}", server.name);
        self.subjects.insert(subject.clone());
        self.rates.insert(subject.clone(), row.rate);

        let capability = row.capability_for(row.effect);
        self.limit(
            subject,
            format!("needs the grant `{}:{capability}`", server.name),
        );

        self.add_row_mode(subject, server, row);
        self.add_row_limits(subject, row);
        self.add_row_permissions(subject, row);
        self.add_row_scopes(subject, server, row);
    }

    /// Says whether the tool runs when someone approves, or without asking.
    fn add_row_mode(&mut self, subject: &str, server: &Server, row: &Row) {
        let effects = joined(&row.effects, " and ");
        let approver = if row.approvers.is_empty() {
            "the caller's person".into()
        } else {
            row.approvers.join(" or ")
        };
        let once_approved =
            Statement::new(subject, format!("may {effects} when {approver} approves"));

        let must_ask = row.drafted || row.has_mode(Verdict::Ask);
        if must_ask {
            self.limit(subject, "asks whatever the rules allow");
        }

        let is_allowed = row.has_mode(Verdict::Allow);
        let runs_unasked = !must_ask
            && (is_allowed || row.only_reads() || server.confirmation == Confirmation::Disabled);

        // A client's own tool has its shipped behaviour under every map, so only a change to that
        // is stated.
        let has_shipped_mode = server.is_run_by_client() && !is_allowed;
        if has_shipped_mode && row.approvers.is_empty() {
            self.implied.insert(once_approved);
        } else if !runs_unasked {
            if server.is_run_by_client() {
                self.client_approvals.insert(once_approved.clone());
            }
            self.permissions.insert(once_approved);
        } else if !has_shipped_mode {
            self.permit(subject, format!("may {effects} without asking"));
            self.implied.insert(once_approved);
        }
    }

    fn add_row_limits(&mut self, subject: &str, row: &Row) {
        for (effect, condition) in &row.effect_when {
            self.limit(
                subject,
                format!("counts as {effect} when `{}`", condition.text),
            );
        }
        for (selector, kind) in &row.arguments {
            self.limit(subject, format!("has `{selector}` judged as a {kind}"));
        }
        for (selector, kind) in row.results.iter().flatten() {
            self.limit(subject, format!("filters `{selector}` as a {kind}"));
        }
        for (name, value) in &row.force {
            self.limit(subject, format!("forces `{name}` to {value}"));
        }
        if let Some(guard) = &row.guard {
            let predicate = format!("is guarded by `{}` {}", guard.tool, guard.arguments);
            self.limit(subject, predicate);
        }
    }

    fn add_row_permissions(&mut self, subject: &str, row: &Row) {
        for selector in &row.redact {
            self.permit(subject, format!("keeps `{selector}` out of the log"));
        }
        if let Some(undo) = &row.undo {
            let predicate = format!("may be undone by `{}` {}", undo.tool, undo.arguments);
            self.permit(subject, predicate);
        }
        if row.idempotent && !row.only_reads() {
            self.permit(subject, "may be retried");
        }
        if row.results.as_ref().is_some_and(Vec::is_empty) {
            self.permit(subject, "returns results unfiltered");
        }
        if row.has(Kind::Owner) {
            self.permit(subject, "is visible under owndata");
        }
    }

    /// States the scopes that the row has beyond its server's.
    fn add_row_scopes(&mut self, subject: &str, server: &Server, row: &Row) {
        for scope in &row.scopes {
            let is_the_servers = server.scopes.iter().any(|of_server| {
                of_server.origin == scope.origin && of_server.to_string() == scope.to_string()
            });

            if server.scopes.is_empty() {
                self.add_scope(subject, scope);
            } else if !is_the_servers {
                self.limit(subject, format!("is narrowed to {scope}"));
            }
        }
    }
}
