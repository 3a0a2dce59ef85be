//! `byleave grant`: gives an agent one more capability.

use anyhow::Result;
use byleave_auth::{Capability, agents};
use byleave_policy::Map;

use super::agents::{grants_in_words, to_json};
use super::pair::{CollectionFlags, applied_map};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::Output;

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

    let name = &args.agent;
    let collections = args.collections.chosen();
    let agent = agents::grant(&store, &by, name, &args.capability, collections)?;

    if !args.capability.is_read()
        && let Some(map) = applied_map(&store, context)
    {
        warn_if_unused(&args.capability, &map);
    }

    let text = format!("{name} has {}.", grants_in_words(&agent));
    Output::from_json_flag(args.json).report(&to_json(name, &agent), &text)?;
    Ok(Finding::Fine)
}

/// A capability that no tool needs is probably misspelled.
fn warn_if_unused(capability: &Capability, map: &Map) {
    let mut needed = Vec::new();
    for server in map.servers.values() {
        needed.extend(server.capabilities());
    }

    if !needed.contains(&capability.to_string()) {
        let needed = needed.join(", ");
        note!("No tool in the applied map needs {capability} yet. Its tools need: {needed}.");
    }
}
