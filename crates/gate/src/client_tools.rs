//! The executor for a client's built-in tools, which the client runs itself.

use byleave_policy::BUILTIN;
use byleave_store::Outcome;
use byleave_wire::Json;

use crate::authorized::Authorized;
use crate::call::Call;
use crate::client::Client;
use crate::config::view::View;
use crate::executor::{Executor, NotReady};
use crate::gate::Gate;
use crate::holding::Silently;
use crate::judged::JudgedCall;
use crate::refused::Refused;

/// Stands for a client that asks before it runs one of its own tools, and says nothing afterwards.
pub struct ClientTools;

/// The handle of a call that is handed back to its client.
pub struct HandOver(());

impl ClientTools {
    /// Judges, holds and records a call of a built-in tool.
    ///
    /// It returns the arguments with which the client may run it, which a hook may have rewritten.
    pub async fn govern(
        gate: &Gate,
        client: &Client,
        tool: &str,
        arguments: Json,
    ) -> Result<Json, Refused> {
        let call = Call::tool(BUILTIN, tool, arguments);
        let authorization = gate.authorize_and_hold(client, call, &Self, &Silently);
        let authorized = authorization.await.or_release().await?;

        let (HandOver(()), running) = authorized.start().await?;
        let arguments = running.judged().call().arguments.clone();
        running
            .finish(Outcome::HandedOver, &Ok(Json::default()))
            .await;

        Ok(arguments)
    }
}

impl Executor for ClientTools {
    type Handle = HandOver;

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
