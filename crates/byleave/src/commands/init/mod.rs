//! `byleave init`: from a working MCP set-up to the same set-up behind a map.

mod backups;
mod files;
mod found;
mod mapping;
mod routing;
mod secrets;
mod versions;

use std::path::PathBuf;

use anyhow::Result;
use byleave_auth::SignedIn;
use byleave_store::Store;
use serde::Serialize;

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{confirm, keep_stdout_for_json, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Read this client's configuration file, and look for no others
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Put the clients' files back as they were. The map, the pairings and the log stay
    #[arg(long)]
    undo: bool,
    /// Accept every offer. Everything is still printed, and guessed rows still ask
    #[arg(long)]
    yes: bool,
    /// Print the review on stderr, and the result as JSON on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

/// What every step works with.
struct Setup<'a> {
    context: &'a Context,
    store: &'a Store,
    person: &'a SignedIn,
    yes: bool,
}

impl Setup<'_> {
    fn confirm(&self, question: &str) -> Result<bool> {
        confirm(question, self.yes)
    }
}

/// One entry of a client's file that now goes through byleave.
#[derive(Serialize)]
struct Routed {
    file: PathBuf,
    agent: &'static str,
    name: String,
    server: String,
}

#[derive(Default, Serialize)]
struct Report {
    found: usize,
    already_routed: usize,
    routed: Vec<Routed>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    keep_stdout_for_json(args.json);
    let store = context.store()?;
    let (finding, report) = if args.undo {
        let undone = backups::undo(&store, context, &args.from)?;
        (if undone.failed.is_empty() { Finding::Fine } else { Finding::Negative }, serde_json::to_value(undone)?)
    } else {
        let mut report = Report::default();
        (set_up(&args, context, &store, &mut report)?, serde_json::to_value(report)?)
    };
    if args.json {
        print_json(&report)?;
    }
    Ok(finding)
}

fn set_up(args: &Args, context: &Context, store: &Store, report: &mut Report) -> Result<Finding> {
    let found = found::find(&args.from, context)?;
    (report.found, report.already_routed) = (found.servers.len(), found.already_routed);
    if found.servers.is_empty() {
        if found.already_routed > 0 {
            say!("Every server that byleave can take over already goes through it.");
            return Ok(Finding::Fine);
        }
        say!(
            "No MCP servers were found. Name a client's file with --from, or write the map by hand and run `byleave apply`."
        );
        return Ok(Finding::Negative);
    }
    let person = args.sign_in.owner_or_first(store)?;
    let setup = Setup { context, store, person: &person, yes: args.yes };
    let mapped = mapping::add_servers(&setup, &found.servers)?;
    report.routed = routing::route_clients(&setup, &found.servers, &mapped)?;
    let routed = report.routed.len();
    if routed == 0 {
        say!("\nNo client's file was changed.");
        return Ok(Finding::Negative);
    }
    say!("\n{routed} of {} servers now go through byleave. Restart your clients.", found.servers.len());
    say!("  byleave inbox        answers requests as they arrive");
    say!("  byleave map          prints what each tool may do");
    say!("  byleave log          shows every call");
    say!("  byleave init --undo  goes back");
    Ok(Finding::Fine)
}
