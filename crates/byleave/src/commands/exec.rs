//! `byleave exec`: what a client runs in place of a contained line.

use std::path::PathBuf;

use anyhow::Result;

use crate::context::{Context, Finding, block_on};

/// Shells give this status for a command that was found and could not be run.
const EXIT_NOT_RUN: i32 = 126;

#[derive(clap::Args)]
pub struct Args {
    /// The ticket that the hook put in the line's place. It is good for one run, within a minute
    ticket: String,
    /// byleave's folder, for clients that hide BYLEAVE_HOME from their shell
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
}

/// It exits with the line's own status.
pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let byleave_home = args.home.as_ref().unwrap_or(&context.byleave_home);
    let running = async { Ok(byleave_keeper::client::exec(byleave_home, &args.ticket).await?) };

    match block_on(running) {
        Ok(status) => std::process::exit(status),
        Err(error) => {
            note!("byleave: {error}");
            std::process::exit(EXIT_NOT_RUN)
        }
    }
}
