//! `byleave apply`: a signed-in person reviews the map's files and puts them in force.

mod checks;
mod replay;

use anyhow::Result;
use byleave_gate::maps;
use byleave_setup::Setup;
use byleave_setup::apply::MapChange;

pub use self::checks::Checks;
use super::view::no_map;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{self, Prompter, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Agree without being asked. Everything is still printed
    #[arg(long)]
    yes: bool,
    /// Print what would change. It needs no person, starts no server and saves nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Print the review on stderr, and the result as JSON on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    if args.json {
        terminal::reserve_stdout_for_json();
    }

    let store = &context.store()?;
    let dirs = &context.dirs();
    let setup = Setup {
        dirs,
        store,
        console: &Prompter { yes: args.yes },
        checks: &Checks {
            dirs,
            store,
            is_quiet: false,
        },
    };

    let sources = maps::read_files(dirs)?;
    if sources.is_empty() {
        return Err(no_map(dirs));
    }
    let change = MapChange::new(&setup, sources)?;

    let review = if args.dry_run {
        change.preview()?
    } else {
        let admin = args.sign_in.admin(store, "apply maps")?;
        change.review_and_apply(&admin)?
    };

    if args.json {
        print_json(&review)?;
    }
    Ok(Finding::fine_if(review.applied || args.dry_run))
}
