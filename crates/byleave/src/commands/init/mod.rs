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

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::confirm;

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

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    if args.undo {
        return backups::undo(&store, context, &args.from);
    }
    let found = found::find(&args.from, context)?;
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
    let person = args.sign_in.owner_or_first(&store)?;
    let setup = Setup { context, store: &store, person: &person, yes: args.yes };
    let mapped = mapping::add_servers(&setup, &found.servers)?;
    let routed = routing::route_clients(&setup, &found.servers, &mapped)?;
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
