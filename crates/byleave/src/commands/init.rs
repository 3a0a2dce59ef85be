//! `byleave init`: from a working MCP set-up to the same set-up behind a map.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use byleave_auth::login::Target;
use byleave_auth::{SignedIn, Vault};
use byleave_policy::{Server, Work};
use byleave_setup::{Setup, init};

use super::apply::Checks;
use super::login::{self, Waiting};
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::{self, Prompter, print_json};

/// How long a sign-in is waited for without a terminal, where probably nobody is watching.
const UNATTENDED_SIGN_IN_TIMEOUT: Duration = Duration::from_secs(15);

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
    /// Route this new server without a sandbox, because it does not work in one
    #[arg(long, value_name = "SERVER", conflicts_with = "undo")]
    no_sandbox: Vec<String>,
    /// Only print the address at which to sign in to a remote server
    #[arg(long, conflicts_with = "undo")]
    no_browser: bool,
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
        checks: &Checks {
            dirs,
            store,
            is_quiet: true,
        },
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
        unconfined: &args.no_sandbox,
        wants_hooks: args.hooks || args.work.is_some(),
        work: args.work.map(Work::from),
        probe_sandbox: byleave_sandbox::contained::probe,
        sign_in_to: &|server, person| Ok(sign_in_to(args, setup, server, person)?),
    };
    let sign_in = || args.sign_in.admin_or_new_owner(setup.store);

    let report = init::run(setup, &options, sign_in)?;

    if args.json {
        print_json(&report)?;
    }
    Ok(Finding::fine_if(report.succeeded))
}

fn sign_in_to(args: &Args, setup: &Setup, server: &Server, person: &SignedIn) -> Result<()> {
    let has_terminal = io::stdin().is_terminal();
    let waiting = Waiting {
        port: 0,
        opens_browser: !args.no_browser,
        timeout: if has_terminal {
            login::SIGN_IN_TIMEOUT
        } else {
            UNATTENDED_SIGN_IN_TIMEOUT
        },
        can_be_skipped: has_terminal,
    };

    let vault = Vault::new(setup.store, &setup.dirs.byleave_home);
    let target = Target::of(server, &vault)?;
    block_on(login::sign_in(&waiting, &vault, target, person))
}

fn undo(args: &Args, setup: &Setup) -> Result<Finding> {
    let report = init::undo(setup, &args.from)?;

    if args.json {
        print_json(&report)?;
    }
    Ok(Finding::fine_if(report.failed.is_empty()))
}
