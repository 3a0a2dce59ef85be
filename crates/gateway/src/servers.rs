//! The running servers. Their handles never leave this file, so nothing reaches one except as `Recorded`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use byleave_upstream::{Outgoing, Server, UpstreamError};
use byleave_wire::rpc::Answer;
use byleave_wire::{Catalog, Digest, Exchange, Json, Method};
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::confinement::Beyond;
use crate::launch::Prepared;
use crate::listen;
use crate::pipeline::{Call, Recorded, Turn};
use crate::secrets::TokenMask;
use crate::snapshot::Snapshot;
use crate::view::View;

const UNMAPPED: &str = "it is not in the map";

/// One for each server and person, so that people never share a process or a token.
#[derive(Default)]
pub struct Servers(Mutex<HashMap<(String, String), Arc<Running>>>);

pub struct Running {
    pub name: String,
    /// Then it ends with its first answer, so it can neither ask the client anything nor start a task.
    pub is_for_one_call: bool,
    pub token_mask: TokenMask,
    server: Server,
    fingerprint: Digest,
    drift: Mutex<Option<Drift>>,
}

/// The pinned tools and prompts that one live catalog no longer has as they were pinned.
struct Drift {
    live: Arc<Catalog>,
    map_version: String,
    tools: HashSet<String>,
    prompts: HashSet<String>,
}

pub enum NotReady {
    Unavailable(String),
    /// Its definition is not the one that a person applied.
    Changed,
}

impl Servers {
    pub fn of(&self, view: &View, server: &str) -> Result<Arc<Running>, String> {
        let slot = view.server_slot(server).ok_or(UNMAPPED)?;
        if let Some(running) = slot.get() {
            return Ok(Arc::clone(running));
        }
        let (key, fingerprint) = (
            (server.to_owned(), view.caller.person.clone()),
            launch_of(view, server)?.fingerprint,
        );
        let mut all = self.0.lock();
        let running = match all
            .get(&key)
            .filter(|running| running.fingerprint == fingerprint)
        {
            Some(running) => Arc::clone(running),
            None => Running::new(view, server, None)?,
        };
        all.insert(key, Arc::clone(&running));
        Ok(Arc::clone(slot.get_or_init(|| running)))
    }

    /// Lets go of servers that the map no longer starts that way. Each stops when its last call ends.
    pub fn retire_outdated(&self, snapshot: &Snapshot) {
        self.0.lock().retain(|(server, _), running| {
            matches!(snapshot.launches.get(server), Some(Ok(launch)) if launch.fingerprint == running.fingerprint)
        });
    }

    pub async fn stop(&self) {
        let all = std::mem::take(&mut *self.0.lock());
        join_all(all.values().map(|running| running.server.stop())).await;
    }
}

impl Running {
    /// It starts when it is first used, and stops when it is dropped.
    pub fn new(view: &View, server: &str, beyond: Option<Beyond>) -> Result<Arc<Self>, String> {
        let (launch, name, token_mask) = (
            launch_of(view, server)?,
            server.to_owned(),
            TokenMask::default(),
        );
        let report = move |line: &str| tracing::info!("{name}: {line}");
        Ok(Arc::new(Self {
            name: server.to_owned(),
            is_for_one_call: beyond.is_some(),
            server: launch.server_for(&view.caller.person, beyond, token_mask.clone(), report),
            token_mask,
            fingerprint: launch.fingerprint,
            drift: Mutex::default(),
        }))
    }

    pub fn start(&self) {
        self.server.start();
    }

    /// Waits until the server is up, and checks that it still defines what is called as it was pinned.
    pub async fn ready_for(&self, call: &Call, snapshot: &Snapshot) -> Result<(), NotReady> {
        let live = self
            .server
            .catalog()
            .await
            .map_err(|error| NotReady::Unavailable(error.to_string()))?;
        let applied = snapshot.applied();
        let mut known = self.drift.lock();
        known.take_if(|drift| {
            !Arc::ptr_eq(&drift.live, &live) || drift.map_version != applied.version
        });
        let drift = known.get_or_insert_with(|| {
            let pins = applied.pins.get(&call.server);
            Drift {
                tools: changed(pins.map_or(&[], |pins| &pins.tools), &live.tools),
                prompts: changed(pins.map_or(&[], |pins| &pins.prompts), &live.prompts),
                map_version: applied.version.clone(),
                live,
            }
        });
        match call.method {
            Method::CallTool if drift.tools.contains(&call.name) => Err(NotReady::Changed),
            Method::GetPrompt if drift.prompts.contains(&call.name) => Err(NotReady::Changed),
            _ => Ok(()),
        }
    }

    /// Stays open and reports changes to the server's lists. It carries nothing of the caller's.
    pub async fn watch_lists(&self, turn: &Turn<'_>, lists: [bool; 3], exchange: &Exchange) {
        let (params, caller) = (
            listen::filter(lists, Vec::new(), Vec::new()),
            &turn.view.identity.pairing,
        );
        let outgoing = Outgoing {
            method: Method::Listen,
            params,
            exchange,
            caller,
            definition: None,
            timeout: None,
            idempotent: true,
            permission: turn.lease(None),
        };
        // However it ends, the caller opens it again.
        let _ = self.server.request(outgoing).await;
    }

    /// Cancels a call that waits for the answer to a question that will not be passed on.
    pub fn abandon(&self, request_state: Option<&Json>) {
        if let Some(state) = request_state.and_then(Json::as_str) {
            self.server.abandon(&state);
        }
    }

    pub async fn send(
        &self,
        recorded: &Recorded<'_>,
        meta: Option<&Json>,
        exchange: &Exchange,
    ) -> Result<Answer, UpstreamError> {
        let call = recorded.call();
        let outgoing = Outgoing {
            method: call.method,
            params: call.params(recorded.answers(), meta),
            exchange,
            caller: recorded.pairing(),
            definition: call
                .tool
                .as_ref()
                .map(|tool| &tool.definition)
                .filter(|_| call.method == Method::CallTool),
            timeout: call.timeout(),
            idempotent: recorded.may_repeat(),
            permission: Arc::clone(&recorded.permission),
        };
        self.server.request(outgoing).await
    }
}

fn launch_of<'a>(view: &'a View, server: &str) -> Result<&'a Prepared, String> {
    view.snapshot
        .launches
        .get(server)
        .ok_or(UNMAPPED)?
        .as_ref()
        .map_err(Clone::clone)
}

fn changed(pinned: &[Json], live: &[Json]) -> HashSet<String> {
    let name = |definition: &Json| definition.get_str("name").unwrap_or_default().into_owned();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    live.iter().for_each(|definition| {
        by_name
            .entry(name(definition))
            .or_default()
            .push(definition)
    });
    let is_same = |pin: &&Json| {
        by_name
            .get(&name(pin))
            .is_some_and(|all| all.iter().all(|live| live == pin))
    };
    pinned
        .iter()
        .filter(|pin| !is_same(pin))
        .map(name)
        .collect()
}
