//! `byleave revoke`.

use anyhow::Result;
use byleave_auth::{Capability, agents};
use serde_json::json;

use super::agents::{describe, grants_in_words};
use super::pair::CollectionFlags;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::report;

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
    let (name, collections) = (&args.agent, args.collections.chosen());
    let by = args.sign_in.name_for_log(&store);
    match agents::revoke(
        &store,
        &context.byleave_home,
        &by,
        name,
        args.capability.as_ref(),
        collections,
    )? {
        Some(agent) => report(
            args.json,
            &describe(name, &agent),
            &format!("{name} has {}.", grants_in_words(&agent)),
        )?,
        None => report(
            args.json,
            &json!({ "agent": name, "capabilities": {} }),
            &format!("{name} is unpaired, and its credential no longer works."),
        )?,
    }
    Ok(Finding::Fine)
}
