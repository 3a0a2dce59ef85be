//! `byleave init`: from a working MCP set-up to the same set-up behind a map.

mod backups;
mod command;
mod editor;
mod files;
mod found;
mod hooks;
mod mapping;
mod routing;
mod secrets;
mod tables;
mod versions;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use byleave_auth::SignedIn;
use byleave_store::Store;
use serde::Serialize;

use self::editor::Editor;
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
    /// Also put `byleave hook` before the clients' built-in tools. At a terminal this is offered anyway
    #[arg(long, conflicts_with = "undo")]
    hooks: bool,
    /// Accept every offer but that of --hooks. Everything is still printed, and guessed rows still ask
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

/// A client's file that now runs `byleave hook`.
#[derive(Serialize)]
struct Hooked {
    file: PathBuf,
    agent: &'static str,
}

#[derive(Default, Serialize)]
struct Report {
    found: usize,
    already_routed: usize,
    routed: Vec<Routed>,
    hooked: Vec<Hooked>,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    keep_stdout_for_json(args.json);
    let store = context.store()?;
    let (finding, report) = if args.undo {
        let undone = backups::undo(&store, context, &args.from)?;
        (
            if undone.failed.is_empty() {
                Finding::Fine
            } else {
                Finding::Negative
            },
            serde_json::to_value(undone)?,
        )
    } else {
        let mut report = Report::default();
        (
            set_up(&args, context, &store, &mut report)?,
            serde_json::to_value(report)?,
        )
    };
    if args.json {
        print_json(&report)?;
    }
    Ok(finding)
}

fn set_up(args: &Args, context: &Context, store: &Store, report: &mut Report) -> Result<Finding> {
    let found = found::find(&args.from, context)?;
    (report.found, report.already_routed) = (found.servers.len(), found.already_routed);
    let (hooked, unhooked): (Vec<_>, Vec<_>) =
        hooks::files_in_use(context, &found, !args.from.is_empty())
            .into_iter()
            .partition(hooks::is_installed);
    for file in &hooked {
        say!("{} already runs `byleave hook`.", file.client.agent());
    }
    let offers_hooks =
        !unhooked.is_empty() && (args.hooks || (!args.yes && io::stdin().is_terminal()));
    if found.servers.is_empty() && found.already_routed > 0 {
        say!("Every server that byleave can take over already goes through it.");
    } else if found.servers.is_empty() {
        say!(
            "No MCP servers were found. Name a client's file with --from, or write the map by hand and run `byleave apply`."
        );
    }
    let mut none_failed = true;
    if !found.servers.is_empty() || offers_hooks {
        let person = args.sign_in.owner_or_first(store)?;
        let setup = Setup {
            context,
            store,
            person: &person,
            yes: args.yes,
        };
        let editor = Editor::new(&setup, &found.servers);
        if !found.servers.is_empty() {
            let mapped = mapping::add_servers(&setup, &found.servers)?;
            report.routed = routing::route_clients(&setup, &editor, &found.servers, &mapped)?;
        }
        if offers_hooks {
            (report.hooked, none_failed) = hooks::offer(&setup, &editor, &unhooked)?;
        }
    }
    let is_changed = !report.routed.is_empty() || !report.hooked.is_empty();
    if is_changed {
        say_what_is_next(report, !unhooked.is_empty() && !offers_hooks)?;
    } else {
        say!("\nNo client's file was changed.");
    }
    let was_done = found.servers.is_empty()
        && (found.already_routed > 0 || (args.hooks && !hooked.is_empty()));
    Ok(if none_failed && (is_changed || was_done) {
        Finding::Fine
    } else {
        Finding::Negative
    })
}

fn say_what_is_next(report: &Report, can_add_hooks: bool) -> Result<()> {
    say!();
    if report.found > 0 {
        say!(
            "{} of {} servers now go through byleave.",
            report.routed.len(),
            report.found
        );
    }
    for hooked in &report.hooked {
        say!(
            "{} now runs `byleave hook` before its built-in tools.",
            hooked.agent
        );
    }
    say!("Restart your clients.");
    say!("  byleave inbox         answers requests as they arrive");
    say!("  byleave map           prints what each tool may do");
    say!("  byleave log           shows every call");
    if can_add_hooks {
        say!("  byleave init --hooks  governs the clients' built-in tools too");
    }
    say!("  byleave init --undo   goes back");
    Ok(())
}
