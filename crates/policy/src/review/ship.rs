//! The eight questions to settle before an agent goes live, each answered with its evidence.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_wire::object;
use serde::Serialize;

use super::{Finding, TableRow, Topic, counted};
use crate::{BUILTIN, Caller, Credential, Effect, Facts, Period, Policy, Source, Tool, Verdict};

/// An installation of byleave, as far as the questions concern it.
pub struct Deployment<'a> {
    /// The policy in force.
    pub policy: &'a Policy,
    /// The files that were applied.
    pub sources: &'a [Source],
    /// What `byleave check` found.
    pub findings: &'a [Finding],
    /// The capabilities of each paired agent.
    pub agents: BTreeMap<String, Vec<String>>,
    pub log: LogState,
    /// The owner's own connection, which no grant limits.
    pub owner: Caller,
    pub facts: &'a dyn Facts,
}

/// What verifying the log's hash chain showed.
pub enum LogState {
    Intact { records: i64 },
    Broken { record: i64, cause: String },
}

/// One question, and what is known about its answer.
#[derive(Serialize)]
pub struct ShipAnswer {
    pub question: &'static str,
    #[serde(rename = "answer")]
    pub status: ShipStatus,
    /// What makes the answer no.
    pub against: Vec<String>,
    pub evidence: Vec<String>,
    /// The part of the question that only a person can answer.
    pub for_a_person: Option<&'static str>,
}

/// How a question comes out.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShipStatus {
    Pass,
    Fail,
    /// Nothing speaks against it, but byleave cannot see all that matters.
    NeedsAPerson,
}

impl ShipAnswer {
    /// It fails if anything speaks against it.
    fn new(question: &'static str, against: Vec<String>, evidence: Vec<String>) -> Self {
        let status = if against.is_empty() {
            ShipStatus::Pass
        } else {
            ShipStatus::Fail
        };

        Self {
            question,
            status,
            against,
            evidence,
            for_a_person: None,
        }
    }

    fn leave_to_a_person(&mut self, open_question: &'static str) {
        self.for_a_person = Some(open_question);

        if self.status == ShipStatus::Pass {
            self.status = ShipStatus::NeedsAPerson;
        }
    }
}

impl Deployment<'_> {
    /// The eight answers, always in the same order.
    pub fn answers(&self) -> Vec<ShipAnswer> {
        let mut changing_rows = self.policy.table();
        changing_rows.retain(|row| row.changes_data && !row.hidden);

        vec![
            self.scopes_are_narrow(),
            self.changes_ask(&changing_rows),
            self.approver_sees_arguments(),
            self.deny_wins(),
            self.log_is_out_of_reach(),
            self.inputs_and_tokens_are_checked(),
            self.no_row_rests_on_annotations(),
            self.failure_is_handled(&changing_rows),
        ]
    }

    fn scopes_are_narrow(&self) -> ShipAnswer {
        let mut evidence = self.findings_on(&[Topic::EmptyCell, Topic::Sandbox]);
        for server in self.policy.map().servers.values() {
            evidence.push(format!(
                "{}: scope {}; credential {}",
                server.name,
                server.scope_in_words(),
                server.credential_in_words()
            ));
        }
        for (name, capabilities) in &self.agents {
            let capabilities = capabilities.join(", ");
            evidence.push(format!(
                "the agent {name} has its own credential, with {capabilities}"
            ));
        }

        let question = "Is each scope the narrowest, and each credential the agent's own?";
        let against = self.findings_on(&[Topic::WideScope, Topic::BorrowedCredential]);
        let mut answer = ShipAnswer::new(question, against, evidence);
        answer.leave_to_a_person(
            "Does the work need all of each scope, and was each server's credential made for the \
             agent alone?",
        );
        answer
    }

    fn changes_ask(&self, changing_rows: &[TableRow]) -> ShipAnswer {
        let mut evidence = Vec::new();
        for row in changing_rows {
            let name = qualified_name(row);
            if row.unasked.is_empty() {
                evidence.push(format!("{name} asks {}", row.approver));
            } else {
                let ways = row.unasked.join(" and ");
                evidence.push(format!("{name} can run unasked, by {ways}"));
            }
        }
        let tools = counted(changing_rows.len(), "tool");
        evidence.push(format!("{tools} can change data"));

        let against = self.findings_on(&[Topic::Confirmation, Topic::UnknownApprover]);
        let mut answer = ShipAnswer::new("Does each change ask a named person?", against, evidence);
        if changing_rows.iter().any(|row| !row.unasked.is_empty()) {
            answer.leave_to_a_person("Is each standing yes meant?");
        }
        answer
    }

    fn approver_sees_arguments(&self) -> ShipAnswer {
        let expiry = Period(self.policy.map().approval.expires);
        let evidence = vec![
            "a request stores the exact arguments, and the inbox and `byleave approve` show them \
             in full"
                .to_owned(),
            format!("an approval is bound to those arguments, runs once, and ends after {expiry}"),
        ];

        let against = self.policy.lenient_confirmations();
        ShipAnswer::new("Does the approver see exact arguments?", against, evidence)
    }

    fn deny_wins(&self) -> ShipAnswer {
        let mut evidence = Vec::new();
        for source in self.sources {
            evidence.push(format!("{} level: {}", source.level, source.path.display()));
        }

        let denies = counted(self.policy.map().count_rules(Verdict::Deny), "deny rule");
        evidence.push(format!(
            "{denies}, pooled from all levels and tried before any ask, allow or hook's allow"
        ));
        evidence.extend(self.findings_on(&[
            Topic::ShadowedRule,
            Topic::Ignored,
            Topic::NotApplied,
        ]));

        let against = self.findings_on(&[Topic::DeadRule]);
        ShipAnswer::new("Does deny win at every level?", against, evidence)
    }

    fn log_is_out_of_reach(&self) -> ShipAnswer {
        let map = self.policy.map();
        let mut against = Vec::new();
        let mut evidence = Vec::new();

        match &self.log {
            LogState::Intact { records } => {
                evidence.push(format!("the hash chain verifies over {records} records"));
            }
            LogState::Broken { record, cause } => {
                against.push(format!(
                    "the log does not verify at record {record}: {cause}"
                ));
            }
        }

        match self.verdict_on_reading_log_key() {
            Verdict::Deny => {
                let tried = "a governed read of byleave's folder was tried, and is denied";
                evidence.push(tried.into());
            }
            verdict => against.push(format!(
                "a governed read of byleave's folder gets `{verdict}`"
            )),
        }

        for server in map.servers.values() {
            if server.is_launched_unconfined() {
                against.push(format!(
                    "{} runs outside the sandbox, so its process can write the log",
                    server.name
                ));
            }
        }

        let settings = &map.settings.log;
        let kept = if settings.checkpoint_file.is_some() || settings.checkpoint_webhook.is_some() {
            "are also sent elsewhere"
        } else {
            "stay here, so a log that is replaced whole would not show"
        };
        evidence.push(format!("signed checkpoints {kept}"));

        let mut answer = ShipAnswer::new("Is the log beyond the agent's reach?", against, evidence);
        answer.leave_to_a_person(
            "Has the agent a shell that byleave does not govern? Then run `byleave serve` as \
             another user.",
        );
        answer
    }

    fn verdict_on_reading_log_key(&self) -> Verdict {
        let key = self.policy.map().dirs.byleave_home.join("log.key");
        let arguments = object! { "file_path" => key.to_string_lossy() };

        let trial = self
            .policy
            .trial(&self.owner, BUILTIN, "Read", arguments, self.facts);
        trial.verdict()
    }

    fn inputs_and_tokens_are_checked(&self) -> ShipAnswer {
        let tools = self.tools();
        let proxied = tools.iter().filter(|tool| tool.server_config.is_proxied());
        let pinned = counted(proxied.count(), "tool");
        let mut evidence = vec![format!(
            "calls to {pinned} are validated against a pinned schema"
        )];

        let by_rate = |one: &&Arc<Tool>, other: &&Arc<Tool>| {
            one.rate.per_second().total_cmp(&other.rate.per_second())
        };
        if let Some(fastest) = tools.iter().max_by(by_rate) {
            evidence.push(format!(
                "each has a rate; the highest is {} on {}.{}",
                fastest.rate, fastest.server, fastest.name
            ));
        }
        evidence.push(
            "a client's token never goes upstream: a server gets only what the map or a login \
             gives it"
                .into(),
        );

        let question =
            "Are inputs validated, calls limited, and tokens neither borrowed nor passed on?";
        let against = self.findings_on(&[Topic::UnusableSchema, Topic::BorrowedCredential]);
        let mut answer = ShipAnswer::new(question, against, evidence);

        let mut servers = self.policy.map().servers.values();
        if servers.any(|server| server.credential != Some(Credential::Dedicated)) {
            answer.leave_to_a_person(
                "Is any server's token a person's own? Say so with credential = \"dedicated\" or \
                 \"borrowed\".",
            );
        }
        answer
    }

    fn no_row_rests_on_annotations(&self) -> ShipAnswer {
        let mut disputed = self.tools();
        disputed.retain(|tool| tool.effect == Effect::Read && read_only_hint(tool) == Some(false));

        let mut evidence =
            vec!["no verdict reads an annotation; only a drafted row can come from one".to_owned()];
        for tool in &disputed {
            evidence.push(format!(
                "{}.{} is mapped as a read, though its server says it is not",
                tool.server, tool.name
            ));
        }

        let against = self.findings_on(&[Topic::Drafted]);
        let mut answer = ShipAnswer::new("Does any row rest on annotations?", against, evidence);
        if !disputed.is_empty() {
            answer.leave_to_a_person("Do those tools really only read?");
        }
        answer
    }

    fn failure_is_handled(&self, changing_rows: &[TableRow]) -> ShipAnswer {
        let hooks = counted(self.policy.map().hooks.len(), "hook");
        let mut evidence = vec![
            format!("a check that fails or times out refuses the call, for each of {hooks} too"),
            "a call that cannot be recorded is not sent, and a change that loses its answer is \
             `outcome_unknown`"
                .to_owned(),
        ];
        for row in changing_rows {
            let on_failure = row.failure.replace('\n', ", ");
            evidence.push(format!("{}: {on_failure}", qualified_name(row)));
        }

        let against = self.findings_on(&[Topic::BrokenServer, Topic::ChangedDefinition]);
        ShipAnswer::new("What happens on failure?", against, evidence)
    }

    /// The tools of every server but [`BUILTIN`].
    fn tools(&self) -> Vec<Arc<Tool>> {
        let servers = self.policy.map().servers.keys();
        servers
            .flat_map(|name| self.policy.all_tools(name))
            .collect()
    }

    fn findings_on(&self, topics: &[Topic]) -> Vec<String> {
        let findings = self.findings.iter();
        let on_topic = findings.filter(|finding| topics.contains(&finding.topic));
        on_topic.map(ToString::to_string).collect()
    }
}

fn qualified_name(row: &TableRow) -> String {
    format!("{}.{}", row.server, row.tool)
}

fn read_only_hint(tool: &Tool) -> Option<bool> {
    let annotations = tool.definition.get("annotations")?;
    annotations.get("readOnlyHint")?.as_bool()
}
