//! Printing calls or changes, one a line.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use byleave_store::log::Position;
use byleave_store::{Filter, LoggedCall, LoggedChange};
use byleave_wire::{reveal_json, reveal_line};
use serde::Serialize;

use super::selection::{Selection, local};
use crate::context::{Context, Finding};

/// How many lines a person is shown unless they ask for more.
const PAGE: usize = 100;
const SHOWN_ARGUMENT_CHARS: usize = 100;
const FOLLOW_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args, Default, PartialEq)]
#[group(skip)]
pub struct Args {
    /// Show changes to the map, people and grants, and answers to requests, instead of calls
    #[arg(long, conflicts_with_all = ["agent", "server", "tool", "verdict", "outcome"])]
    changes: bool,
    /// Keep printing calls as they end
    #[arg(long, short)]
    follow: bool,
    /// Show more than the newest 100. --json, --since and --until imply it
    #[arg(long, conflicts_with = "last")]
    all: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, json: bool, context: &Context) -> Result<Finding> {
    let mut filter = Filter::from(args.selection);
    ensure!(
        filter
            .since
            .zip(filter.until)
            .is_none_or(|(since, until)| since <= until),
        "--since is after --until"
    );
    let is_paged =
        !json && !args.all && filter.last.is_none() && filter.since.or(filter.until).is_none();
    filter.last = filter.last.or(is_paged.then_some(PAGE));

    let store = context.store()?;
    let mut printer = Printer {
        out: BufWriter::new(io::stdout().lock()),
        json,
        lines: 0,
    };
    let mut position: Option<Position> = None;
    loop {
        position = Some(match position {
            _ if args.changes => store.each_change(position, &filter, |change| {
                printer.print(&change, change_line)
            })?,
            None => store.each_call(&filter, |call| printer.print(&call, call_line))?,
            Some(seen) => {
                store.each_call_after(seen, &filter, |call| printer.print(&call, call_line))?
            }
        });
        printer.out.flush()?;
        if !args.follow {
            break;
        }
        std::thread::sleep(FOLLOW_EVERY);
    }
    if printer.lines == 0 && !json {
        note!("Nothing in the log matches.");
    } else if is_paged && printer.lines == PAGE {
        note!("These are the newest {PAGE}; --all shows every one.");
    }
    Ok(Finding::Fine)
}

struct Printer<W> {
    out: W,
    json: bool,
    lines: usize,
}

impl<W: Write> Printer<W> {
    fn print<T: Serialize>(&mut self, item: &T, as_text: fn(&T) -> String) -> Result<()> {
        self.lines += 1;
        if self.json {
            writeln!(self.out, "{}", reveal_json(&serde_json::to_string(item)?))?;
        } else {
            writeln!(self.out, "{}", as_text(item))?;
        }
        Ok(())
    }
}

pub fn call_line(call: &LoggedCall) -> String {
    let mut arguments = call.arguments.text().chars();
    let shown: String = arguments.by_ref().take(SHOWN_ARGUMENT_CHARS).collect();
    let cut = if arguments.next().is_some() {
        "…"
    } else {
        ""
    };
    let approval = call
        .approver
        .as_ref()
        .map(|approver| format!(" (approved by {approver})"))
        .unwrap_or_default();
    let line = format!(
        "{:>6}  {}  {:<5}  {}{approval}  {}  {} {shown}{cut}",
        call.id.0,
        local(call.time),
        call.verdict,
        call.outcome,
        call.agent.as_ref().unwrap_or(&call.person),
        target(call),
    );
    reveal_line(&line).into_owned()
}

pub fn change_line(change: &LoggedChange) -> String {
    let LoggedChange {
        id,
        time,
        by,
        action,
        details,
    } = change;
    reveal_line(&format!(
        "{id:>6}  {}  {by}  {action} {details}",
        local(*time)
    ))
    .into_owned()
}

/// What a call was aimed at, as `files/read_text_file` or `resources/read files/file:///a`.
pub fn target(call: &LoggedCall) -> String {
    let method = if call.method == "tools/call" {
        ""
    } else {
        &call.method
    };
    let separator = if call.server.is_empty() || call.tool.is_empty() {
        ""
    } else {
        "/"
    };
    format!("{method} {}{separator}{}", call.server, call.tool)
        .trim()
        .to_owned()
}
