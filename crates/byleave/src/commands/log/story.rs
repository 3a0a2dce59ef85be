//! `byleave log show`: why one call came out as it did.

use anyhow::Result;
use byleave_store::{CallId, Filter, LoggedCall, LoggedChange, Store, StoreError};
use byleave_wire::reveal_line;
use serde::Serialize;

use super::list::{call_line, change_line, target};
use super::selection::local;
use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// The call's number, from `byleave log`
    id: i64,
}

#[derive(Serialize)]
struct Story {
    #[serde(flatten)]
    call: LoggedCall,
    /// The applying of the map that judged it, and the answers to its request.
    changes: Vec<LoggedChange>,
    /// The other calls that belong to its request.
    related: Vec<LoggedCall>,
}

pub fn run(args: Args, json: bool, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let Some(call) = store.call(CallId(args.id))? else {
        note!(
            "The log has no call {}. `byleave log` prints each call's number first.",
            args.id
        );
        return Ok(Finding::Negative);
    };
    let story = Story {
        changes: changes(&store, &call)?,
        related: related(&store, &call)?,
        call,
    };
    if json {
        print_json(&story)
    } else {
        tell(&story)
    }?;
    Ok(Finding::Fine)
}

fn changes(store: &Store, call: &LoggedCall) -> Result<Vec<LoggedChange>, StoreError> {
    // A map made of several files has a version for each, and a version may have been applied more than once.
    let mut applied: Vec<(&str, Option<LoggedChange>)> =
        call.map.split('+').map(|version| (version, None)).collect();
    let mut answers = Vec::new();
    store.each_change(None, &Filter::default(), |change| {
        let names = |key, value: &str| {
            change
                .details
                .get_str(key)
                .is_some_and(|named| named == value)
        };
        if call
            .request
            .as_ref()
            .is_some_and(|request| names("request", request))
        {
            answers.push(change);
        } else if change.id < call.id.0
            && let Some((_, latest)) = applied
                .iter_mut()
                .find(|(version, _)| names("version", version))
        {
            *latest = Some(change);
        }
        Ok::<_, StoreError>(())
    })?;
    Ok(applied
        .into_iter()
        .filter_map(|(_, change)| change)
        .chain(answers)
        .collect())
}

fn related(store: &Store, call: &LoggedCall) -> Result<Vec<LoggedCall>, StoreError> {
    let Some(request) = &call.request else {
        return Ok(Vec::new());
    };
    // The index knows verdicts, but not requests.
    let filter = Filter {
        request: Some(request.clone()),
        verdict: Some("ask".to_owned()),
        ..Filter::default()
    };
    Ok(store
        .calls(&filter)?
        .into_iter()
        .filter(|other| other.id != call.id)
        .collect())
}

fn tell(
    Story {
        call,
        changes,
        related,
    }: &Story,
) -> Result<()> {
    let caller = call
        .agent
        .as_ref()
        .map_or("their own connection".to_owned(), |agent| {
            format!("agent {agent}")
        });
    let approval = call
        .approver
        .as_ref()
        .map(|approver| match call.approved_at {
            Some(time) => format!("by {approver} at {}", local(time)),
            None => format!("by {approver}"),
        });
    let outcome = match call.finished_at {
        Some(end) => format!("{} after {:#}", call.outcome, end.duration_since(call.time)),
        None => call.outcome.clone(),
    };
    let facts = [
        ("Time", Some(local(call.time))),
        ("Caller", Some(format!("{}, through {caller}", call.person))),
        ("Effects", Some(call.effects.join(", "))),
        ("Map", Some(call.map.clone())),
        ("Verdict", Some(call.verdict.clone())),
    ];
    let reasons = call
        .because
        .iter()
        .map(|reason| ("Because", Some(reason.clone())));
    let sequel = [
        ("Request", call.request.clone()),
        ("Approved", approval),
        ("Outcome", Some(outcome)),
        ("Result", call.result.as_ref().map(ToString::to_string)),
    ];

    say!("Call {}: {}\n", call.id.0, reveal_line(&target(call)));
    for (label, value) in facts.into_iter().chain(reasons).chain(sequel) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            say!("{label:<10}{}", reveal_line(&value));
        }
    }
    say!("\nArguments\n{}", call.arguments.pretty());
    let changes = changes
        .iter()
        .map(|change| (change.id, change_line(change)));
    let mut around: Vec<_> = changes
        .chain(related.iter().map(|call| (call.id.0, call_line(call))))
        .collect();
    around.sort();
    if !around.is_empty() {
        say!("\nRelated records");
    }
    for (_, line) in around {
        say!("{line}");
    }
    Ok(())
}
