//! The `byleave` command line.

#[macro_use]
mod terminal;

mod commands;
mod context;
mod ops;
mod sign_in;
mod signals;

use std::process::ExitCode;

use byleave_auth::AuthError;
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
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == byleave_sandbox::CONFINE)
    {
        return byleave_sandbox::confine_main();
    }
    let cli = Cli::parse();
    terminal::report_diagnostics();
    match Context::from_environment().and_then(|context| cli.command.run(&context)) {
        Ok(Finding::Fine) => ExitCode::SUCCESS,
        Ok(Finding::Negative) => ExitCode::from(1),
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            note!("error: {error:#}");
            let is_refusal = error
                .downcast_ref::<AuthError>()
                .is_some_and(AuthError::is_refusal);
            ExitCode::from(if is_refusal { 1 } else { 2 })
        }
    }
}
