//! `byleave log`.

mod export;
mod list;
mod selection;
mod story;
mod verify;

use anyhow::Result;
use byleave_store::StoreError;
use byleave_store::log::PublicKey;
use jiff::Timestamp;
use serde_json::json;

use crate::context::{Context, Finding, block_on};
use crate::ops::upkeep::Upkeep;
use crate::sign_in::SignIn;
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Box<Command>>,
    #[command(flatten)]
    list: Box<list::Args>,
    /// Print JSON, one line for each item
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Tell one call's whole story
    Show(story::Args),
    /// Check that no record was edited, removed or moved
    Verify(verify::Args),
    /// Sign the newest record, and print the checkpoint to keep elsewhere
    Checkpoint,
    /// Print the public key that verifies this machine's checkpoints and exports
    Key,
    /// Write the log as JSON Lines that can be verified offline, or its calls as CSV
    Export(export::Args),
    /// Remove the oldest records; what remains still verifies
    Prune(Prune),
}

#[derive(clap::Args)]
struct Prune {
    /// Remove what is older than this: an age (90d), a date or a time
    #[arg(long, visible_alias = "older-than", value_name = "WHEN", value_parser = selection::moment)]
    before: Timestamp,
    #[command(flatten)]
    trust: verify::Trust,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(
    Args {
        command,
        list,
        json,
    }: Args,
    context: &Context,
) -> Result<Finding> {
    anyhow::ensure!(
        command.is_none() || *list == list::Args::default(),
        "filters apply to `byleave log` itself, and go after `export` for CSV"
    );
    let done = match command.map(|command| *command) {
        None => list::run(*list, json, context),
        Some(Command::Show(args)) => story::run(args, json, context),
        Some(Command::Verify(args)) => verify::run(args, json, context),
        Some(Command::Checkpoint) => checkpoint(context),
        Some(Command::Key) => key(json, context),
        Some(Command::Export(args)) => export::run(args, context),
        Some(Command::Prune(args)) => prune(args, json, context),
    };
    done.or_else(|error| match error.downcast_ref() {
        Some(StoreError::Altered(_) | StoreError::Unreadable(_)) => {
            note!("{error}");
            Ok(Finding::Negative)
        }
        _ => Err(error),
    })
}

fn checkpoint(context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let checkpoint = store.checkpoint()?;
    say!("{checkpoint}");
    block_on(Upkeep::new(&store, &context.dirs()).send(&checkpoint))?;
    Ok(Finding::Fine)
}

fn key(json: bool, context: &Context) -> Result<Finding> {
    let key = PublicKey::of(&context.byleave_home)?;
    if json {
        print_json(&json!({ "key": key }))?;
    } else {
        say!("{key}");
    }
    Ok(Finding::Fine)
}

fn prune(args: Prune, json: bool, context: &Context) -> Result<Finding> {
    let (store, evidence) = (context.store()?, args.trust.evidence()?);
    let person = args.sign_in.admin(&store, "prune the log")?;
    let removed = store.prune(args.before, person.name(), &evidence)?;
    if json {
        print_json(&json!({ "removed": removed }))?;
    } else {
        say!(
            "Removed {removed} records from before {}.",
            selection::local(args.before)
        );
    }
    Ok(Finding::Fine)
}
