//! The executor for a client's built-in tools, which the client runs itself.

use std::io;

use byleave_journal::JournalError;
use byleave_policy::{BUILTIN, CONNECT, Placement};
use byleave_store::Outcome;
use byleave_wire::{Json, object};

use crate::authorized::Authorized;
use crate::call::Call;
use crate::client::Client;
use crate::config::view::View;
use crate::contained::ContainedLine;
use crate::executor::{Executor, NotReady};
use crate::gate::Gate;
use crate::hand_over::HandOver;
use crate::holding::{Holder, Silently};
use crate::judged::JudgedCall;
use crate::refusal::Refusal;
use crate::refused::Refused;

/// Stands for a client that asks before it runs one of its own tools.
pub struct ClientTools;

/// A built-in call that may run. The arguments are those that were judged, which a hook in the map
/// may have rewritten.
pub enum Governed {
    /// The client runs it, with these arguments.
    Allowed(Json),
    /// The client's own prompts and sandbox decide whether it runs with these arguments.
    LeftToClient(Json),
    /// It is a shell line that may run only in the sandbox.
    Contained(Box<ContainedLine>),
}

/// Why a built-in call must not run. The message is for the agent.
#[derive(Debug, thiserror::Error)]
pub enum Blocked {
    #[error("{}", explain(.0))]
    Refused(Refused),
    #[error("{0}")]
    TemporaryFiles(io::Error),
    #[error("{0}, so the edit is refused")]
    Unjournalled(JournalError),
    #[error("a hook in the map rewrote the host, and a connection cannot be redirected")]
    Rewritten,
}

impl ClientTools {
    /// Judges, holds and records a call of a built-in tool.
    pub async fn govern(
        gate: &Gate,
        client: &Client,
        tool: &str,
        arguments: Json,
    ) -> Result<Governed, Blocked> {
        let call = Call::tool(BUILTIN, tool, arguments);
        let authorization = gate.authorize_and_hold(client, call, &Self, &Silently);
        let authorized = authorization.await.or_release().await?;

        let decision = authorized.judged().decision();
        decision.temporary.link().map_err(Blocked::TemporaryFiles)?;

        let facts = gate
            .facts()
            .map_err(|error| Blocked::Unjournalled(error.into()))?;
        if let Some(journalling) = authorized.journal_edit(&client.session, facts) {
            journalling.await.map_err(Blocked::Unjournalled)?;
        }

        match decision.placement.clone() {
            Placement::Contained { opened } => {
                let line = ContainedLine {
                    gate: gate.clone(),
                    client: client.clone(),
                    authorized,
                    opened,
                };
                Ok(Governed::Contained(Box::new(line)))
            }
            Placement::LeftToClient => Ok(Governed::LeftToClient(hand_over(authorized).await?)),
            Placement::Direct | Placement::Outside => {
                Ok(Governed::Allowed(hand_over(authorized).await?))
            }
        }
    }

    /// Judges, holds and records a contained command's connection to `host`, which has its port.
    pub async fn connect(
        gate: &Gate,
        client: &Client,
        host: &str,
        holder: &impl Holder,
    ) -> Result<(), Blocked> {
        let call = Call::tool(BUILTIN, CONNECT, object! { "host" => host });
        let authorization = gate.authorize_and_hold(client, call, &Self, holder);
        let authorized = authorization.await.or_release().await?;

        // Only the host that was asked for can be connected to, so a rewrite cannot be followed.
        let judged_host = authorized.judged().call().arguments.get_str("host");
        if judged_host.as_deref() != Some(host) {
            return Err(Blocked::Rewritten);
        }

        hand_over(authorized).await?;
        Ok(())
    }
}

/// Checks the permission once more, and returns the arguments. The client says nothing afterwards.
async fn hand_over(authorized: Authorized<HandOver>) -> Result<Json, Blocked> {
    let (HandOver(()), running) = authorized.start().await?;
    let arguments = running.judged().call().arguments.clone();

    running
        .finish(Outcome::HandedOver, &Ok(Json::default()))
        .await;

    Ok(arguments)
}

impl From<Refused> for Blocked {
    fn from(refused: Refused) -> Self {
        Self::Refused(refused)
    }
}

fn explain(refused: &Refused) -> String {
    let message = refused.message();

    if matches!(refused.refusal(), Refusal::Unauthenticated) {
        return "the agent has been revoked".to_owned();
    }

    // The process that asks may be the one that hosts the inbox, and may end soon.
    if refused.url().is_some() {
        return format!("{message} If the link does not open, `byleave inbox` serves it.");
    }

    message.to_owned()
}

impl Executor for ClientTools {
    type Handle = HandOver;

    // A contained line's outcome is known, but running a build or a server again is no repeat that
    // a person should be asked about. The journal can take it back.
    const TRACKS_CHANGES: bool = false;
    const RESUME_TOOL: Option<&'static str> = None;

    fn serves(&self, _view: &View, server: &str) -> bool {
        server == BUILTIN
    }

    async fn check_ready(&self, _call: &JudgedCall) -> Result<(), NotReady> {
        Ok(())
    }

    async fn prepare(&self, _call: &JudgedCall) -> Result<HandOver, NotReady> {
        Ok(HandOver(()))
    }

    /// A client runs only what its model has asked for, so it cannot be made to run a guard.
    async fn read_guard(&self, _guard: Authorized<HandOver>) -> Option<Json> {
        None
    }
}
