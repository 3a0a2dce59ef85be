//! `byleave init`: from a working MCP set-up to the same set-up behind a map.

use std::path::PathBuf;

use anyhow::Result;
use byleave_policy::Work;
use byleave_setup::{Setup, init};

use super::apply::Checks;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{self, Prompter, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Read this client's configuration file, and look for no others
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Put the clients' files back as they were. The map, the pairings and the log stay
    #[arg(long)]
    undo: bool,
    /// Also put `byleave hook` before the clients' built-in tools. At a terminal this is offered
    /// anyway
    #[arg(long, conflicts_with = "undo")]
    hooks: bool,
    /// As --hooks, and set this mode for the built-in tools, also in a map that you already have
    #[arg(long, value_enum, value_name = "MODE", conflicts_with = "undo")]
    work: Option<WorkName>,
    /// Accept every offer but those of --hooks, of hosts to reach, and of another mode for your map.
    /// Everything is still printed, and guessed rows still ask
    #[arg(long)]
    yes: bool,
    /// Print the review on stderr, and the result as JSON on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

/// A mode as `--work` spells it.
#[derive(Clone, Copy, clap::ValueEnum)]
enum WorkName {
    /// Edits in the project run unasked, and shell lines run unasked in a sandbox
    Contained,
    /// Deny and ask rules hold, and the client's own prompts decide the rest
    Client,
    /// Every change asks unless a rule allows it
    Ask,
}

impl From<WorkName> for Work {
    fn from(name: WorkName) -> Self {
        match name {
            WorkName::Contained => Self::Contained,
            WorkName::Client => Self::Client,
            WorkName::Ask => Self::Ask,
        }
    }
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
        checks: &Checks { dirs, store },
    };

    if args.undo {
        undo(&args, &setup)
    } else {
        set_up(&args, &setup, context)
    }
}

fn set_up(args: &Args, setup: &Setup, context: &Context) -> Result<Finding> {
    let options = init::Options {
        folders: &context.client_folders(),
        named_files: &args.from,
        wants_hooks: args.hooks || args.work.is_some(),
        work: args.work.map(Work::from),
        probe_sandbox: byleave_sandbox::contained::probe,
    };
    let sign_in = || args.sign_in.admin_or_new_owner(setup.store);

    let report = init::run(setup, &options, sign_in)?;

    if args.json {
        print_json(&report)?;
    }
    Ok(Finding::fine_if(report.succeeded))
}

fn undo(args: &Args, setup: &Setup) -> Result<Finding> {
    let report = init::undo(setup, &args.from)?;

    if args.json {
        print_json(&report)?;
    }
    Ok(Finding::fine_if(report.failed.is_empty()))
}
