//! Takes a built-in call through the gate: the keeper's for a line that may be contained, and
//! otherwise one in this process.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use byleave_adapters::HookCall;
use byleave_gate::{
    Client, ClientTools, Gate, Governed, Options, SecretsNeeded, Session, environment,
};
use byleave_inbox::InboxNotifier;
use byleave_policy::{MachineFacts, Narrowing, Work};
use byleave_wire::Json;

use super::keeper;
use crate::commands::run::host_inbox;
use crate::context::Context;

/// Only a call that is still undecided after this long needs an inbox.
const DELAY_BEFORE_HOSTING: Duration = Duration::from_millis(100);

/// What the judge may know in a hook that has no keeper.
#[derive(Debug, Default)]
struct WithoutKeeper {
    why_not: OnceLock<String>,
}

/// The output that lets the client go on, if it expects any. A refused call is an error.
///
/// The working folder of `context` is the client's project.
pub async fn decide(
    call: &HookCall,
    agent: Option<&str>,
    context: &Context,
) -> Result<Option<Json>> {
    let dirs = context.dirs();

    // A running keeper has the map loaded, so the store need not even be opened here.
    if call.can_be_contained()
        && let Some(running) = keeper::find(&dirs, agent).await
    {
        return keeper::ask(running, call).await;
    }

    let machine = Arc::new(WithoutKeeper::default());
    let gate = open_gate(call, &machine, context)?;

    if call.can_be_contained() && gate.latest_config().policy().work() == Work::Contained {
        match keeper::start(&dirs, agent).await {
            Ok(started) => return keeper::ask(started, call).await,
            Err(why) => machine.why_not.get_or_init(|| why),
        };
    }

    match govern(&gate, call, agent, context).await? {
        Governed::Allowed(arguments) => Ok(call.allow(arguments)?),
        Governed::LeftToClient(arguments) => Ok(call.leave_to_client(arguments)?),
        Governed::Contained(_) => bail!("this line can run only in a sandbox, and there is none"),
    }
}

fn open_gate(call: &HookCall, machine: &Arc<WithoutKeeper>, context: &Context) -> Result<Gate> {
    let store = context.store()?;
    let dirs = context.dirs();
    let notifier = Arc::new(InboxNotifier::new(&store, &dirs, None));

    Ok(Gate::open(Options {
        secrets: SecretsNeeded::IfKeyIsPresent,
        client_rules: call.client_rules(),
        machine: machine.clone(),
        ..Options::new(&store, &dirs, notifier)
    })?)
}

async fn govern(
    gate: &Gate,
    call: &HookCall,
    agent: Option<&str>,
    context: &Context,
) -> Result<Governed> {
    let credential = environment::credential(agent, gate.store(), &context.byleave_home)?;
    let session = Session::named(call.session(), call.project());
    let client = Client::new(credential, Narrowing::default()).in_session(session);

    let inbox = async {
        tokio::time::sleep(DELAY_BEFORE_HOSTING).await;
        host_inbox(gate.store(), context).await;
        std::future::pending().await
    };

    let arguments = call.arguments().clone();
    let governed = tokio::select! {
        governed = ClientTools::govern(gate, &client, call.tool(), arguments) => governed,
        never = inbox => never,
        never = gate.watch() => match never {},
    };
    gate.shut_down().await;

    Ok(governed?)
}

impl MachineFacts for WithoutKeeper {
    fn can_contain(&self) -> Result<(), String> {
        match self.why_not.get() {
            Some(why) => Err(why.clone()),
            None => Err("the client cannot be made to run this tool's lines there".to_owned()),
        }
    }

    fn search_path(&self) -> Option<Vec<PathBuf>> {
        let path = std::env::var_os("PATH")?;
        Some(std::env::split_paths(&path).collect())
    }
}
