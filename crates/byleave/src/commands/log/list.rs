//! `byleave log` by itself: calls or changes, one on each line.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use byleave_store::log::Position;
use byleave_store::{Filter, Store};
use byleave_wire::reveal_json;
use serde::Serialize;

use super::filters::Filters;
use super::lines::{call_line, change_line};
use crate::context::{Context, Finding};
use crate::terminal::Output;

/// How many lines a person is shown unless they ask for more.
const PAGE_SIZE: usize = 100;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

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
    filters: Filters,
}

pub fn run(args: Args, output: Output, context: &Context) -> Result<Finding> {
    let mut filter = Filter::from(args.filters);
    if let (Some(since), Some(until)) = (filter.since, filter.until)
        && since > until
    {
        bail!("--since is after --until");
    }

    let is_bounded = filter.last.is_some() || filter.since.is_some() || filter.until.is_some();
    let is_paged = output == Output::Text && !args.all && !is_bounded;
    if is_paged {
        filter.last = Some(PAGE_SIZE);
    }

    let store = context.store()?;
    let mut printer = Printer::new(output);
    let mut position = None;
    loop {
        let reached = if args.changes {
            printer.print_changes(&store, &filter, position)?
        } else {
            printer.print_calls(&store, &filter, position)?
        };
        position = Some(reached);
        printer.out.flush()?;

        if !args.follow {
            break;
        }
        std::thread::sleep(FOLLOW_INTERVAL);
    }

    if printer.lines == 0 && output == Output::Text {
        note!("Nothing in the log matches.");
    } else if is_paged && printer.lines == PAGE_SIZE {
        note!("These are the newest {PAGE_SIZE}; --all shows every one.");
    }
    Ok(Finding::Fine)
}

/// Prints records through a buffer, since there may be millions, and counts them.
struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    output: Output,
    lines: usize,
}

impl Printer {
    fn new(output: Output) -> Self {
        Self {
            out: BufWriter::new(io::stdout().lock()),
            output,
            lines: 0,
        }
    }

    /// Prints the calls that follow `after`, and returns the position that it reached.
    fn print_calls(
        &mut self,
        store: &Store,
        filter: &Filter,
        after: Option<Position>,
    ) -> Result<Position> {
        let print = |call| self.print(&call, call_line);

        match after {
            Some(position) => store.each_call_after(position, filter, print),
            None => store.each_call(filter, print),
        }
    }

    /// Prints the changes that follow `after`, and returns the position that it reached.
    fn print_changes(
        &mut self,
        store: &Store,
        filter: &Filter,
        after: Option<Position>,
    ) -> Result<Position> {
        store.each_change(after, filter, |change| self.print(&change, change_line))
    }

    fn print<T: Serialize>(&mut self, record: &T, as_text: fn(&T) -> String) -> Result<()> {
        self.lines += 1;

        match self.output {
            Output::Text => writeln!(self.out, "{}", as_text(record))?,
            Output::Json => {
                let json = serde_json::to_string(record)?;
                writeln!(self.out, "{}", reveal_json(&json))?;
            }
        }
        Ok(())
    }
}
