//! The executor that runs calls on MCP servers.

use std::sync::Arc;

use byleave_gate::{Authorized, Call, Executor, JudgedCall, NotReady, Outcome, Refused, View};
use byleave_wire::{Exchange, Json};

use crate::connection::Connection;
use crate::delivery::deliver;
use crate::own_tools::RESUME_TOOL;
use crate::request::RequestContext;
use crate::results::reply::Reply;
use crate::servers::confinement::SandboxExtension;
use crate::servers::running::RunningServer;
use crate::shared::Shared;

/// Runs one connection's calls on the servers that it is connected to.
pub struct McpServers<'a> {
    shared: &'a Arc<Shared>,
    connection: &'a Connection,
}

/// Authorizes and delivers a call that never asks a person, such as a list or a subscription.
pub async fn forward(request: &RequestContext<'_>, mut call: Call) -> Result<Reply, Refused> {
    call.traceparent = request.traceparent();

    let executor = McpServers::of(request);
    let client = &request.connection.client;
    let authorization = request.gate().authorize(client, &call, &executor).await;

    Ok(deliver(request, authorization.or_release().await?).await)
}

impl<'a> McpServers<'a> {
    pub fn of(request: &RequestContext<'a>) -> Self {
        Self {
            shared: request.shared,
            connection: request.connection,
        }
    }
}

impl Executor for McpServers<'_> {
    type Handle = Arc<RunningServer>;

    const TRACKS_CHANGES: bool = true;
    const RESUME_TOOL: Option<&'static str> = Some(RESUME_TOOL);

    fn serves(&self, view: &View, server: &str) -> bool {
        let entry = view.policy().map().servers.get(server);
        self.connection.includes(server) && entry.is_some_and(|entry| entry.is_proxied())
    }

    async fn check_ready(&self, judged: &JudgedCall) -> Result<(), NotReady> {
        let server = self
            .shared
            .servers
            .get(judged.view(), &judged.call().server)?;
        server.ready_for(judged).await
    }

    async fn prepare(&self, judged: &JudgedCall) -> Result<Self::Handle, NotReady> {
        let pool = &self.shared.servers;
        let view = judged.view();
        let name = &judged.call().server;

        let server = match SandboxExtension::needed_by(judged) {
            Some(extension) => pool.start_for_one_call(view, name, extension)?,
            None => pool.get(view, name)?,
        };

        server.ready_for(judged).await?;
        Ok(server)
    }

    async fn read_guard(&self, guard: Authorized<Self::Handle>) -> Option<Json> {
        // With an empty exchange, the server can ask the client nothing.
        let exchange = Exchange::default();
        let request = RequestContext::internal(self.shared, self.connection, &exchange);
        let reply = deliver(&request, guard).await;

        match reply.outcome {
            Outcome::Ok | Outcome::ToolError => reply.answer.ok(),
            _ => None,
        }
    }
}
