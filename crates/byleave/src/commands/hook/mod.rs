//! `byleave hook`: the map, approvals and log for a client's built-in tools.
//!
//! Clients run the call when a hook crashes, hangs or exits with status 1. So unless the call is
//! allowed or the tool is unknown, this command always exits with status 2 and a reason.

mod deciding;
#[cfg_attr(not(target_os = "linux"), path = "no_keeper.rs")]
mod keeper;

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use byleave_adapters::{Client, HookCall};
use byleave_wire::MAX_MESSAGE_BYTES;

use crate::context::{Context, Finding, block_on};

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

    if let Some(output) = block_on(deciding::decide(&call, agent, &in_project))? {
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
