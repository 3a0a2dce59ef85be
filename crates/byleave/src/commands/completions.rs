//! `byleave completions`: prints a completion script for a shell.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print a completion script for
    shell: Shell,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    let mut command = crate::Cli::command();

    // The generator panics on a closed pipe, so it writes to memory first.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "byleave", &mut script);

    io::stdout().write_all(&script)?;
    Ok(Finding::Fine)
}
