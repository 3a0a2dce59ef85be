//! `byleave changes`: what agents have changed in this project, by call.

use anyhow::Result;
use byleave_journal::{Call, CallChanges, Status};
use byleave_wire::reveal_line;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Reader;
use super::listing::{Listing, PAST, spelled};
use crate::commands::log::{local_time, parse_time};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Only the calls of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// From this moment: an age (2h, 30d), a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Show the lines that changed
    #[arg(long)]
    diff: bool,
    /// List every file, also of a folder in which many have changed
    #[arg(long)]
    all: bool,
    /// Print JSON, one line for each call
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let reader = Reader::open(&args.sign_in, context)?;
    let mut calls = reader.calls(args.session.as_deref(), args.since);
    calls.retain(|call| reader.is_in_project(call));

    let listing = Listing {
        project: &reader.project,
        lists_all: args.all,
        has_diffs: args.diff,
        verbs: PAST,
    };

    let (mut values, mut texts) = (Vec::new(), Vec::new());
    reader.history.changes(&calls, |call, changes| {
        if changes.files.is_empty() {
            return;
        }

        if args.json {
            values.push(as_json(call, &changes, listing));
        } else {
            texts.push((call.info.session.clone(), as_text(call, &changes, listing)));
        }
    })?;

    for value in values.iter().rev() {
        print_json(value)?;
    }
    if !args.json {
        print_by_session(texts.iter().rev(), listing)?;
    }

    // This is slow, so it comes once the person has what they asked for.
    if let Err(error) = reader.journal.recount() {
        note!("The journal's size cannot be counted: {error}");
    }
    Ok(Finding::Fine)
}

fn print_by_session<'a>(
    texts: impl Iterator<Item = &'a (String, String)>,
    listing: Listing,
) -> Result<()> {
    let mut last_session = None;

    for (session, text) in texts {
        if last_session != Some(session) && !session.is_empty() {
            say!("Session {}\n", reveal_line(session));
        }
        last_session = Some(session);
        say!("{text}\n");
    }

    if last_session.is_some() {
        say!("`byleave undo CALL` takes a call back, and `byleave undo --session ID` a session.");
    } else {
        say!(
            "The journal has no such changes in {}.",
            listing.name(listing.project)
        );
    }
    Ok(())
}

fn as_text(call: &Call, changes: &CallChanges, listing: Listing) -> String {
    let remark = match changes.status {
        _ if changes.is_undone => "(undone)",
        Status::Ended => "",
        Status::Running => "(still running)",
        Status::Killed => "(cut off)",
        Status::Damaged => "(its record is damaged, so this may not be all)",
    };

    let info = &call.info;
    let time = local_time(call.began());
    let parts = [
        &info.call,
        &time,
        &info.agent,
        &info.tool,
        &info.summary,
        remark,
    ];
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();

    let mut lines = vec![reveal_line(&parts.join("  ")).into_owned()];
    lines.extend(listing.lines(&changes.files));
    lines.join("\n")
}

fn as_json(call: &Call, changes: &CallChanges, listing: Listing) -> Value {
    let status = match changes.status {
        Status::Ended => "ended",
        Status::Running => "running",
        Status::Killed => "cut_off",
        Status::Damaged => "damaged",
    };

    let info = &call.info;
    let text_if_any = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let files: Vec<Value> = changes
        .files
        .iter()
        .map(|file| listing.json(file))
        .collect();

    json!({
        "call": info.call.parse::<i64>().ok(),
        "time": call.began(),
        "session": text_if_any(&info.session),
        "project": info.project.as_ref().map(|project| spelled(project.as_os_str())),
        "agent": text_if_any(&info.agent),
        "tool": info.tool,
        "summary": text_if_any(&info.summary),
        "status": status,
        "undone": changes.is_undone,
        "files": files,
    })
}
