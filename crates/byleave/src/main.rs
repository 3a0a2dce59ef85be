//! The `byleave` command line.
#![allow(dead_code)]

#[macro_use]
mod terminal;

mod commands;
mod context;
mod ops;
mod sign_in;

use std::process::ExitCode;

use clap::Parser;

use crate::context::{Context, Finding};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A permissions gateway for the Model Context Protocol.
///
/// Exit status: 0 for success, 1 for a negative finding, 2 for a usage or map error.
#[derive(Parser)]
#[command(name = "byleave", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::report_diagnostics();
    match Context::from_environment().and_then(|context| cli.command.run(&context)) {
        Ok(Finding::Fine) => ExitCode::SUCCESS,
        Ok(Finding::Negative) => ExitCode::from(1),
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            note!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
