//! `check --ship`: eight questions, answered from what is in force, with the evidence.

use anyhow::{Result, bail};
use byleave_auth::agents;
use byleave_policy::review::{Finding, TableRow, Topic};
use byleave_policy::{Caller, Connection, Credential, Disk, Policy, Verdict};
use byleave_store::Store;
use byleave_wire::{Json, object};
use serde::Serialize;

use super::{counted, sentence};
use crate::commands::view::View;

#[derive(Serialize)]
pub struct Answer {
    question: &'static str,
    answer: Standing,
    /// What makes the answer no.
    against: Vec<String>,
    evidence: Vec<String>,
    /// What only a person can answer.
    for_a_person: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Pass,
    Fail,
    NeedsAPerson,
}

struct Setup<'a> {
    view: &'a View,
    store: &'a Store,
    policy: Policy,
    rows: Vec<TableRow>,
    findings: &'a [Finding],
}

pub fn answers(view: &View, findings: &[Finding]) -> Result<Vec<Answer>> {
    let (Some(store), Some(_)) = (&view.store, &view.applied) else {
        bail!("`--ship` examines what is in force, and nothing is: run `byleave apply` first");
    };
    let policy = view.in_force()?;
    let rows = policy
        .table()
        .into_iter()
        .filter(|row| !row.hidden)
        .collect();
    let setup = Setup {
        view,
        store,
        policy,
        rows,
        findings,
    };
    Ok(vec![
        setup.scopes()?,
        setup.changes(),
        setup.arguments(),
        setup.deny_wins(),
        setup.log()?,
        setup.duties(),
        setup.annotations(),
        setup.failure(),
    ])
}

pub fn print(answer: &Answer) -> Result<()> {
    let standing = match answer.answer {
        Standing::Pass => "pass",
        Standing::Fail => "FAIL",
        Standing::NeedsAPerson => "needs a person",
    };
    say!("{} [{standing}]", answer.question);
    let lines = answer.against.iter().map(|line| ('!', line.as_str()));
    let lines = lines.chain(answer.evidence.iter().map(|line| ('-', line.as_str())));
    for (mark, line) in lines.chain(answer.for_a_person.map(|line| ('?', line))) {
        say!("  {mark} {line}");
    }
    say!();
    Ok(())
}

impl Answer {
    fn new(
        question: &'static str,
        against: Vec<String>,
        evidence: Vec<String>,
        for_a_person: Option<&'static str>,
    ) -> Self {
        let answer = match (against.is_empty(), for_a_person) {
            (false, _) => Standing::Fail,
            (true, Some(_)) => Standing::NeedsAPerson,
            (true, None) => Standing::Pass,
        };
        Self {
            question,
            answer,
            against,
            evidence,
            for_a_person,
        }
    }

    pub fn is_no(&self) -> bool {
        self.answer == Standing::Fail
    }
}

impl Setup<'_> {
    fn scopes(&self) -> Result<Answer> {
        let mut evidence = self.found(&[Topic::EmptyCell, Topic::Sandbox]);
        for server in self.policy.map().servers.values() {
            let credential = server
                .credential
                .map_or("not stated".into(), |credential| credential.to_string());
            evidence.push(format!(
                "{}: scope {}; credential {credential}",
                server.name,
                server.scope_in_words()
            ));
        }
        for (name, agent) in agents::list(self.store)? {
            let granted: Vec<String> = agent
                .granted
                .capabilities
                .keys()
                .map(ToString::to_string)
                .collect();
            evidence.push(format!(
                "the agent {name} has its own credential, with {}",
                granted.join(", ")
            ));
        }
        let question = "Is each scope the narrowest, and each credential the agent's own?";
        let open = "Does the work need all of each scope, and was each server's credential made for the agent alone?";
        Ok(Answer::new(
            question,
            self.found(&[Topic::WideScope, Topic::BorrowedCredential]),
            evidence,
            Some(open),
        ))
    }

    fn changes(&self) -> Answer {
        let changing = || self.rows.iter().filter(|row| row.changes_data);
        let line = |row: &TableRow| match row.unasked.as_slice() {
            [] => format!("{} asks {}", name(row), row.approver),
            ways => format!("{} can run unasked, by {}", name(row), ways.join(" and ")),
        };
        let mut evidence: Vec<String> = changing().map(line).collect();
        evidence.push(format!(
            "{} can change data",
            counted(evidence.len(), "tool")
        ));
        let open = changing()
            .any(|row| !row.unasked.is_empty())
            .then_some("Is each standing yes meant?");
        Answer::new(
            "Does each change ask a named person?",
            self.found(&[Topic::Confirmation, Topic::UnknownApprover]),
            evidence,
            open,
        )
    }

    fn arguments(&self) -> Answer {
        let against = self
            .policy
            .confirmation_warnings()
            .into_iter()
            .map(|it| it.replace("WARNING: ", ""))
            .collect();
        let expiry = byleave_policy::Period(self.policy.map().approval.expires);
        let evidence = vec![
            "a request stores the exact arguments, and the inbox and `byleave approve` show them in full".into(),
            format!("an approval is bound to those arguments, runs once, and ends after {expiry}"),
        ];
        Answer::new(
            "Does the approver see exact arguments?",
            against,
            evidence,
            None,
        )
    }

    fn deny_wins(&self) -> Answer {
        let applied = self
            .view
            .applied
            .iter()
            .flat_map(|applied| &applied.sources);
        let mut evidence: Vec<String> = applied
            .map(|it| format!("{} level: {}", it.level, it.path.display()))
            .collect();
        let denies = counted(self.policy.map().count_rules(Verdict::Deny), "deny rule");
        evidence.push(format!(
            "{denies}, pooled from all levels and tried before any ask, allow or hook's allow"
        ));
        evidence.extend(self.found(&[Topic::ShadowedRule, Topic::Ignored, Topic::NotApplied]));
        Answer::new(
            "Does deny win at every level?",
            self.found(&[Topic::DeadRule]),
            evidence,
            None,
        )
    }

    fn log(&self) -> Result<Answer> {
        let (report, settings) = (
            self.store.verify(&Default::default())?,
            &self.policy.map().settings.log,
        );
        let (mut against, mut evidence) = (Vec::new(), Vec::new());
        match &report.problem {
            Some(problem) => against.push(format!(
                "the log does not verify at record {}: {}",
                problem.record, problem.cause
            )),
            None => evidence.push(format!(
                "the hash chain verifies over {} records",
                report.records
            )),
        }
        let probe = object! { "file_path" => self.view.dirs.byleave_home.join("log.key").to_string_lossy() };
        match self.probe(byleave_policy::BUILTIN, "Read", probe) {
            Verdict::Deny => {
                evidence.push("a governed read of byleave's folder was tried, and is denied".into())
            }
            verdict => against.push(format!(
                "a governed read of byleave's folder gets `{verdict}`"
            )),
        }
        let servers = self.policy.map().servers.values();
        let loose = servers.filter(|server| {
            !server.sandbox && matches!(server.connection, Connection::Command { .. })
        });
        against.extend(loose.map(|server| {
            format!(
                "{} runs outside the sandbox, so its process can write the log",
                server.name
            )
        }));
        let is_kept_elsewhere =
            settings.checkpoint_file.is_some() || settings.checkpoint_webhook.is_some();
        let kept = if is_kept_elsewhere {
            "are also sent elsewhere"
        } else {
            "stay here, so a log that is replaced whole would not show"
        };
        evidence.push(format!("signed checkpoints {kept}"));
        let open = "Has the agent a shell that byleave does not govern? Then run `byleave serve` as another user.";
        Ok(Answer::new(
            "Is the log beyond the agent's reach?",
            against,
            evidence,
            Some(open),
        ))
    }

    fn duties(&self) -> Answer {
        let servers = || self.policy.map().servers.values();
        let tools: Vec<_> = servers()
            .flat_map(|server| self.policy.all_tools(&server.name))
            .collect();
        let per_second =
            |rate: &byleave_policy::Rate| f64::from(rate.calls) / rate.per.as_secs_f64();
        let fastest = tools
            .iter()
            .max_by(|one, other| per_second(&one.rate).total_cmp(&per_second(&other.rate)));
        let mut evidence = vec![format!(
            "calls to {} are validated against a pinned schema",
            counted(tools.len(), "tool")
        )];
        evidence.extend(fastest.map(|tool| {
            format!(
                "each has a rate; the highest is {} on {}.{}",
                tool.rate, tool.server, tool.name
            )
        }));
        evidence
            .push("a client's token never goes upstream: a server gets only what the map or a login gives it".into());
        let is_unstated = servers().any(|server| server.credential != Some(Credential::Dedicated));
        let open = is_unstated
            .then_some(r#"Is any server's token a person's own? Say so with credential = "dedicated" or "borrowed"."#);
        let question =
            "Are inputs validated, calls limited, and tokens neither borrowed nor passed on?";
        Answer::new(
            question,
            self.found(&[Topic::UnusableSchema, Topic::BorrowedCredential]),
            evidence,
            open,
        )
    }

    fn annotations(&self) -> Answer {
        let mut evidence =
            vec!["no verdict reads an annotation; only a drafted row can come from one".to_owned()];
        let tools = self
            .policy
            .map()
            .servers
            .keys()
            .flat_map(|server| self.policy.all_tools(server));
        let is_disputed = |tool: &std::sync::Arc<byleave_policy::Tool>| {
            let hint = tool
                .definition
                .get("annotations")
                .and_then(|it| it.get("readOnlyHint")?.as_bool());
            hint == Some(false) && tool.effect == byleave_policy::Effect::Read
        };
        let disputed = tools.filter(is_disputed).map(|it| {
            format!(
                "{}.{} is mapped as a read, though its server says it is not",
                it.server, it.name
            )
        });
        evidence.extend(disputed);
        let open = (evidence.len() > 1).then_some("Do those tools really only read?");
        Answer::new(
            "Does any row rest on annotations?",
            self.found(&[Topic::Drafted]),
            evidence,
            open,
        )
    }

    fn failure(&self) -> Answer {
        let hooks = counted(self.policy.map().hooks.len(), "hook");
        let mut evidence = vec![
            format!("a check that fails or times out refuses the call, for each of {hooks} too"),
            "a call that cannot be recorded is not sent, and a change that loses its answer is `outcome_unknown`"
                .into(),
        ];
        let changing = self.rows.iter().filter(|row| row.changes_data);
        evidence.extend(
            changing.map(|row| format!("{}: {}", name(row), row.failure.replace('\n', ", "))),
        );
        Answer::new(
            "What happens on failure?",
            self.found(&[Topic::BrokenServer, Topic::ChangedDefinition]),
            evidence,
            None,
        )
    }

    fn probe(&self, server: &str, tool: &str, arguments: Json) -> Verdict {
        self.policy
            .trial(
                &Caller::default(),
                server,
                tool,
                arguments,
                &Disk::default(),
            )
            .verdict()
    }

    fn found(&self, topics: &[Topic]) -> Vec<String> {
        self.findings
            .iter()
            .filter(|finding| topics.contains(&finding.topic))
            .map(sentence)
            .collect()
    }
}

fn name(row: &TableRow) -> String {
    format!("{}.{}", row.server, row.tool)
}
