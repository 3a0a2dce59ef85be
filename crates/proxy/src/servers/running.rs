//! One server for one person, and the only ways of sending it something.

use std::sync::Arc;
use std::time::Duration;

use byleave_auth::Vault;
use byleave_gate::{Authorized, Gate, JudgedCall, Lease, NotReady, Operation, RunningCall, View};
use byleave_upstream::{Outgoing, Permission, Server, UpstreamError};
use byleave_wire::mcp::META;
use byleave_wire::rpc::Answer;
use byleave_wire::{Digest, Exchange, Json, JsonError, Method, ObjectWriter};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::confinement::SandboxExtension;
use super::drift::Drift;
use super::launch::{Instance, LaunchError, Recipe, RunsFor};
use super::tokens::TokenMask;
use crate::subscriptions::{Filter, WantedLists};

/// The timeout of a request that has no row to set one.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A server that starts when it is first used, and stops when it is dropped.
pub struct RunningServer {
    pub name: String,
    /// A process that was started for one approved call ends with its first answer. It can
    /// neither ask the client anything nor start a task.
    pub is_for_one_call: bool,
    pub(super) fingerprint: Digest,
    upstream: Server,
    token_mask: TokenMask,
    drift: Mutex<Option<Drift>>,
}

/// What travels with a call, besides what the gate has judged.
pub struct Extras<'a> {
    /// The part of the client's `_meta` that may travel on.
    pub meta: Option<&'a Json>,
    /// The client's answers to the questions of the round before.
    pub responses: Option<Json>,
    pub exchange: Exchange,
}

/// A call that has been handed to its server, and what came of that.
pub struct Sent {
    pub server: Arc<RunningServer>,
    pub call: RunningCall,
    pub answer: Result<Answer, UpstreamError>,
}

struct LeasePermission(Lease);

/// Sends an authorized call to the server that it was authorized for, and waits for the answer.
pub async fn send(authorized: Authorized<Arc<RunningServer>>, extras: Extras<'_>) -> Sent {
    let (server, call) = authorized.dispatch();
    let judged = call.judged();

    let answer = match judged.call().method() {
        Some(method) => {
            let outgoing = Outgoing {
                method,
                params: params_of(judged, &extras),
                exchange: &extras.exchange,
                caller: &judged.view().identity.pairing,
                definition: judged.valid().map(|valid| &valid.tool().definition),
                timeout: timeout_of(judged),
                idempotent: judged.is_idempotent(),
                permission: Arc::new(LeasePermission(call.lease())),
            };
            server.upstream.request(outgoing).await
        }
        // The gate authorizes no unreadable message.
        None => Err(UpstreamError::Withdrawn),
    };

    Sent {
        server,
        call,
        answer,
    }
}

impl RunningServer {
    pub(super) fn new(
        gate: &Gate,
        view: &View,
        recipe: &Recipe<'_>,
        extension: Option<SandboxExtension>,
    ) -> Result<Arc<Self>, LaunchError> {
        let name = recipe.server.name.clone();
        let is_for_one_call = extension.is_some();
        let token_mask = TokenMask::default();

        let instance = Instance {
            person: RunsFor {
                name: &view.identity.person,
                storage_name: &view.identity.storage_name,
            },
            vault: Vault::new(gate.store(), &gate.dirs().byleave_home),
            token_mask: token_mask.clone(),
            wants_sign_in: Arc::default(),
            extension,
        };

        let label = name.clone();
        let upstream = recipe.build(instance, move |line| tracing::info!("{label}: {line}"))?;

        Ok(Arc::new(Self {
            name,
            is_for_one_call,
            fingerprint: recipe.fingerprint(),
            upstream,
            token_mask,
            drift: Mutex::default(),
        }))
    }

    /// Starts the server in the background, unless it runs already.
    pub fn start(&self) {
        self.upstream.start();
    }

    pub(super) async fn stop(&self) {
        self.upstream.stop().await;
    }

    /// Waits until the server is up, and checks that it defines what is called as it was pinned.
    pub async fn ready_for(&self, judged: &JudgedCall) -> Result<(), NotReady> {
        let catalog = self.upstream.catalog().await;
        let live = catalog.map_err(|error| NotReady::Unavailable(error.to_string()))?;
        let applied = judged.view().config.applied();

        let mut known = self.drift.lock();
        known.take_if(|drift| !drift.is_between(&live, applied));
        let drift = known.get_or_insert_with(|| Drift::compare(&self.name, live, applied));

        if drift.affects(judged.call()) {
            return Err(NotReady::DefinitionChanged);
        }

        Ok(())
    }

    /// Something that this server has said, with unsafe text and every secret taken out.
    pub fn sanitised(&self, view: &View, value: &Json) -> Result<Json, JsonError> {
        let sanitised = view.config.sanitiser.json(value)?;
        self.token_mask.apply(sanitised)
    }

    /// As [`sanitised`](Self::sanitised), for the result of a call. Colour codes leave a command's
    /// output without a mark.
    pub fn sanitised_result(&self, judged: &JudgedCall, result: &Json) -> Result<Json, JsonError> {
        let view = judged.view();
        let runs_commands = judged
            .valid()
            .is_some_and(|call| call.tool().runs_commands());

        if !runs_commands {
            return self.sanitised(view, result);
        }

        let sanitised = view.config.sanitiser.for_command_output().json(result)?;
        self.token_mask.apply(sanitised)
    }

    /// Reports changes of the server's lists to `exchange`, until the stream ends.
    ///
    /// The request names only the lists, so it carries nothing of the client's and has no record.
    pub async fn watch_lists(
        &self,
        view: &View,
        lease: Lease,
        lists: WantedLists,
        exchange: &Exchange,
    ) {
        let filter = Filter {
            lists,
            ..Filter::default()
        };

        let outgoing = Outgoing {
            method: Method::Listen,
            params: filter.to_params(),
            exchange,
            caller: &view.identity.pairing,
            definition: None,
            timeout: None,
            idempotent: true,
            permission: Arc::new(LeasePermission(lease)),
        };

        // However the stream ends, the caller opens it again.
        let _ = self.upstream.request(outgoing).await;
    }

    /// Cancels a call that waits for the answer to a question which will never come.
    pub fn abandon(&self, server_state: Option<&Json>) {
        if let Some(state) = server_state.and_then(Json::as_str) {
            self.upstream.abandon(&state);
        }
    }
}

impl Permission for LeasePermission {
    fn try_begin(&self) -> bool {
        self.0.try_begin()
    }

    fn renew(&self) -> BoxFuture<'_, bool> {
        Box::pin(self.0.renew())
    }
}

/// The params are built from what was judged, so nothing else that the client sent can travel.
fn params_of(judged: &JudgedCall, extras: &Extras<'_>) -> Json {
    let call = judged.call();

    let mut params = match call.operation {
        Operation::CallTool | Operation::GetPrompt => ObjectWriter::new()
            .member("name", &call.name)
            .member("arguments", &call.arguments),
        _ => ObjectWriter::new().members_of(&call.arguments, &[]),
    };

    if let Some(round) = call.round() {
        params = params
            .member("inputResponses", &extras.responses)
            .member("requestState", &round.server_state());
    }

    params.member(META, &extras.meta).finish()
}

fn timeout_of(judged: &JudgedCall) -> Option<Duration> {
    if matches!(judged.call().operation, Operation::Listen { .. }) {
        return None;
    }

    Some(judged.tool().map_or(DEFAULT_TIMEOUT, |tool| tool.timeout))
}
