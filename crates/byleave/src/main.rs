//! The `byleave` command line. It parses arguments, talks to the terminal, and wires the other
//! crates together.

#[macro_use]
mod terminal;

mod commands;
mod context;
mod input;
mod sign_in;
mod signals;

use std::io;
use std::process::ExitCode;

use byleave_auth::AuthError;
use byleave_setup::SetupError;
use clap::Parser;

use crate::context::{Context, Finding};

const EXIT_NEGATIVE: u8 = 1;
const EXIT_ERROR: u8 = 2;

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
    // The sandbox starts this same program again, to supervise a server.
    let first_argument = std::env::args_os().nth(1);
    if first_argument.is_some_and(|word| word == byleave_sandbox::CONFINE) {
        return byleave_sandbox::confine_main();
    }

    let cli = Cli::parse();
    terminal::report_diagnostics();

    let outcome = Context::from_environment().and_then(|context| cli.command.run(&context));
    match outcome {
        Ok(Finding::Fine) => ExitCode::SUCCESS,
        Ok(Finding::Negative) => ExitCode::from(EXIT_NEGATIVE),
        Err(error) => report_error(&error),
    }
}

fn report_error(error: &anyhow::Error) -> ExitCode {
    // A reader such as `head` closes the pipe once it has what it wants.
    if is_closed_pipe(error) {
        return ExitCode::SUCCESS;
    }

    note!("error: {error:#}");
    if is_refusal(error) {
        ExitCode::from(EXIT_NEGATIVE)
    } else {
        ExitCode::from(EXIT_ERROR)
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(SetupError::Console(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };

    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Whether a person was turned away, as opposed to having used the command wrongly.
fn is_refusal(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(SetupError::Auth(cause)) => Some(cause),
        _ => error.downcast_ref::<AuthError>(),
    };

    cause.is_some_and(AuthError::is_refusal)
}
