//! One process's gate, with the least that it needs around it.

use std::error::Error;
use std::io;
use std::sync::Arc;

use byleave_gate::approvals::Request;
use byleave_gate::{
    Authorization, Authorized, Call, Client, Executor, Gate, JudgedCall, NotReady, Notifier,
    Options, Outcome, Refusal, RunningCall, View,
};
use byleave_store::Store;
use byleave_wire::{Json, object};
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::site::Site;

/// A gate with its own connections to a site's store.
#[derive(Clone)]
pub struct Replica {
    pub gate: Gate,
}

impl Replica {
    pub fn open(site: &Site) -> Result<Self, Box<dyn Error>> {
        let store = Store::open_with_clock(&site.dirs.byleave_home, None, site.clock.clone())?;
        let gate = Gate::open(Options::new(&store, &site.dirs, Arc::new(OpenInbox)))?;

        Ok(Self { gate })
    }

    /// Authorizes a call that must be allowed to run.
    pub async fn authorized(&self, client: &Client, call: &Call) -> Authorized<()> {
        let authorization = self.gate.authorize(client, call, &Server::READY).await;

        match authorization.or_release().await {
            Ok(authorized) => authorized,
            Err(refused) => panic!("{} may not run: {}", call.name, refused.message()),
        }
    }

    /// Authorizes a call and begins to send it.
    pub async fn start(&self, client: &Client, call: &Call) -> RunningCall {
        let authorized = self.authorized(client, call).await;
        let ((), running) = authorized.start().await.unwrap();
        running
    }

    /// Runs a call to a good end.
    pub async fn run(&self, client: &Client, call: &Call) {
        finish(self.start(client, call).await, Outcome::Ok).await;
    }

    /// Makes a call that must wait for a person, and returns the id of its request.
    pub async fn ask(&self, client: &Client, call: &Call) -> String {
        match self.refusal(client, call).await {
            Refusal::Unanswered(request) => request.request_id,
            other => panic!("{} does not ask: {other:?}", call.name),
        }
    }

    /// Makes a call that must not run.
    pub async fn refusal(&self, client: &Client, call: &Call) -> Refusal {
        refusal_in(self.gate.authorize(client, call, &Server::READY).await).await
    }
}

/// Why the call does not run now. It must not have been authorized.
pub async fn refusal_in<H>(authorization: Authorization<H>) -> Refusal {
    match authorization.or_release().await {
        Ok(authorized) => panic!("{} was authorized", authorized.judged().call().name),
        Err(refused) => refused.refusal().clone(),
    }
}

pub async fn finish(running: RunningCall, outcome: Outcome) {
    running.finish(outcome, &Ok(object! {})).await;
}

/// The executor of every server in the map. The tests do the sending themselves.
pub struct Server {
    /// If there is one, the server is slow to start, and a call waits for it.
    pub slow_start: Option<Arc<SlowStart>>,
}

/// Stops a call after it has been judged and before it is recorded.
#[derive(Default)]
pub struct SlowStart {
    pub has_begun: Notify,
    pub is_over: CancellationToken,
}

impl Server {
    pub const READY: Self = Self { slow_start: None };
}

impl Executor for Server {
    type Handle = ();

    const TRACKS_CHANGES: bool = true;
    const RESUME_TOOL: Option<&'static str> = Some("byleave_resume");

    fn serves(&self, _view: &View, _server: &str) -> bool {
        true
    }

    async fn check_ready(&self, _call: &JudgedCall) -> Result<(), NotReady> {
        Ok(())
    }

    async fn prepare(&self, _call: &JudgedCall) -> Result<(), NotReady> {
        if let Some(start) = &self.slow_start {
            start.has_begun.notify_one();
            start.is_over.cancelled().await;
        }

        Ok(())
    }

    async fn read_guard(&self, _guard: Authorized<()>) -> Option<Json> {
        panic!("the map has no guards")
    }
}

/// An approver always sees a new request, so its call is worth holding.
struct OpenInbox;

impl Notifier for OpenInbox {
    fn link<'a>(&'a self, _request_id: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    fn announce<'a>(&'a self, _request: &'a Request) -> BoxFuture<'a, bool> {
        Box::pin(async { true })
    }

    fn own_ports(&self) -> io::Result<Vec<u16>> {
        Ok(Vec::new())
    }
}
