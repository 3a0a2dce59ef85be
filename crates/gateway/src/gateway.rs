//! The gateway as its edges see it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use byleave_auth::Credential;
use byleave_policy::{Dirs, Narrowing, Settings};
use byleave_store::Store;
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Digest, Exchange, Json, Method, RpcError};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::approvals::waiters::Waiters;
use crate::doubts::Doubts;
use crate::outside::{Observer, Reach};
use crate::pipeline::{Turn, Unfinished};
use crate::rates::Rates;
use crate::servers::Servers;
use crate::snapshot::{Live, StartError};
use crate::{catalog, listen, pipeline};

/// How soon an idle connection hears of a change. A call never relies on it.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

/// How long shutting down waits for a plan to end or be taken back.
const LAST_CHORES: Duration = Duration::from_secs(10);

pub struct Options {
    pub store: Store,
    pub dirs: Dirs,
    pub reach: Arc<dyn Reach>,
    pub observer: Option<Arc<dyn Observer>>,
}

/// Who a client proved to be, and how it narrowed itself.
#[derive(Clone)]
pub struct Connection {
    pub credential: Credential,
    pub narrowing: Narrowing,
    /// One server under its own names, or all of them together.
    pub server: Option<String>,
    /// Cancelled when the client has left. A running call goes on, and a held one never starts.
    pub gone: CancellationToken,
}

#[derive(Clone, Debug)]
pub enum Failure {
    Rpc(RpcError),
    Unauthenticated,
    /// The capabilities that an OAuth client could ask its person for.
    InsufficientScope(Vec<String>),
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        Self::Rpc(error)
    }
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        tracing::error!("{error}");
        RpcError::new(
            INTERNAL_ERROR,
            "byleave cannot read its map or its store, so it refuses. Its diagnostics say why.",
        )
        .into()
    }
}

/// The answer for a call that the client runs itself.
pub enum Governed {
    /// It has been recorded, and may run with these arguments, which a hook may have rewritten.
    Allowed { arguments: Json },
    /// Why not, in words for the agent.
    Stopped(String),
}

#[derive(Clone)]
pub struct Gateway(Arc<Parts>);

pub struct Parts {
    pub(crate) options: Options,
    pub(crate) live: Live,
    pub(crate) servers: Servers,
    pub(crate) rates: Rates,
    pub(crate) unstored_doubts: Mutex<Doubts>,
    pub(crate) unfinished: Unfinished,
    pub(crate) waiters: Arc<Waiters>,
    /// Work that outlives its caller: the records of cancelled calls, and plans being taken back.
    pub(crate) chores: TaskTracker,
}

impl Deref for Gateway {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Gateway {
    /// Loads the map in force. It blocks, and starts no server.
    pub fn open(options: Options) -> Result<Self, StartError> {
        let live = Live::load(&options.store, &options.dirs)?;
        let waiters = Waiters::new(&options.store);
        Ok(Self(Arc::new(Parts {
            options,
            live,
            servers: Servers::default(),
            rates: Rates::default(),
            unstored_doubts: Mutex::default(),
            unfinished: Unfinished::until_now(),
            waiters,
            chores: TaskTracker::new(),
        })))
    }

    /// Follows changes to the map, people and grants, so that open streams hear of them. It never returns.
    pub async fn watch(&self) {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            self.live.snapshot().look_at_files();
            if let Ok(snapshot) = self.live.fresh().await {
                self.servers.retire_outdated(&snapshot);
            }
        }
    }

    pub fn settings(&self) -> Settings {
        self.live.snapshot().policy().map().settings.clone()
    }

    /// Starts this connection's servers in the background.
    pub async fn start_servers(&self, connection: &Connection) -> Result<(), Failure> {
        let view = self.live.identify(connection).await?;
        for server in view.servers() {
            // One that cannot start says why when it is called.
            let _ = self
                .servers
                .of(&view, server)
                .inspect(|running| running.start());
        }
        Ok(())
    }

    /// Stops every server, and writes the last outcomes.
    pub async fn shut_down(&self) {
        self.chores.close();
        if tokio::time::timeout(LAST_CHORES, self.chores.wait())
            .await
            .is_err()
        {
            tracing::warn!("a plan was still running: `byleave_resume` will say how far it came");
        }
        self.servers.stop().await;
        self.options.store.flush().await;
    }

    /// For work that must end even if its call is dropped. `None` once the runtime has gone.
    pub(crate) fn spawn_chore(
        &self,
        chore: impl Future<Output = ()> + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        Some(
            self.chores
                .spawn_on(chore, &tokio::runtime::Handle::try_current().ok()?),
        )
    }

    /// Who this is. The digest stays the same when the same agent comes with a new token.
    pub async fn identify(&self, connection: &Connection) -> Result<Digest, Failure> {
        match self.live.known(connection) {
            Some(view) => Ok(view.owner),
            None => Ok(self.live.identify(connection).await?.owner),
        }
    }

    /// Boxed, so that the pipeline is compiled once, here, and its state is never moved.
    pub fn handle<'a>(
        &'a self,
        connection: &'a Connection,
        method: Method,
        params: Json,
        exchange: &'a Exchange,
    ) -> BoxFuture<'a, Result<Json, Failure>> {
        match method {
            Method::Discover
            | Method::ListTools
            | Method::ListPrompts
            | Method::ListResourceTemplates => Box::pin(async move {
                self.live.fresh().await?;
                Ok(catalog::answer(
                    &*self.live.identify(connection).await?,
                    method,
                    &params,
                )?)
            }),
            Method::Listen => Box::pin(listen::listen(self, connection, params, exchange)),
            _ => Box::pin(pipeline::run(self, connection, method, params, exchange)),
        }
    }

    /// Judges, asks about and records a call to one of the client's built-in tools.
    pub fn govern<'a>(
        &'a self,
        connection: &'a Connection,
        tool: &'a str,
        arguments: Json,
        exchange: &'a Exchange,
    ) -> BoxFuture<'a, Result<Governed, Failure>> {
        Box::pin(pipeline::govern(
            self, connection, tool, arguments, exchange,
        ))
    }

    /// Logs a request that an edge turned away itself.
    pub async fn refuse(&self, connection: &Connection, method: &str, why: &str) {
        if let Ok(turn) = Turn::begin(
            self,
            connection,
            Method::CallTool,
            &Json::default(),
            &Exchange::default(),
        )
        .await
        {
            turn.record_unreadable(method, why).await;
        }
    }

    /// The input schema of a listed tool.
    pub fn input_schema(&self, connection: &Connection, tool: &str) -> Option<Json> {
        self.live
            .known(connection)?
            .tool(tool)?
            .definition
            .get("inputSchema")
    }
}
