//! The proxy as the transports see it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_gate::{Call, Gate, Operation, Refusal};
use byleave_policy::Settings;
use byleave_wire::{Digest, Exchange, Json, Method};
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::listen::listener::listen;
use crate::listings::Listings;
use crate::request::RequestContext;
use crate::servers::pool::ServerPool;
use crate::shared::Shared;
use crate::{catalog, fingerprint, handling, rounds};

/// How long shutting down waits for a plan to end or to be taken back.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

/// Serves MCP requests from the servers of a map, through a gate. Clones share one proxy.
#[derive(Clone)]
pub struct Proxy {
    shared: Arc<Shared>,
}

impl Proxy {
    /// A proxy in front of this gate. It starts no server until one is needed.
    pub fn new(gate: Gate) -> Self {
        let shared = Arc::new(Shared {
            servers: ServerPool::new(&gate),
            gate,
            listings: Listings::default(),
            background_tasks: TaskTracker::new(),
            is_trial: AtomicBool::new(false),
        });

        Self { shared }
    }

    /// Says that the client only tries the proxy out. Its name then becomes no agent's fingerprint.
    pub fn mark_as_trial(&self) {
        self.shared.is_trial.store(true, Ordering::Relaxed);
    }

    /// Answers one request, in the stateless revision. Dropping the future cancels it.
    ///
    /// The future is boxed, so that all of this is compiled once and its state is never moved.
    pub fn handle<'a>(
        &'a self,
        connection: &'a Connection,
        method: Method,
        params: Json,
        exchange: &'a Exchange,
    ) -> BoxFuture<'a, Result<Json, Failure>> {
        let request = RequestContext::new(&self.shared, connection, exchange, method, params);

        match method {
            Method::Discover
            | Method::ListTools
            | Method::ListPrompts
            | Method::ListResourceTemplates => Box::pin(answer_from_pins(request)),
            Method::Listen => Box::pin(open_stream(request)),
            _ => Box::pin(answer_from_server(request)),
        }
    }

    /// Who is connected. The digest stays the same when the same agent comes with a new token.
    pub async fn identify(&self, connection: &Connection) -> Result<Digest, Failure> {
        let Shared { gate, listings, .. } = &*self.shared;

        let listing = match listings.cached(gate, connection) {
            Some(listing) => listing,
            None => Box::pin(listings.fresh(gate, connection)).await?,
        };

        Ok(listing.view.principal)
    }

    /// Logs a message that a transport has turned away itself.
    pub async fn refuse(&self, connection: &Connection, method: &str, why: &str) {
        let server = connection.server.as_deref().unwrap_or_default();
        let operation = Operation::Unreadable(method.to_owned());
        let call = Call::new(operation, server, "", Json::default());

        let refusal = Refusal::Malformed(why.to_owned());
        let refusing = self.shared.gate.refuse(&connection.client, &call, refusal);
        Box::pin(refusing).await;
    }

    /// The input schema of a tool that is listed to this connection.
    pub fn input_schema(&self, connection: &Connection, tool: &str) -> Option<Json> {
        let listing = self.shared.listings.cached(&self.shared.gate, connection)?;
        listing.tool(tool)?.definition.get("inputSchema")
    }

    /// Ends a round that its client will not answer, and cancels the call if its server is
    /// holding it open. This does not wait, so `Drop` can call it.
    pub fn abandon_round(&self, connection: &Connection, state: &str) {
        let Ok(runtime) = Handle::try_current() else {
            return;
        };

        if rounds::is_round_id(state) {
            let abandoning = abandon(
                Arc::clone(&self.shared),
                connection.clone(),
                state.to_owned(),
            );
            self.shared.background_tasks.spawn_on(abandoning, &runtime);
        }
    }

    /// Starts this connection's servers in the background.
    pub async fn start_servers(&self, connection: &Connection) -> Result<(), Failure> {
        let listing = self
            .shared
            .listings
            .fresh(&self.shared.gate, connection)
            .await?;

        for name in listing.servers() {
            // A server that cannot start says why when it is called.
            if let Ok(server) = self.shared.servers.get(&listing.view, name) {
                server.start();
            }
        }

        Ok(())
    }

    /// The settings of the map in force.
    pub fn settings(&self) -> Settings {
        let config = self.shared.gate.latest_config();
        config.policy().map().settings.clone()
    }

    /// Follows changes of the configuration, for open streams, held calls and running servers.
    /// It never returns.
    pub async fn watch(&self) -> Infallible {
        let gate = &self.shared.gate;

        let retiring = async {
            loop {
                let config = gate.latest_config();
                self.shared.servers.retire_outdated(&config);
                gate.config_replaced(&config).await;
            }
        };

        tokio::select! {
            never = gate.watch() => never,
            never = retiring => never,
        }
    }

    /// Lets running plans end, stops every server, and writes the last records.
    pub async fn shut_down(&self) {
        let tasks = &self.shared.background_tasks;
        tasks.close();

        let wait_for_plans = || tokio::time::timeout(SHUTDOWN_WAIT, tasks.wait());
        let _ = wait_for_plans().await;

        // A step that is still running ends with its server, and its plan then restores its files.
        self.shared.servers.stop().await;
        if wait_for_plans().await.is_err() {
            tracing::warn!("a plan was still running: `byleave_resume` will say how far it came");
        }

        self.shared.gate.shut_down().await;
    }
}

async fn answer_from_pins(request: RequestContext<'_>) -> Result<Json, Failure> {
    let listing = request.fresh_listing().await?;
    Ok(catalog::answer(&listing, request.method, &request.params)?)
}

async fn open_stream(request: RequestContext<'_>) -> Result<Json, Failure> {
    let listing = handling::fresh_listing(&request).await?;
    fingerprint::note_client(&request, &listing).await;

    listen(&request, listing).await
}

async fn answer_from_server(request: RequestContext<'_>) -> Result<Json, Failure> {
    let result = handling::handle(&request).await?;

    let Some(params) = rounds::with_early_answers(&request.params, &result) else {
        return Ok(result);
    };

    let next_round = RequestContext::new(
        request.shared,
        request.connection,
        request.exchange,
        request.method,
        params,
    );
    Box::pin(handling::handle(&next_round)).await
}

async fn abandon(shared: Arc<Shared>, connection: Connection, round_id: String) {
    if let Ok(Some(round)) = shared.gate.abandon_round(&round_id).await
        && let Ok(view) = shared.gate.fresh_view(&connection.client).await
        && let Ok(server) = shared.servers.get(&view, &round.server)
    {
        server.abandon(round.server_state.as_ref());
    }
}
