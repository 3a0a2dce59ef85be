//! The gate as a library, for a program that checks the calls of its own tools.
//!
//! `examples/embedded` is a whole server that uses it.

mod functions;
mod results;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use byleave_policy::{Dirs, Narrowing, Pins};
use byleave_store::{Store, StoreError};
use byleave_wire::{Catalog, Json, JsonError};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::functions::{Functions, is_embedded};
use crate::audit::shortened;
use crate::call::Call;
use crate::client::Client;
use crate::config::error::{ConfigError, IdentifyError};
use crate::environment::{self, EnvironmentError};
use crate::gate::{Gate, Options};
use crate::holding::Silently;
use crate::notifier::Notifier;
use crate::refusal::Refusal;
use crate::refused::Refused;
use crate::session::Session;

/// The gate in front of one program's own tools, for one client.
///
/// It uses the map, the approvals and the log that the `byleave` command uses. Definitions,
/// arguments and results are JSON in MCP's shapes, so it fits any MCP library.
pub struct EmbeddedGate {
    gate: Gate,
    client: Client,
    server: String,
    /// Follows the configuration, so that a held call hears of a revocation.
    _watcher: AbortOnDropHandle<Infallible>,
}

/// Why an [`EmbeddedGate`] could not be opened. The message is for the operator.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "the applied map has no embedded server {0}: give `[servers.{0}]` the key \
         `embedded = true`, and run `byleave apply`"
    )]
    NotEmbedded(String),
    #[error("this agent or person may not use {0}; `byleave agents` lists each agent's servers")]
    NotPermitted(String),
    #[error("the tool definition at index {0} needs a string `name` and an object `inputSchema`")]
    BadDefinition(usize),
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Identify(#[from] IdentifyError),
}

/// Why no tools can be listed. The message is safe to give to the client.
#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error("the agent has been revoked")]
    Revoked,
    #[error("byleave cannot read its map or its store, so it refuses. Its diagnostics say why.")]
    ConfigUnavailable,
    #[error("a tool's definition cannot be listed safely: {0}")]
    Unlistable(#[from] JsonError),
}

/// The client has called a tool that does not exist, or that it may not see.
///
/// MCP answers this with the protocol error for invalid params.
#[derive(Debug, thiserror::Error)]
#[error("Unknown tool: {0}")]
pub struct UnknownTool(String);

impl EmbeddedGate {
    /// Opens the gate for the map's embedded `server`, whose tools have these definitions.
    ///
    /// The client is the paired `agent`, or without one the local owner, as for `byleave run`.
    /// `notifier` makes what tells approvers of a request. Call this at the program's start, since
    /// it blocks while it reads the store.
    pub async fn open<N: Notifier + 'static>(
        server: &str,
        tools: &[Value],
        agent: Option<&str>,
        notifier: impl FnOnce(&Store, &Dirs) -> N,
    ) -> Result<Self, OpenError> {
        let dirs = environment::dirs()?;
        let store = environment::open_store(&dirs.byleave_home)?;
        let credential = environment::credential(agent, &store, &dirs.byleave_home)?;

        let options = Options::new(&store, &dirs, Arc::new(notifier(&store, &dirs)));
        let session = Session::for_connection(Some(&dirs.cwd));
        let client = Client::new(credential, Narrowing::default()).in_session(session);

        Self::open_with(server, tools, options, client).await
    }

    /// The definitions of the tools that the client may see now, as it may see them.
    pub async fn list_tools(&self) -> Result<Vec<Value>, ListError> {
        let view = match self.gate.fresh_view(&self.client).await {
            Ok(view) => view,
            Err(IdentifyError::Unauthenticated) => return Err(ListError::Revoked),
            Err(IdentifyError::Config(error)) => {
                tracing::error!("{error}");
                return Err(ListError::ConfigUnavailable);
            }
        };

        if !is_embedded(&view, &self.server) {
            return Ok(Vec::new());
        }

        let policy = view.policy();
        let mut definitions = Vec::new();

        for tool in policy.tools(&view.caller, &self.server) {
            let listed = policy.listed(&view.caller, &tool);
            let sanitised = view.config.sanitiser.json(&listed)?;
            definitions.push(sanitised.to_value());
        }

        Ok(definitions)
    }

    /// Judges, holds and logs one call, and returns the tool result to give to the client.
    ///
    /// `run` is given a tool's name and the arguments that were judged, and returns that tool's
    /// result. It is called only for what the gate has authorized: this call, at most once, and
    /// the read that guards it. A refusal, an error and a panic all become error results.
    ///
    /// Cancel `cancelled` when the client gives the call up. A held call then never starts.
    pub async fn call_tool<F, E>(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancelled: CancellationToken,
        run: impl Fn(String, Value) -> F + Sync,
    ) -> Result<Value, UnknownTool>
    where
        F: Future<Output = Result<Value, E>> + Send,
        E: Display,
    {
        let client = Client {
            gone: cancelled,
            ..self.client.clone()
        };
        let functions = Functions {
            server: &self.server,
            clock: self.gate.store().clock(),
            client: &client,
            run,
        };

        let authorized = match self.read_call(tool, arguments).await {
            Ok(call) => {
                let holding = self
                    .gate
                    .authorize_and_hold(&client, call, &functions, &Silently);
                holding.await.or_release().await
            }
            Err(refused) => Err(refused),
        };

        let reply = match authorized {
            Ok(authorized) => functions.execute(authorized).await,
            Err(refused) => Err(refused),
        };

        match reply {
            Ok(reply) => Ok(reply.result.to_value()),
            Err(refused) => match refused.refusal() {
                Refusal::Hidden { .. } => Err(UnknownTool(shortened(tool))),
                _ => Ok(refused.to_tool_result().to_value()),
            },
        }
    }

    /// Writes the records that are still queued. Call it before the program ends.
    pub async fn shut_down(&self) {
        self.gate.shut_down().await;
    }

    async fn open_with(
        server: &str,
        tools: &[Value],
        options: Options,
        client: Client,
    ) -> Result<Self, OpenError> {
        let gate = Gate::open(Options {
            embedded_tools: Pins::from([(server.to_owned(), catalog_of(tools)?)]),
            ..options
        })?;

        let view = gate.fresh_view(&client).await?;
        if !is_embedded(&view, server) {
            return Err(OpenError::NotEmbedded(server.to_owned()));
        }
        if !view.policy().sees_server(&view.caller, server) {
            return Err(OpenError::NotPermitted(server.to_owned()));
        }

        let watched = gate.clone();
        let watcher = tokio::spawn(async move { watched.watch().await });

        Ok(Self {
            gate,
            client,
            server: server.to_owned(),
            _watcher: AbortOnDropHandle::new(watcher),
        })
    }

    /// Holds the arguments to the limits that byleave sets on any JSON from a client.
    async fn read_call(&self, tool: &str, arguments: Map<String, Value>) -> Result<Call, Refused> {
        match Json::parse(Value::Object(arguments).to_string()) {
            Ok(arguments) => Ok(Call::tool(&self.server, tool, arguments)),
            Err(error) => {
                let call = Call::tool(&self.server, tool, Json::default());
                let refusal = Refusal::Malformed(error.to_string());
                Err(self.gate.refuse(&self.client, &call, refusal).await)
            }
        }
    }
}

fn catalog_of(tools: &[Value]) -> Result<Catalog, OpenError> {
    let mut catalog = Catalog::default();

    for (index, definition) in tools.iter().enumerate() {
        if !definition["name"].is_string() || !definition["inputSchema"].is_object() {
            return Err(OpenError::BadDefinition(index));
        }

        catalog.tools.push(Json::of(definition));
    }

    Ok(catalog)
}
