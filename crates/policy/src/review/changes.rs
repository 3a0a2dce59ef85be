//! What one map permits that another did not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use byleave_wire::Digest;

use crate::map::{Kind, Rank, Row, Scope};
use crate::text::joined;
use crate::{Confirmation, HookAction, Map, Period, Policy, Rate, Server, Verdict};

impl Policy {
    /// One sentence for each thing that this permits and `before` did not, and for each limit that it drops.
    /// A `confirmation` other than `person` is named first, new or not.
    pub fn newly_allowed(&self, before: Option<&Self>) -> Vec<String> {
        let (now, then) = (Terms::of(self), before.map(Terms::of).unwrap_or_default());
        let mut sentences = self.confirmation_warnings();
        let was_reached = |(subject, path): &&(String, PathBuf)| {
            then.paths
                .iter()
                .any(|it| it.0 == *subject && path.starts_with(&it.1))
        };
        let paths = now.paths.iter().filter(|entry| !was_reached(entry));
        sentences
            .extend(paths.map(|(subject, path)| format!("{subject} may reach {}", path.display())));
        let added = now
            .permits
            .difference(&then.permits)
            .filter(|permit| !then.implied.contains(permit));
        // A first map would otherwise list the built-in rows that merely ask, as they do under any map.
        let added = added.filter(|(subject, text)| {
            before.is_some() || !(subject.starts_with("builtin.") && text.ends_with("approves"))
        });
        sentences.extend(added.map(|(subject, text)| format!("{subject} {text}")));
        let faster = now.rates.iter().filter(|&(tool, &rate)| {
            then.rates
                .get(tool)
                .is_some_and(|&old| rate.within(old) != rate)
        });
        sentences.extend(faster.map(|(subject, rate)| format!("{subject} may be called {rate}")));
        let dropped = then
            .limits
            .difference(&now.limits)
            .filter(|(subject, _)| now.subjects.contains(subject));
        sentences.extend(dropped.map(|(subject, text)| format!("{subject} no longer {text}")));
        sentences
    }
}

pub(super) fn confirmation_warning(server: &Server) -> Option<String> {
    let meaning = match server.confirmation {
        Confirmation::Person => return None,
        Confirmation::Handshake => {
            "the agent itself confirms writes and deletes, and no person is asked"
        }
        Confirmation::Disabled => {
            "calls run with nobody asked, even those that send, pay, delete or publish"
        }
    };
    Some(format!(
        "WARNING: {} has confirmation = \"{}\": {meaning}",
        server.name, server.confirmation
    ))
}

/// A map as statements about subjects, free of line numbers, so that two can be compared.
#[derive(Default)]
struct Terms {
    subjects: BTreeSet<String>,
    paths: BTreeSet<(String, PathBuf)>,
    permits: BTreeSet<(String, String)>,
    /// Permits that go without saying, so that they are not new when the next map states them.
    implied: BTreeSet<(String, String)>,
    limits: BTreeSet<(String, String)>,
    rates: BTreeMap<String, Rate>,
}

const THE_MAP: &str = "the map";

impl Terms {
    fn of(policy: &Policy) -> Self {
        let (mut terms, map) = (Self::default(), policy.map());
        terms.add_map(map);
        for server in map.all_servers() {
            terms.add_server(server);
            let is_hidden = |name| {
                policy
                    .applied
                    .tool(&server.name, name)
                    .is_none_or(|tool| tool.hidden_by.is_some())
            };
            server
                .rows
                .iter()
                .filter(|(name, _)| !is_hidden(name))
                .for_each(|(name, row)| terms.add_row(server, name, row));
        }
        terms
    }

    fn permit(&mut self, subject: &str, text: impl Into<String>) {
        self.permits.insert((subject.into(), text.into()));
    }

    fn limit(&mut self, subject: &str, text: impl Into<String>) {
        self.limits.insert((subject.into(), text.into()));
    }

    fn add_map(&mut self, map: &Map) {
        self.subjects.insert(THE_MAP.into());
        for rule in map.rules.iter() {
            match rule.verdict {
                Verdict::Allow => self.permit(THE_MAP, format!("allows {rule}")),
                verdict => self.limit(THE_MAP, format!("has the {verdict} rule {rule}")),
            }
        }
        for hook in &map.hooks {
            let action = match &hook.action {
                HookAction::Command(words) => words.join(" "),
                HookAction::Url { url, .. } => url.split('?').next().unwrap_or_default().into(),
            };
            let text = format!("consults the hook `{action}` on {}", hook.subject());
            self.permit(THE_MAP, format!("{text}, which may allow or rewrite calls"));
            self.limit(THE_MAP, text);
        }
        self.limit(
            THE_MAP,
            format!("ends approvals after {}", Period(map.approval.expires)),
        );
        let log = &map.settings.log;
        log.retention
            .iter()
            .for_each(|age| self.permit(THE_MAP, format!("deletes log records older than {age}")));
        if log.checkpoint_file.is_some() || log.checkpoint_webhook.is_some() {
            self.limit(THE_MAP, "keeps the log's checkpoints elsewhere");
        }
        if map.settings.oauth != Default::default() {
            let version = Digest::of(format!("{:?}", map.settings.oauth));
            self.permit(
                THE_MAP,
                format!("has new `[oauth]` settings ({version:.8}), which decide who can sign in"),
            );
        }
        for floor in &map.role_tables {
            for (name, role) in &floor.roles {
                let subject = format!("the role {name}");
                self.limit(THE_MAP, "limits people to their roles");
                role.tools
                    .iter()
                    .for_each(|tool| self.permit(&subject, format!("has the tool `{tool}`")));
                role.groups.iter().for_each(|group| {
                    self.permit(&subject, format!("goes to the group `{group}`"))
                });
                role.hide
                    .iter()
                    .for_each(|property| self.limit(&subject, format!("hides `{property}`")));
                for collection in role.collections.as_deref().unwrap_or(&["*".into()]) {
                    self.permit(&subject, format!("has the collection `{collection}`"));
                }
                self.subjects.insert(subject);
            }
            for (name, person) in &floor.people {
                person
                    .roles
                    .iter()
                    .for_each(|role| self.permit(name, format!("has the role {role}")));
                person
                    .id
                    .iter()
                    .for_each(|id| self.permit(name, format!("owns the data of the id {id}")));
            }
        }
    }

    fn add_server(&mut self, server: &Server) {
        let name = &server.name;
        self.subjects.insert(name.clone());
        for (depth, scope) in server.scopes.iter().enumerate() {
            if depth > 0 {
                self.limit(name, format!("is narrowed to {scope}"));
            } else if server.rank != Rank::MAX {
                self.add_scope(name, scope);
            }
        }
        let requests = [
            ("sampling", server.may_request.sampling),
            ("roots", server.may_request.roots),
        ];
        requests.iter().filter(|it| it.1).for_each(|(request, _)| {
            self.permit(name, format!("may request {request} of the client"))
        });
        server
            .reach
            .iter()
            .for_each(|host| self.permit(name, format!("may itself connect to {host}")));
        server.hidden.iter().for_each(|collection| {
            self.limit(name, format!("hides the collection `{collection}`"))
        });
        for (what, lists) in [
            ("resources", &server.resources),
            ("prompts", &server.prompts),
        ] {
            lists
                .iter()
                .take(1)
                .flatten()
                .for_each(|pattern| self.permit(name, format!("exposes the {what} `{pattern}`")));
            lists.iter().skip(1).for_each(|list| {
                self.limit(name, format!("narrows its {what} to {}", list.join(", ")))
            });
        }
        if server.connection == crate::Connection::Embedded {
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
        server
            .dialect
            .iter()
            .for_each(|dialect| self.limit(name, format!("reads SQL as {dialect:?}")));
    }

    fn add_scope(&mut self, subject: &str, scope: &Scope) {
        self.paths.extend(
            scope
                .paths
                .iter()
                .flatten()
                .map(|path| (subject.into(), path.clone())),
        );
        for (key, entries) in scope.entries() {
            self.limit(subject, format!("is bounded by `{key}`"));
            for entry in entries.iter().filter(|_| key != "paths") {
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
        let effects = joined(&row.effects, " and ");
        let has_mode = |wanted| row.modes.iter().any(|(mode, _)| *mode == wanted);
        let who = if row.approvers.is_empty() {
            "the caller's person".into()
        } else {
            row.approvers.join(" or ")
        };
        let asking = (
            subject.clone(),
            format!("may {effects} when {who} approves"),
        );
        let is_free = row.only_reads()
            || has_mode(Verdict::Allow)
            || server.confirmation == Confirmation::Disabled;
        if server.is_run_by_client() && !has_mode(Verdict::Allow) && row.approvers.is_empty() {
            self.implied.insert(asking);
        } else if row.drafted || has_mode(Verdict::Ask) || !is_free {
            self.permits.insert(asking);
        } else if !server.is_run_by_client() || has_mode(Verdict::Allow) {
            self.permit(subject, format!("may {effects} without asking"));
            self.implied.insert(asking);
        }
        if row.drafted || has_mode(Verdict::Ask) {
            self.limit(subject, "asks whatever the rules allow");
        }
        row.effect_when.iter().for_each(|(effect, when)| {
            self.limit(subject, format!("counts as {effect} when `{}`", when.text))
        });
        row.arguments.iter().for_each(|(selector, kind)| {
            self.limit(subject, format!("has `{selector}` judged as a {kind}"))
        });
        row.results.iter().flatten().for_each(|(selector, kind)| {
            self.limit(subject, format!("filters `{selector}` as a {kind}"))
        });
        row.force
            .iter()
            .for_each(|(name, value)| self.limit(subject, format!("forces `{name}` to {value}")));
        row.redact.iter().for_each(|selector| {
            self.permit(subject, format!("keeps `{selector}` out of the log"))
        });
        row.guard.iter().for_each(|guard| {
            self.limit(
                subject,
                format!("is guarded by `{}` {}", guard.tool, guard.arguments),
            )
        });
        row.undo.iter().for_each(|undo| {
            self.permit(
                subject,
                format!("may be undone by `{}` {}", undo.tool, undo.arguments),
            )
        });
        self.limit(
            subject,
            format!(
                "needs the grant `{}:{}`",
                server.name,
                row.capability_for(row.effect)
            ),
        );
        self.rates.insert(subject.clone(), row.rate);
        if row.idempotent && !row.only_reads() {
            self.permit(subject, "may be retried");
        }
        if row.results.as_ref().is_some_and(Vec::is_empty) {
            self.permit(subject, "returns results unfiltered");
        }
        if row.has(Kind::Owner) {
            self.permit(subject, "is visible under owndata");
        }
        for scope in row.scopes.iter().filter(|scope| {
            !server
                .scopes
                .iter()
                .any(|it| it.origin == scope.origin && it.to_string() == scope.to_string())
        }) {
            if server.scopes.is_empty() {
                self.add_scope(subject, scope)
            } else {
                self.limit(subject, format!("is narrowed to {scope}"))
            }
        }
    }
}
