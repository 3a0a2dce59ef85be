//! `byleave grant`.

use anyhow::Result;
use byleave_auth::{Capability, agents};

use super::agents::{describe, grants_in_words, report};
use super::pair::CollectionFlags;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    /// SERVER:NAME, such as files:write; SERVER:read adds a server to the pairing
    capability: Capability,
    #[command(flatten)]
    collections: CollectionFlags,
    #[command(flatten)]
    sign_in: SignIn,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let by = args.sign_in.person(&store)?;
    let agent = agents::grant(&store, &by, &args.agent, &args.capability, args.collections.chosen())?;
    report(args.json, &describe(&args.agent, &agent), &format!("{} has {}.", args.agent, grants_in_words(&agent)))?;
    Ok(Finding::Fine)
}
