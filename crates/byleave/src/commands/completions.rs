//! `byleave completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print a completion script for
    shell: Shell,
}

pub fn run(args: Args, _: &Context) -> anyhow::Result<Finding> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "byleave",
        &mut script,
    );
    io::stdout().write_all(&script)?;
    Ok(Finding::Fine)
}
