//! `byleave revoke`: takes a capability from an agent, or unpairs it. That widens nothing, so it
//! needs no sign-in.

use anyhow::Result;
use byleave_auth::{Capability, agents};
use serde_json::json;

use super::agents::{grants_in_words, to_json};
use super::pair::CollectionFlags;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::Output;

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    /// SERVER:NAME; without it or --collection, the agent is unpaired
    capability: Option<Capability>,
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
    let by = args.sign_in.name_for_log(&store);
    let name = &args.agent;

    let still_paired = agents::revoke(
        &store,
        &context.byleave_home,
        &by,
        name,
        args.capability.as_ref(),
        args.collections.chosen(),
    )?;

    let output = Output::from_json_flag(args.json);
    if let Some(agent) = still_paired {
        let text = format!("{name} has {}.", grants_in_words(&agent));
        output.report(&to_json(name, &agent), &text)?;
    } else {
        let text = format!("{name} is unpaired, and its credential no longer works.");
        output.report(&json!({ "agent": name, "capabilities": {} }), &text)?;
    }
    Ok(Finding::Fine)
}
