//! `byleave pair`.

use anyhow::Result;
use byleave_auth::Collections;
use byleave_auth::agents::{self, BEFORE_PAIRING, Pairing};
use byleave_gateway::maps;
use byleave_policy::Map;
use byleave_store::Store;
use serde_json::{Value, json};

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// A name for the agent, such as claude-code
    agent: String,
    /// A server that it may read; repeat for more
    #[arg(long = "server", value_name = "NAME", required = true, num_args = 1..)]
    servers: Vec<String>,
    #[command(flatten)]
    collections: CollectionFlags,
    /// For whom it acts, if not for you; only an admin may name another person
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    #[command(flatten)]
    sign_in: SignIn,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CollectionFlags {
    /// Only this collection; repeat for more
    #[arg(long = "collection", value_name = "NAME", num_args = 1)]
    names: Vec<String>,
}

impl CollectionFlags {
    pub fn chosen(&self) -> Collections {
        (!self.names.is_empty()).then(|| self.names.iter().cloned().collect())
    }
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let by = args.sign_in.person(&store)?;
    let (agent, servers, person) = (
        &args.agent,
        &args.servers,
        args.person.as_deref().unwrap_or(by.name()),
    );
    let pairing = Pairing {
        agent,
        person,
        servers,
        collections: args.collections.chosen(),
    };
    let configuration = configuration(agent, servers, context)?;
    let secret = agents::pair(&store, &context.byleave_home, &by, pairing)?;
    if let Some(map) = applied_map(&store, context) {
        for server in servers
            .iter()
            .filter(|server| !map.servers.contains_key(*server))
        {
            note!("The applied map has no server named {server} yet.");
        }
    }
    if args.json {
        print_json(&json!({
            "agent": agent,
            "person": person,
            "servers": servers,
            "collections": args.collections.chosen(),
            "secret": secret.expose(),
            "configuration": configuration,
            "check": BEFORE_PAIRING,
        }))?;
        return Ok(Finding::Fine);
    }
    say!(
        "{agent} now acts for {person}, and may read {}.",
        servers.join(", ")
    );
    let example = servers.first().map_or("SERVER", String::as_str);
    say!("Anything more is a grant of its own: byleave grant {agent} {example}:write");
    say!("\nOn this machine, give its client this configuration:\n\n{configuration:#}");
    say!(
        "\nFrom elsewhere, it sends this header to /mcp of `byleave serve`. The secret is shown only now:\n"
    );
    say!("  Authorization: Bearer {}", secret.expose());
    say!("\nBefore you use it, check:");
    for question in BEFORE_PAIRING {
        say!("  - {question}");
    }
    Ok(Finding::Fine)
}

/// Only to point out slips: an agent may be paired before any map is applied.
pub(super) fn applied_map(store: &Store, context: &Context) -> Option<Map> {
    let applied = store
        .read(|tx| maps::Applied::load(tx, &context.dirs()))
        .ok()??;
    Map::load(&applied.sources, &context.dirs()).ok()
}

/// It holds no secret: `run --agent` finds the local credential.
fn configuration(agent: &str, servers: &[String], context: &Context) -> Result<Value> {
    let (name, args) = match servers {
        [server] => (server.as_str(), json!(["run", server, "--agent", agent])),
        _ => ("byleave", json!(["run", "--agent", agent])),
    };
    let env = json!({ "BYLEAVE_HOME": context.byleave_home.to_string_lossy() });
    let command = std::env::current_exe()?;
    Ok(
        json!({ "mcpServers": { name: { "command": command.to_string_lossy(), "args": args, "env": env } } }),
    )
}
