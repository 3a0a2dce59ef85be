//! `byleave log`: reading, verifying, exporting and pruning the log.

mod export;
mod filters;
mod lines;
mod list;
mod show;
mod verify;

use anyhow::{Result, ensure};
use byleave_ops::Upkeep;
use byleave_store::StoreError;
use byleave_store::log::PublicKey;
use jiff::Timestamp;
use serde_json::json;

pub use self::filters::parse_time;
pub use self::lines::local_time;
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::Output;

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
    Show(show::Args),
    /// Check that no record was edited, removed or moved
    Verify(verify::Args),
    /// Sign the newest record, and print the checkpoint to keep elsewhere
    Checkpoint,
    /// Print the public key that verifies this machine's checkpoints and exports
    Key,
    /// Write the log as JSON Lines that can be verified offline, or its calls as CSV
    Export(export::Args),
    /// Remove the oldest records; what remains still verifies
    Prune(PruneArgs),
}

#[derive(clap::Args)]
struct PruneArgs {
    /// Remove what is older than this: an age (90d), a date or a time
    #[arg(long, visible_alias = "older-than", value_name = "WHEN")]
    #[arg(value_parser = filters::parse_time)]
    before: Timestamp,
    #[command(flatten)]
    trust: verify::Trust,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    match dispatch(args, context) {
        // A damaged log is what these commands exist to find, so it is not a usage error.
        Err(error) if is_damaged_log(&error) => {
            note!("{error}");
            Ok(Finding::Negative)
        }
        other => other,
    }
}

fn dispatch(args: Args, context: &Context) -> Result<Finding> {
    let output = Output::from_json_flag(args.json);
    let Some(command) = args.command else {
        return list::run(*args.list, output, context);
    };

    ensure!(
        *args.list == list::Args::default(),
        "filters apply to `byleave log` itself, and go after `export` for CSV"
    );

    match *command {
        Command::Show(args) => show::run(args, output, context),
        Command::Verify(args) => verify::run(args, output, context),
        Command::Checkpoint => checkpoint(context),
        Command::Key => key(output, context),
        Command::Export(args) => export::run(args, context),
        Command::Prune(args) => prune(args, output, context),
    }
}

fn is_damaged_log(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(StoreError::Altered(_) | StoreError::Unreadable(_))
    )
}

fn checkpoint(context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let checkpoint = store.checkpoint()?;
    say!("{checkpoint}");

    let upkeep = Upkeep::new(&store, &context.dirs());
    block_on(async { Ok(upkeep.send(&checkpoint).await?) })?;

    Ok(Finding::Fine)
}

fn key(output: Output, context: &Context) -> Result<Finding> {
    let key = PublicKey::of(&context.byleave_home)?;

    output.report(&json!({ "key": key }), &key.to_string())?;
    Ok(Finding::Fine)
}

fn prune(args: PruneArgs, output: Output, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let evidence = args.trust.evidence()?;
    let admin = args.sign_in.admin(&store, "prune the log")?;

    let removed = store.prune(args.before, admin.name(), &evidence)?;

    let before = lines::local_time(args.before);
    let text = format!("Removed {removed} records from before {before}.");
    output.report(&json!({ "removed": removed }), &text)?;
    Ok(Finding::Fine)
}
