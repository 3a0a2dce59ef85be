//! `byleave log show`: why one call came out as it did.

use anyhow::Result;
use byleave_ops::CallHistory;
use byleave_store::{CallId, LoggedCall};
use byleave_wire::reveal_line;

use super::lines::{call_line, change_line, local_time, target};
use crate::context::{Context, Finding};
use crate::terminal::{Output, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The call's number, from `byleave log`
    id: i64,
}

pub fn run(args: Args, output: Output, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let Some(history) = CallHistory::read(&store, CallId(args.id))? else {
        note!(
            "The log has no call {}. `byleave log` prints each call's number first.",
            args.id
        );
        return Ok(Finding::Negative);
    };

    match output {
        Output::Json => print_json(&history)?,
        Output::Text => {
            print_call(&history.call)?;
            print_related(&history)?;
        }
    }
    Ok(Finding::Fine)
}

fn print_call(call: &LoggedCall) -> Result<()> {
    say!("Call {}: {}\n", call.id.0, reveal_line(&target(call)));

    print_field("Time", &local_time(call.time))?;
    print_field("Caller", &caller(call))?;
    print_field("Session", call.session.as_deref().unwrap_or_default())?;
    print_field("Project", call.project.as_deref().unwrap_or_default())?;
    print_field("Effects", &call.effects.join(", "))?;
    print_field("Map", &call.map)?;
    print_field("Verdict", &call.verdict)?;
    for reason in &call.because {
        print_field("Because", reason)?;
    }

    if let Some(request) = &call.request {
        print_field("Request", request)?;
    }
    if let Some(approval) = approval(call) {
        print_field("Approved", &approval)?;
    }
    print_field("Outcome", &outcome(call))?;
    if let Some(result) = &call.result {
        print_field("Result", &result.to_string())?;
    }

    say!("\nArguments\n{}", call.arguments.pretty());
    Ok(())
}

/// An empty value is left out.
fn print_field(label: &str, value: &str) -> Result<()> {
    if !value.is_empty() {
        say!("{label:<10}{}", reveal_line(value));
    }
    Ok(())
}

/// Prints the related changes and calls together, in the order of the log.
fn print_related(history: &CallHistory) -> Result<()> {
    let mut lines = Vec::new();
    for change in &history.changes {
        lines.push((change.id, change_line(change)));
    }
    for call in &history.related {
        lines.push((call.id.0, call_line(call)));
    }
    lines.sort();

    if !lines.is_empty() {
        say!("\nRelated records");
    }
    for (_, line) in lines {
        say!("{line}");
    }
    Ok(())
}

fn caller(call: &LoggedCall) -> String {
    match &call.agent {
        Some(agent) => format!("{}, through agent {agent}", call.person),
        None => format!("{}, through their own connection", call.person),
    }
}

fn approval(call: &LoggedCall) -> Option<String> {
    let approver = call.approver.as_ref()?;

    Some(match call.approved_at {
        Some(time) => format!("by {approver} at {}", local_time(time)),
        None => format!("by {approver}"),
    })
}

fn outcome(call: &LoggedCall) -> String {
    match call.finished_at {
        Some(end) => format!("{} after {:#}", call.outcome, end.duration_since(call.time)),
        None => call.outcome.to_string(),
    }
}
