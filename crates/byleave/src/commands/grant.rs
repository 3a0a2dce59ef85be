//! `byleave grant`.

use anyhow::Result;
use byleave_auth::{Capability, agents};

use super::agents::{describe, grants_in_words};
use super::pair::{CollectionFlags, applied_map};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::report;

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
    let agent = agents::grant(
        &store,
        &by,
        &args.agent,
        &args.capability,
        args.collections.chosen(),
    )?;
    if let Some(map) = applied_map(&store, context).filter(|_| !args.capability.is_read()) {
        let needed: Vec<String> = map
            .servers
            .values()
            .flat_map(|server| server.capabilities())
            .collect();
        if !needed.contains(&args.capability.to_string()) {
            note!(
                "No tool in the applied map needs {} yet. Its tools need: {}.",
                args.capability,
                needed.join(", ")
            );
        }
    }
    report(
        args.json,
        &describe(&args.agent, &agent),
        &format!("{} has {}.", args.agent, grants_in_words(&agent)),
    )?;
    Ok(Finding::Fine)
}
