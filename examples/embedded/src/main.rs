//! An MCP server with byleave's gate inside it. It serves one client on stdio: the paired agent
//! that its argument names, or else the local owner.

mod ledger;

use std::sync::Arc;

use byleave_gate::EmbeddedGate;
use byleave_inbox::InboxNotifier;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{copy, duplex, stdin, stdout};
use tracing_subscriber::filter::LevelFilter;

const PIPE_BYTES: usize = 64 * 1024;

struct Server {
    gate: Arc<EmbeddedGate>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let visible = self.gate.list_tools().await.map_err(internal_error)?;

        let tools = serde_json::from_value(Value::Array(visible)).map_err(internal_error)?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();

        // Only the gate calls `ledger::run`, and only for a call that it has authorized and logged.
        let result = self
            .gate
            .call_tool(&request.name, arguments, context.ct, ledger::run)
            .await
            .map_err(|unknown| ErrorData::invalid_params(unknown.to_string(), None))?;

        let result: CallToolResult = serde_json::from_value(result).map_err(internal_error)?;
        Ok(result.into())
    }
}

fn internal_error(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(LevelFilter::WARN)
        .with_writer(std::io::stderr)
        .init();

    let agent = std::env::args().nth(1);
    let notifier = |store: &_, dirs: &_| InboxNotifier::new(store, dirs, None);
    let gate = EmbeddedGate::open("ledger", &ledger::tools(), agent.as_deref(), notifier).await?;
    let gate = Arc::new(gate);

    let server = Server {
        gate: Arc::clone(&gate),
    };

    // When its input ends, rmcp lets calls go on for some seconds. A held call must not start once
    // its client has left, so this watches for the end of the input itself, and then cancels them.
    let (input, mut pipe) = duplex(PIPE_BYTES);
    let reading = tokio::spawn(async move { copy(&mut stdin(), &mut pipe).await });
    let service = server.serve((input, stdout())).await?;
    let _ = reading.await;
    service.cancel().await?;

    gate.shut_down().await;
    Ok(())
}
