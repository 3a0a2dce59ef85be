//! The executor that runs calls as functions of the program that embeds the gate.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use byleave_policy::Connection;
use byleave_store::{Clock, Outcome};
use byleave_wire::Json;
use futures_util::FutureExt;
use serde_json::Value;

use super::results::{Reply, error_result};
use crate::authorized::Authorized;
use crate::client::Client;
use crate::config::view::View;
use crate::executor::{Executor, NotReady};
use crate::judged::JudgedCall;
use crate::refused::Refused;

/// Runs one call of an embedded server, and its guard, through the program's function `run`.
pub struct Functions<'a, R> {
    pub server: &'a str,
    pub clock: &'a dyn Clock,
    pub client: &'a Client,
    pub run: R,
}

/// The handle of a call that this process runs itself.
pub struct InProcess(());

/// Whether the map in force leaves this server to a program that embeds the gate.
pub fn is_embedded(view: &View, server: &str) -> bool {
    let entry = view.policy().map().servers.get(server);
    entry.is_some_and(|entry| entry.connection == Connection::Embedded)
}

impl<R, F, E> Functions<'_, R>
where
    R: Fn(String, Value) -> F + Sync,
    F: Future<Output = Result<Value, E>> + Send,
    E: Display,
{
    /// Runs the call, filters its result, and logs how it ended.
    pub async fn execute(&self, authorized: Authorized<InProcess>) -> Result<Reply, Refused> {
        let (InProcess(()), running) = authorized.start().await?;
        let reply = self.reply_to(running.judged()).await;

        // A client that has given a change up never sees its result, and often sends it again.
        // After a cancelled change, such a repeat asks a person.
        let outcome = if self.client.gone.is_cancelled() {
            Outcome::Cancelled
        } else {
            reply.outcome
        };

        running.finish(outcome, &Ok(reply.result.clone())).await;
        Ok(reply)
    }

    async fn reply_to(&self, judged: &JudgedCall) -> Reply {
        let timeout = judged.tool().map_or(Duration::ZERO, |tool| tool.timeout);

        // The gate shares no state with the function, so a panic leaves none of its own half made.
        let running = AssertUnwindSafe(self.result_of(judged)).catch_unwind();

        tokio::select! {
            biased;
            ended = running => match ended {
                Ok(result) => Reply::filtered(judged, result),
                Err(_panic) => Reply::lost(judged, "the tool crashed"),
            },
            () = self.clock.sleep(timeout) => Reply::lost(judged, "the tool did not answer in time"),
        }
    }

    async fn result_of(&self, judged: &JudgedCall) -> Json {
        let call = judged.call();

        match (self.run)(call.name.clone(), call.arguments.to_value()).await {
            Ok(result) => Json::of(&result),
            Err(error) => error_result(&error.to_string()),
        }
    }
}

impl<R, F, E> Executor for Functions<'_, R>
where
    R: Fn(String, Value) -> F + Sync,
    F: Future<Output = Result<Value, E>> + Send,
    E: Display,
{
    type Handle = InProcess;

    const TRACKS_CHANGES: bool = true;
    const RESUME_TOOL: Option<&'static str> = None;

    /// The map can change while the program runs, so this is asked of every call.
    fn serves(&self, view: &View, server: &str) -> bool {
        server == self.server && is_embedded(view, server)
    }

    async fn check_ready(&self, _call: &JudgedCall) -> Result<(), NotReady> {
        Ok(())
    }

    async fn prepare(&self, _call: &JudgedCall) -> Result<InProcess, NotReady> {
        Ok(InProcess(()))
    }

    async fn read_guard(&self, guard: Authorized<InProcess>) -> Option<Json> {
        let reply = self.execute(guard).await.ok()?;

        match reply.outcome {
            Outcome::Ok | Outcome::ToolError => Some(reply.result),
            _ => None,
        }
    }
}
