//! One request on its way through the pipeline: who asks, and what survives when it is judged again.

use std::sync::Arc;
use std::time::Instant;

use byleave_auth::agents;
use byleave_store::{StoreError, Tx};
use byleave_wire::mcp::META;
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Exchange, Json, Method, RpcError, object};
use parking_lot::Mutex;

use super::hold::Holding;
use super::rounds::Retry;
use super::{Call, Refusal, Status, Stop};
use crate::gateway::{Connection, Failure, Gateway};
use crate::view::View;

/// How often in a row a call starts over because the map, a grant or its request has just changed.
const MAX_RESTARTS: u32 = 1000;

pub struct Turn<'a> {
    pub gateway: &'a Gateway,
    pub connection: &'a Connection,
    pub exchange: &'a Exchange,
    pub method: Method,
    pub view: Arc<View>,
    /// The part of the client's `_meta` that may travel on.
    pub meta: Option<Json>,
    pub started: Instant,
    /// When `view` was last compared with the map's files.
    pub(super) files_seen: Instant,
    /// The params as they came, which further rounds are bound to.
    pub params: Json,
    pub(super) retry: Retry,
    pub(super) holding: Mutex<Holding>,
    restarts: u32,
}

impl<'a> Turn<'a> {
    /// Identifies the caller.
    pub async fn begin(
        gateway: &'a Gateway,
        connection: &'a Connection,
        method: Method,
        params: &Json,
        exchange: &'a Exchange,
    ) -> Result<Self, Failure> {
        let view = identify(gateway, connection, method, params).await?;
        let started = Instant::now();
        let mut turn = Self {
            gateway,
            connection,
            exchange,
            method,
            view,
            meta: params.get(META).and_then(|meta| allowed_meta(&meta)),
            started,
            files_seen: started,
            params: params.clone(),
            retry: Retry::None,
            holding: Mutex::default(),
            restarts: 0,
        };
        if let Some(client) = turn.unfamiliar_client() {
            Box::pin(turn.note_fingerprint(client)).await;
        }
        if params.has("requestState") {
            turn.retry = Box::pin(turn.read_retry()).await;
        }
        Ok(turn)
    }

    /// The same caller, for a call that the gateway makes on its behalf. No server can ask it anything.
    pub fn errand<'b>(&self, exchange: &'b Exchange) -> Turn<'b>
    where
        'a: 'b,
    {
        Turn {
            exchange,
            view: Arc::clone(&self.view),
            meta: None,
            params: Json::default(),
            retry: Retry::None,
            holding: Mutex::default(),
            ..*self
        }
    }

    /// Records a refusal and gives its answer. `None` means that the call must be attempted again.
    pub async fn conclude(&mut self, stop: Stop, params: &Json) -> Result<Option<Json>, Failure> {
        match stop {
            Stop::Error(error) => return Err(error.into()),
            Stop::Refused(refusal) => {
                if self.record_refusal(&refusal).await.is_ok() {
                    return refusal.into_answer(self).map(Some);
                }
            }
            Stop::Again => {}
        }
        self.start_over(params).await.map(|()| None)
    }

    /// Takes up the newest map and grants.
    pub async fn start_over(&mut self, params: &Json) -> Result<(), Failure> {
        self.restarts += 1;
        if self.restarts > MAX_RESTARTS {
            return Err(RpcError::new(
                INTERNAL_ERROR,
                "The map or the grants keep changing, so nothing was sent. Try again.",
            )
            .into());
        }
        self.gateway.live.fresh().await?;
        self.view = identify(self.gateway, self.connection, self.method, params).await?;
        self.files_seen = Instant::now();
        Ok(())
    }

    /// Reads the store on behalf of a call, which fails if the store does.
    pub async fn read<T: Send + 'static>(
        &self,
        call: &Call,
        query: impl FnOnce(&mut Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Stop> {
        self.gateway
            .options
            .store
            .read_async(query)
            .await
            .map_err(|error| store_failed(call, &error))
    }

    pub async fn write<T: Send + 'static>(
        &self,
        call: &Call,
        change: impl FnOnce(&mut Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Stop> {
        self.gateway
            .options
            .store
            .write_async(change)
            .await
            .map_err(|error| store_failed(call, &error))
    }

    /// The client's name, the first time that this view meets it and it is not the agent's fingerprint.
    fn unfamiliar_client(&self) -> Option<String> {
        let identity = &self.view.identity;
        let client = self
            .exchange
            .client
            .as_ref()
            .filter(|_| identity.agent.is_some())?
            .get_str("name")?;
        if identity.fingerprint.as_deref() == Some(&client)
            || *self.view.last_client.lock() == client
        {
            return None;
        }
        let client: String = client.chars().take(200).collect();
        (std::mem::replace(&mut *self.view.last_client.lock(), client.clone()) != client)
            .then_some(client)
    }

    async fn note_fingerprint(&self, client: String) {
        let (store, agent) = (
            self.gateway.options.store.clone(),
            self.view.identity.agent.clone().unwrap_or_default(),
        );
        if let Ok(Err(error)) =
            tokio::task::spawn_blocking(move || agents::note_fingerprint(&store, &agent, &client))
                .await
        {
            tracing::warn!("cannot note the client's fingerprint: {error}");
        }
    }
}

pub fn store_failed(call: &Call, error: &StoreError) -> Stop {
    tracing::error!("{error}");
    Refusal::new(
        Status::Failed,
        call,
        "byleave cannot use its store, and a call that is not recorded is not sent",
    )
    .into()
}

async fn identify(
    gateway: &Gateway,
    connection: &Connection,
    method: Method,
    params: &Json,
) -> Result<Arc<View>, Failure> {
    let view = gateway.live.identify(connection).await;
    if let Err(Failure::Unauthenticated) = view {
        Box::pin(super::unsent::record_revoked(
            gateway, connection, method, params,
        ))
        .await;
    }
    view
}

/// Any other key, such as `baggage`, could carry data that no check has seen.
fn allowed_meta(meta: &Json) -> Option<Json> {
    let is_traceparent = |text: &str| {
        text.len() == 55
            && text
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let (token, traceparent) = (
        meta.get("progressToken"),
        meta.get_str("traceparent")
            .filter(|text| is_traceparent(text)),
    );
    (token.is_some() || traceparent.is_some())
        .then(|| object! { "progressToken" => token, "traceparent" => traceparent })
}
