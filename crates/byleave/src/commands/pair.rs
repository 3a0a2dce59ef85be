//! `byleave pair`: gives an agent its own credential, with which it may read.

use anyhow::Result;
use byleave_auth::Collections;
use byleave_auth::agents::{self, BEFORE_PAIRING, Pairing};
use byleave_gate::maps::Applied;
use byleave_policy::Map;
use byleave_store::Store;
use byleave_wire::Secret;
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

// The flag that `pair`, `grant` and `revoke` share.
#[derive(clap::Args)]
pub struct CollectionFlags {
    /// Only this collection; repeat for more
    #[arg(long = "collection", value_name = "NAME", num_args = 1)]
    names: Vec<String>,
}

impl CollectionFlags {
    /// The named collections. Naming none means all of them.
    pub fn chosen(&self) -> Collections {
        if self.names.is_empty() {
            return None;
        }

        Some(self.names.iter().cloned().collect())
    }
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let by = args.sign_in.person(&store)?;
    let person = args.person.as_deref().unwrap_or(by.name());

    // This comes first, so that a failure cannot lose the secret, which is shown only once.
    let configuration = client_configuration(&args, context)?;

    let pairing = Pairing {
        agent: &args.agent,
        person,
        servers: &args.servers,
        collections: args.collections.chosen(),
    };
    let secret = agents::pair(&store, &context.byleave_home, &by, pairing)?;

    if let Some(map) = applied_map(&store, context) {
        warn_of_unknown_servers(&args.servers, &map);
    }

    if args.json {
        print_json(&json!({
            "agent": args.agent,
            "person": person,
            "servers": args.servers,
            "collections": args.collections.chosen(),
            "secret": secret.expose(),
            "configuration": configuration,
            "check": BEFORE_PAIRING,
        }))?;
    } else {
        print_instructions(&args, person, &configuration, &secret)?;
    }
    Ok(Finding::Fine)
}

/// The applied map, if there is one that loads. It serves only to point out misspelled names, since
/// an agent may be paired before any map is applied.
pub fn applied_map(store: &Store, context: &Context) -> Option<Map> {
    let dirs = context.dirs();
    let Ok(Some(applied)) = store.read(|tx| Applied::load(tx, &dirs)) else {
        return None;
    };

    Map::load(&applied.sources, &dirs).ok()
}

fn warn_of_unknown_servers(servers: &[String], map: &Map) {
    for server in servers {
        if map.server(server).is_none() {
            note!("The applied map has no server named {server} yet.");
        }
    }
}

fn print_instructions(
    args: &Args,
    person: &str,
    configuration: &Value,
    secret: &Secret,
) -> Result<()> {
    let agent = &args.agent;
    let servers = args.servers.join(", ");
    let example = args.servers.first().map_or("SERVER", String::as_str);
    say!("{agent} now acts for {person}, and may read {servers}.");
    say!("Anything more is a grant of its own: byleave grant {agent} {example}:write");

    say!("\nOn this machine, give its client this configuration:\n\n{configuration:#}");
    say!(
        "\nFrom elsewhere, it sends this header to /mcp of `byleave serve`. The secret is shown \
         only now:\n"
    );
    say!("  Authorization: Bearer {}", secret.expose());

    say!("\nBefore you use it, check:");
    for question in BEFORE_PAIRING {
        say!("  - {question}");
    }
    Ok(())
}

/// What to paste into a client's file. It holds no secret, because `run --agent` finds the local
/// credential.
fn client_configuration(args: &Args, context: &Context) -> Result<Value> {
    let (name, arguments) = match args.servers.as_slice() {
        [only] => (only.as_str(), json!(["run", only, "--agent", args.agent])),
        _ => ("byleave", json!(["run", "--agent", args.agent])),
    };

    let entry = json!({
        "command": std::env::current_exe()?.to_string_lossy(),
        "args": arguments,
        "env": { "BYLEAVE_HOME": context.byleave_home.to_string_lossy() },
    });
    Ok(json!({ "mcpServers": { name: entry } }))
}
