//! `check --ship`: gathers what the eight questions need from the store, and prints the answers.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use byleave_auth::agents;
use byleave_policy::Narrowing;
use byleave_policy::review::{Deployment, Finding, LogState, ShipAnswer, ShipStatus};
use byleave_store::Store;

use crate::commands::view::{MapView, live_facts, owner_as_caller};

/// Answers the questions about what is in force.
pub fn answers(view: &MapView, findings: &[Finding]) -> Result<Vec<ShipAnswer>> {
    let (Some(store), Some(applied)) = (&view.store, &view.applied) else {
        bail!("`--ship` examines what is in force, and nothing is: run `byleave apply` first");
    };

    let deployment = Deployment {
        policy: &view.in_force()?,
        sources: &applied.sources,
        findings,
        agents: capabilities_by_agent(store)?,
        log: verify_log(store)?,
        owner: owner_as_caller(&view.directory()?, Narrowing::default()),
        facts: &live_facts(&view.dirs)?,
    };
    Ok(deployment.answers())
}

pub fn print(answer: &ShipAnswer) -> Result<()> {
    let status = match answer.status {
        ShipStatus::Pass => "pass",
        ShipStatus::Fail => "FAIL",
        ShipStatus::NeedsAPerson => "needs a person",
    };
    say!("{} [{status}]", answer.question);

    for line in &answer.against {
        say!("  ! {line}");
    }
    for line in &answer.evidence {
        say!("  - {line}");
    }
    if let Some(open_question) = answer.for_a_person {
        say!("  ? {open_question}");
    }

    say!();
    Ok(())
}

fn capabilities_by_agent(store: &Store) -> Result<BTreeMap<String, Vec<String>>> {
    let mut by_agent = BTreeMap::new();

    for (name, agent) in agents::list(store)? {
        let capabilities = agent.granted.capabilities.keys();
        by_agent.insert(name, capabilities.map(ToString::to_string).collect());
    }
    Ok(by_agent)
}

fn verify_log(store: &Store) -> Result<LogState> {
    let report = store.verify(&Default::default())?;

    Ok(match report.problem {
        Some(problem) => LogState::Broken {
            record: problem.record,
            cause: problem.cause,
        },
        None => LogState::Intact {
            records: report.records,
        },
    })
}
