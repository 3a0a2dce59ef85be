//! `byleave agents`.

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
    let agents = agents::list(&context.store()?)?;
    if args.json {
        print_json(
            &agents
                .iter()
                .map(|(name, agent)| describe(name, agent))
                .collect::<Value>(),
        )?;
        return Ok(Finding::Fine);
    }
    if agents.is_empty() {
        say!("No agent is paired. `byleave pair AGENT --server NAME` pairs one.");
    }
    for (name, agent) in &agents {
        let paired = agent.paired_at.strftime("%Y-%m-%d");
        say!(
            "{name}, for {}, paired {paired} ({})",
            agent.person,
            agent.credential_kind()
        );
        say!("  grants: {}", grants_in_words(agent));
        say!(
            "  client: {}",
            reveal_line(agent.fingerprint.as_deref().unwrap_or("not seen yet"))
        );
        if let Some(changed) = &agent.changed_fingerprint {
            say!(
                "  also used by: {}. If you do not know why, revoke it.",
                reveal_line(changed)
            );
        }
    }
    Ok(Finding::Fine)
}

pub fn describe(name: &str, agent: &Agent) -> Value {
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

pub fn grants_in_words(agent: &Agent) -> String {
    let grants =
        agent
            .granted
            .capabilities
            .iter()
            .map(|(capability, collections)| match collections {
                Some(only) => format!(
                    "{capability} (in {})",
                    Vec::from_iter(only.iter().cloned()).join(", ")
                ),
                None => capability.to_string(),
            });
    let words = grants.collect::<Vec<_>>().join(", ");
    if words.is_empty() {
        "none".into()
    } else {
        reveal_line(&words).into_owned()
    }
}
