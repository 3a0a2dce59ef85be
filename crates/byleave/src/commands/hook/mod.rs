//! `byleave hook`: the map, approvals and log for a client's built-in tools.
//!
//! Clients run the call when a hook crashes, hangs or exits with 1. So every way out of here but an allowed call or
//! an unknown tool is exit status 2 with a reason.

mod claude;
mod codex;
mod event;
mod gemini;

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use byleave_gateway::{Connection, Failure, Gateway, Governed, Options};
use byleave_inbox::Notifier;
use byleave_policy::Narrowing;
use byleave_wire::{Exchange, Json, MAX_MESSAGE_BYTES};
use tokio_util::sync::CancellationToken;

use super::run::{credential, host_inbox};
use crate::context::{Context, Finding, block_on};
use event::{Call, Event};

/// Only a call that is still undecided after this long needs an inbox.
const BEFORE_HOSTING: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The client that runs the hook
    #[arg(long, value_enum, default_value_t = Client::Claude)]
    client: Client,
    /// Act as this paired agent, so that the log names it and revoking it stops its built-in tools too
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Block after this many seconds. Keep it under the client's timeout [default: 55 for gemini, else 590]
    #[arg(long, value_name = "SECONDS")]
    deadline: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Client {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let seconds = args.deadline.unwrap_or(if args.client == Client::Gemini {
        55
    } else {
        590
    });
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(Duration::from_secs(seconds));
        block(&format!(
            "no decision came within {seconds} seconds, so the call timed out. \
             `byleave pending` lists what waits for a person"
        ));
    })?;
    match catch_unwind(AssertUnwindSafe(|| answer(&args, context))) {
        Ok(Ok(())) => Ok(Finding::Fine),
        Ok(Err(error)) => block(&format!("{error:#}")),
        Err(_) => block("an internal error stopped the check, so the call is refused"),
    }
}

fn block(reason: &str) -> ! {
    note!("byleave: {reason}");
    std::process::exit(2)
}

fn answer(args: &Args, context: &Context) -> Result<()> {
    let event = Event::read(&read_input()?, args.client, context)?;
    let call = match args.client {
        _ if !event.is_for_built_in_tool => None,
        Client::Claude => claude::call(&event)?,
        Client::Codex => codex::call(&event)?,
        Client::Gemini => gemini::call(&event)?,
    };
    let Some(call) = call else { return Ok(()) };
    let context = Context {
        home: context.home.clone(),
        cwd: event.project.clone(),
        byleave_home: context.byleave_home.clone(),
    };
    let allowed = govern(&call, args.agent.as_deref(), &context)?;
    let rewritten = (allowed != call.arguments).then_some(allowed);
    if rewritten
        .as_ref()
        .is_some_and(|arguments| !call.can_become(arguments))
    {
        bail!(
            "a hook in the map rewrote this call, and {} cannot be given the rewritten arguments",
            event.tool
        );
    }
    let output = match args.client {
        Client::Claude => claude::answer(&event, rewritten),
        Client::Codex => codex::answer(rewritten),
        Client::Gemini => Some(gemini::answer(rewritten)),
    };
    Ok(output.map_or(Ok(()), |output| writeln!(io::stdout(), "{output}"))?)
}

fn read_input() -> Result<Json> {
    let mut input = Vec::new();
    io::stdin()
        .take(MAX_MESSAGE_BYTES as u64 + 1)
        .read_to_end(&mut input)?;
    input.drain(
        ..if input.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        },
    );
    Json::parse(input).context("the hook's input is not JSON; a client sends it on stdin")
}

/// The arguments with which the call may run.
fn govern(call: &Call, agent: Option<&str>, context: &Context) -> Result<Json> {
    let store = context.store()?;
    let reach = Arc::new(Notifier::new(&store, &context.dirs(), None));
    let gateway = Gateway::open(Options {
        store: store.clone(),
        dirs: context.dirs(),
        reach,
        observer: None,
    })?;
    let credential = credential(agent, &store, context)?;
    let connection = Connection {
        credential,
        narrowing: Narrowing::default(),
        server: None,
        gone: CancellationToken::new(),
    };
    block_on(async {
        let inbox = async {
            tokio::time::sleep(BEFORE_HOSTING).await;
            host_inbox(&store, context).await;
            std::future::pending().await
        };
        let exchange = Exchange::default();
        let governed = tokio::select! {
            governed = gateway.govern(&connection, call.row, call.arguments.clone(), &exchange) => governed,
            never = inbox => never,
        };
        gateway.shut_down().await;
        match governed {
            Ok(Governed::Allowed { arguments }) => Ok(arguments),
            Ok(Governed::Stopped(why)) if why.contains("/requests/") => Err(anyhow!(
                "{why} If the link does not open, `byleave inbox` serves it."
            )),
            Ok(Governed::Stopped(why)) => Err(anyhow!(why)),
            Err(Failure::Rpc(error)) => Err(anyhow!(error.message)),
            Err(Failure::Unauthenticated | Failure::InsufficientScope(_)) => {
                Err(anyhow!("the agent has been revoked"))
            }
        }
    })
}
