//! `byleave agents`: lists the paired agents.

use anyhow::Result;
use byleave_auth::agents::{self, Agent};
use byleave_wire::reveal_line;
use serde_json::{Value, json};

use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let agents = agents::list(&store)?;

    if args.json {
        let described = agents.iter().map(|(name, agent)| to_json(name, agent));
        print_json(&described.collect::<Value>())?;
        return Ok(Finding::Fine);
    }

    if agents.is_empty() {
        say!("No agent is paired. `byleave pair AGENT --server NAME` pairs one.");
    }
    for (name, agent) in &agents {
        print_agent(name, agent)?;
    }
    Ok(Finding::Fine)
}

/// The agent as `agents`, `grant` and `revoke` print it with `--json`.
pub fn to_json(name: &str, agent: &Agent) -> Value {
    json!({
        "agent": name,
        "person": agent.person,
        "servers": agent.granted.servers(),
        "collections": agent.granted.collections,
        "capabilities": agent.granted.capabilities,
        "credential": agent.credential_kind(),
        "fingerprint": agent.fingerprint,
        "changed_fingerprint": agent.changed_fingerprint,
        "paired_at": agent.paired_at,
    })
}

/// The agent's grants on one line, such as `files:read, notes:write (in work)`.
pub fn grants_in_words(agent: &Agent) -> String {
    let mut grants = Vec::new();
    for (capability, collections) in &agent.granted.capabilities {
        grants.push(match collections {
            Some(names) => {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                format!("{capability} (in {})", names.join(", "))
            }
            None => capability.to_string(),
        });
    }

    if grants.is_empty() {
        return "none".to_owned();
    }
    reveal_line(&grants.join(", ")).into_owned()
}

fn print_agent(name: &str, agent: &Agent) -> Result<()> {
    let person = &agent.person;
    let date = agent.paired_at.strftime("%Y-%m-%d");
    let credential = agent.credential_kind();
    say!("{name}, for {person}, paired {date} ({credential})");
    say!("  grants: {}", grants_in_words(agent));

    let client = agent.fingerprint.as_deref().unwrap_or("not seen yet");
    say!("  client: {}", reveal_line(client));

    if let Some(other_client) = &agent.changed_fingerprint {
        let other_client = reveal_line(other_client);
        say!("  also used by: {other_client}. If you do not know why, revoke it.");
    }
    Ok(())
}
