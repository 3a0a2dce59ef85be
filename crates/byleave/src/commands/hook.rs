//! `byleave hook`: the map, approvals and log for a client's built-in tools.
//!
//! Clients run the call when a hook crashes, hangs or exits with status 1. So unless the call is
//! allowed or the tool is unknown, this command always exits with status 2 and a reason.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use byleave_adapters::{Client, HookCall};
use byleave_gate::{ClientTools, Gate, Options, Refusal, Refused, SecretsNeeded, environment};
use byleave_inbox::InboxNotifier;
use byleave_policy::Narrowing;
use byleave_wire::{Json, MAX_MESSAGE_BYTES};

use super::run::host_inbox;
use crate::context::{Context, Finding, block_on};

/// Only a call that is still undecided after this long needs an inbox.
const DELAY_BEFORE_HOSTING: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The client that runs the hook
    #[arg(long, value_enum, default_value_t = ClientName::Claude)]
    client: ClientName,
    /// Act as this paired agent, so that the log names it and revoking it stops its built-in tools
    /// too
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Block after this many seconds. Keep it under the client's timeout [default: 55 for gemini,
    /// else 590]
    #[arg(long, value_name = "SECONDS")]
    deadline: Option<u64>,
}

/// A client as `--client` spells it.
#[derive(Clone, Copy, clap::ValueEnum)]
enum ClientName {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

impl From<ClientName> for Client {
    fn from(name: ClientName) -> Self {
        match name {
            ClientName::Claude => Self::ClaudeCode,
            ClientName::Codex => Self::Codex,
            ClientName::Gemini => Self::Gemini,
            ClientName::Opencode => Self::Opencode,
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let client = Client::from(args.client);
    let deadline = match args.deadline {
        Some(seconds) => Duration::from_secs(seconds),
        None => client.default_deadline(),
    };
    block_after(deadline)?;

    let answering = AssertUnwindSafe(|| answer(client, args.agent.as_deref(), context));
    match catch_unwind(answering) {
        Ok(Ok(())) => Ok(Finding::Fine),
        Ok(Err(error)) => block(&format!("{error:#}")),
        Err(_) => block("an internal error stopped the check, so the call is refused"),
    }
}

/// Blocks the call at the deadline, whatever the main thread is doing by then.
fn block_after(deadline: Duration) -> io::Result<()> {
    thread::Builder::new().spawn(move || {
        thread::sleep(deadline);

        block(&format!(
            "no decision came within {} seconds, so the call timed out. \
             `byleave pending` lists what waits for a person",
            deadline.as_secs()
        ));
    })?;

    Ok(())
}

/// Ends the process in the one way that every client takes as a refusal.
fn block(reason: &str) -> ! {
    note!("byleave: {reason}");
    std::process::exit(2)
}

/// Reads the client's event and prints the answer. A refused call is an error.
fn answer(client: Client, agent: Option<&str>, context: &Context) -> Result<()> {
    let Some(call) = HookCall::parse(client, read_input()?, &context.dirs())? else {
        return Ok(());
    };

    let in_project = Context {
        cwd: call.project().to_owned(),
        ..context.clone()
    };
    let allowed = govern(&call, agent, &in_project)?;

    if let Some(output) = call.allow(allowed)? {
        writeln!(io::stdout(), "{output}")?;
    }
    Ok(())
}

/// Reads one byte past the limit, so that longer input is refused and not cut short.
fn read_input() -> io::Result<Vec<u8>> {
    let limit = MAX_MESSAGE_BYTES as u64 + 1;

    let mut input = Vec::new();
    io::stdin().take(limit).read_to_end(&mut input)?;
    Ok(input)
}

/// The arguments with which the call may run.
fn govern(call: &HookCall, agent: Option<&str>, context: &Context) -> Result<Json> {
    let store = context.store()?;
    let dirs = context.dirs();
    let notifier = Arc::new(InboxNotifier::new(&store, &dirs, None));
    let gate = Gate::open(Options {
        secrets: SecretsNeeded::IfKeyIsPresent,
        client_rules: call.client_rules(),
        ..Options::new(&store, &dirs, notifier)
    })?;

    let credential = environment::credential(agent, &store, &dirs.byleave_home)?;
    let client = byleave_gate::Client::new(credential, Narrowing::default());

    block_on(async {
        let inbox = async {
            tokio::time::sleep(DELAY_BEFORE_HOSTING).await;
            host_inbox(&store, context).await;
            std::future::pending().await
        };

        let arguments = call.arguments().clone();
        let governed = tokio::select! {
            governed = ClientTools::govern(&gate, &client, call.tool(), arguments) => governed,
            never = inbox => never,
            never = gate.watch() => match never {},
        };
        gate.shut_down().await;

        governed.map_err(|refused| anyhow!(explain(&refused)))
    })
}

/// The reason that the client shows its agent.
fn explain(refused: &Refused) -> String {
    let message = refused.message();

    if matches!(refused.refusal(), Refusal::Unauthenticated) {
        return "the agent has been revoked".to_owned();
    }

    // This process may be the one that hosts the inbox, and it is about to end.
    if refused.url().is_some() {
        return format!("{message} If the link does not open, `byleave inbox` serves it.");
    }

    message.to_owned()
}
