//! `byleave undo`: taking calls back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use byleave_journal::{Call, CallInfo, FileChange, Obstacle, Undo};
use byleave_wire::{object, reveal_line};
use jiff::Timestamp;

use super::Reader;
use super::listing::{FUTURE, Listing};
use crate::commands::log::parse_time;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::confirm;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("calls").required(true).multiple(true))]
pub struct Args {
    /// The call's number, from `byleave changes` or `byleave log`
    #[arg(group = "calls", conflicts_with_all = ["session", "since"])]
    call: Option<i64>,
    /// Every call of this session
    #[arg(long, group = "calls", value_name = "ID")]
    session: Option<String>,
    /// Every call in this project from this moment: an age (10m, 2h), a date, or a time
    #[arg(long, group = "calls", value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Also restore the files that something else has changed since
    #[arg(long)]
    force: bool,
    /// List every file, also of a folder in which many will change
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

/// How one round of undoing has ended.
enum Round {
    Last(Finding),
    /// It has restored the mode of a folder that could not be looked into before.
    OpenedFolder,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let mut reader = Reader::open(&args.sign_in, context)?;

    loop {
        match undo_once(&args, &reader)? {
            Round::Last(finding) => return Ok(finding),
            Round::OpenedFolder => reader.history = reader.journal.history()?,
        }
    }
}

fn undo_once(args: &Args, reader: &Reader) -> Result<Round> {
    let calls = choose(args, reader);
    if calls.is_empty() {
        return Ok(Round::Last(report_no_calls(args)));
    }

    let undo = reader.history.plan_undo(&calls, args.force)?;
    let listing = Listing {
        project: &reader.project,
        lists_all: args.all,
        has_diffs: false,
        verbs: FUTURE,
    };
    show(&undo, &calls, listing)?;

    let foreseen = undo.obstacles.clone();
    let is_whole = foreseen.is_empty() && undo.damaged.is_empty();
    if undo.is_empty() {
        say!("Nothing has been changed.");
        return Ok(Round::Last(Finding::fine_if(is_whole)));
    }
    if !args.yes && !confirm("Go ahead?")? {
        say!("Nothing has been changed.");
        return Ok(Round::Last(Finding::Negative));
    }

    let restores_folder = |file: &FileChange| file.is_folder && file.modes().is_some();
    let opens_folder = foreseen
        .values()
        .any(|obstacle| *obstacle == Obstacle::Closed)
        && undo.files.iter().any(restores_folder);

    let info = log_undo(args, reader, &calls, &undo)?;
    let id = info.call.clone();
    let mut obstacles = undo.run(info).obstacles;

    obstacles.retain(|path, _| !foreseen.contains_key(path));
    show_obstacles(
        "These could not be restored after all:",
        &obstacles,
        listing,
    )?;

    let is_whole = is_whole && obstacles.is_empty();
    let headline = if is_whole { "Undone" } else { "Undone in part" };
    say!("{headline}. `byleave undo {id}` takes this undo back.");

    if opens_folder && obstacles.is_empty() {
        return Ok(Round::OpenedFolder);
    }
    Ok(Round::Last(Finding::fine_if(is_whole)))
}

fn choose<'a>(args: &Args, reader: &'a Reader) -> Vec<&'a Call> {
    let mut calls = reader.calls(args.session.as_deref(), args.since);

    // If the store has been replaced, an older call may have the same number.
    if let Some(id) = args.call {
        let newest = calls
            .into_iter()
            .rfind(|call| call.info.call == id.to_string());
        return Vec::from_iter(newest);
    }

    // An undo is taken back only by its own number, or asking twice would redo the first time.
    calls.retain(|call| !call.is_undo());

    // A session can also be named from another folder.
    if args.session.is_none() || calls.iter().any(|call| reader.is_in_project(call)) {
        calls.retain(|call| reader.is_in_project(call));
    }
    calls
}

fn report_no_calls(args: &Args) -> Finding {
    let what = match (args.call, &args.session) {
        (Some(id), _) => format!("by call {id}"),
        (_, Some(session)) => format!("in the session {}", reveal_line(session)),
        _ => "in this project since then".to_owned(),
    };

    note!("The journal has no changes of yours {what}. `byleave changes` lists what it has.");
    Finding::fine_if(args.call.is_none() && args.session.is_none())
}

fn show(undo: &Undo, calls: &[&Call], listing: Listing) -> Result<()> {
    if !undo.is_empty() {
        let project = listing.name(listing.project);
        say!("Undoing {} will, in {project}:", describe(calls));
        for line in listing.lines(&undo.files) {
            say!("{line}");
        }
    } else if undo.obstacles.is_empty() {
        say!("Nothing of {} is left to undo.", describe(calls));
    }

    show_obstacles("These are left as they are:", &undo.obstacles, listing)?;
    if undo.obstacles.values().any(Obstacle::yields_to_force) {
        say!("--force restores them too, and the journal keeps what that replaces.");
    }
    for call in &undo.damaged {
        say!("The record of call {call} is damaged, so some of its changes may remain.");
    }
    Ok(())
}

fn show_obstacles(
    heading: &str,
    obstacles: &BTreeMap<PathBuf, Obstacle>,
    listing: Listing,
) -> Result<()> {
    if !obstacles.is_empty() {
        say!("{heading}");
    }
    for (path, obstacle) in obstacles {
        say!(
            "  {}: {}",
            listing.name(path),
            reveal_line(&obstacle.to_string())
        );
    }
    Ok(())
}

fn describe(calls: &[&Call]) -> String {
    match calls {
        [only] => format!("call {}", only.info.call),
        _ => format!("{} calls", calls.len()),
    }
}

/// Logs the undo before it begins. The journal then knows it by that record's number.
fn log_undo(args: &Args, reader: &Reader, calls: &[&Call], undo: &Undo) -> Result<CallInfo> {
    let ids: Vec<i64> = calls
        .iter()
        .filter_map(|call| call.info.call.parse().ok())
        .collect();
    let last = calls
        .last()
        .map(|call| call.info.clone())
        .unwrap_or_default();

    // Files are not named, since a row may keep its paths out of the log.
    let details = object! {
        "calls" => ids,
        "session" => args.session,
        "project" => last.project.as_ref().map(|project| project.display().to_string()),
        "forced" => args.force,
        "files" => undo.files.len(),
        "left" => undo.obstacles.len(),
    };
    let by = &reader.person.name;
    let id = reader
        .store
        .write(|tx| tx.log_numbered_change(by, "undo", details))?;

    // An undo holds what it replaces, so one that spans several people's calls is its maker's own.
    let is_of_one_person = calls
        .iter()
        .all(|call| call.info.person_id == last.person_id);
    let mut info = CallInfo {
        call: id.0.to_string(),
        agent: String::new(),
        tool: "undo".to_owned(),
        summary: describe(calls),
        ..last
    };
    if !is_of_one_person {
        info.person_id.clone_from(&reader.person.id);
    }
    Ok(info)
}
