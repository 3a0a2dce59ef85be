//! What joins one client to the proxy: the way in for its requests, and the way back.

use std::sync::Arc;

use byleave_proxy::{Connection, Failure, Proxy};
use byleave_wire::mcp::{META_SUBSCRIPTION_ID, severity};
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Events, Exchange, Json, Method, ObjectWriter, RpcError, random_id};

use crate::meta::with_meta;
use crate::outbox::Outbox;

/// The proxy, who the client has proved to be, and the queue of messages to that client.
#[derive(Clone)]
pub struct Link {
    pub proxy: Proxy,
    pub connection: Connection,
    pub outbox: Arc<Outbox>,
}

impl Link {
    /// Passes a request to the proxy. The result is always an object.
    pub async fn handle(
        &self,
        method: Method,
        params: Json,
        exchange: &Exchange,
    ) -> Result<Json, Failure> {
        let result = self
            .proxy
            .handle(&self.connection, method, params, exchange)
            .await?;

        if !result.is_object() {
            let error = RpcError::new(INTERNAL_ERROR, "The server's result is not an object");
            return Err(error.into());
        }
        Ok(with_elicitation_ids(result))
    }

    /// Logs a request that goes no further.
    pub async fn refuse(&self, method: &str, error: RpcError) -> Failure {
        self.proxy
            .refuse(&self.connection, method, &error.message)
            .await;
        error.into()
    }

    /// Passes a request's notifications to the client, less the log messages below `log_level`.
    ///
    /// If the request is a subscription, each notification is marked with its id.
    pub fn events(&self, log_level: Option<&str>, subscription_id: Option<Json>) -> Events {
        let outbox = Arc::clone(&self.outbox);
        let least_severity = log_level.and_then(severity);

        Arc::new(move |method, params| {
            if method == "notifications/message" && !is_severe_enough(&params, least_severity) {
                return;
            }

            match &subscription_id {
                Some(id) => outbox.notify(method, with_meta(&params, META_SUBSCRIPTION_ID, id)),
                None => outbox.notify(method, params),
            }
        })
    }
}

/// A client that has named no level wants no log messages.
fn is_severe_enough(log_message: &Json, least_severity: Option<usize>) -> bool {
    let Some(least) = least_severity else {
        return false;
    };

    let level = log_message
        .get_str("level")
        .and_then(|level| severity(&level));
    level.is_some_and(|level| level >= least)
}

/// Gives an id to each question that asks the user to open a URL.
///
/// 2025-11-25 requires the id. 2026-07-28 dropped it, but Codex fails the call without one.
fn with_elicitation_ids(result: Json) -> Json {
    let Some(requests) = result.get("inputRequests") else {
        return result;
    };

    let mut identified = ObjectWriter::new();
    for (key, mut request) in requests.members() {
        if let Some(params) = request.get("params")
            && params.get_str("mode").as_deref() == Some("url")
            && !params.has("elicitationId")
        {
            request = request.with("params", &params.with("elicitationId", &random_id()));
        }
        identified = identified.member(&key, &request);
    }

    result.with("inputRequests", &identified.finish())
}
