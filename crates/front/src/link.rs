//! The gateway on one side, and the way back to one client on the other.

use std::sync::Arc;

use byleave_gateway::{Connection, Failure, Gateway};
use byleave_wire::mcp::{LOG_LEVELS, META, META_SUBSCRIPTION_ID, severity};
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Events, Exchange, Json, Method, ObjectWriter, RpcError, ToJson, random_id};

use crate::outbox::Outbox;

const RESERVED_PREFIX: &str = "io.modelcontextprotocol/";

#[derive(Clone)]
pub struct Link {
    pub gateway: Gateway,
    pub connection: Connection,
    pub outbox: Arc<Outbox>,
}

impl Link {
    pub async fn handle(
        &self,
        method: Method,
        params: Json,
        exchange: &Exchange,
    ) -> Result<Json, Failure> {
        let result = self
            .gateway
            .handle(&self.connection, method, params, exchange)
            .await?;
        if result.is_object() {
            Ok(with_elicitation_ids(result))
        } else {
            Err(RpcError::new(INTERNAL_ERROR, "The server's result is not an object").into())
        }
    }

    /// Logs a request that goes no further.
    pub async fn refuse(&self, method: &str, error: RpcError) -> Failure {
        self.gateway
            .refuse(&self.connection, method, &error.message)
            .await;
        error.into()
    }

    /// Passes on a request's notifications, less the log messages below the client's level.
    pub fn events(&self, log_level: Option<&str>, subscription: Option<Json>) -> Events {
        let (outbox, wanted) = (Arc::clone(&self.outbox), log_level.and_then(severity));
        Arc::new(move |method, params| {
            let is_wanted = || {
                wanted.is_some()
                    && params.get_str("level").and_then(|level| severity(&level)) >= wanted
            };
            match &subscription {
                _ if method == "notifications/message" && !is_wanted() => {}
                Some(id) => outbox.notify(method, with_meta(&params, META_SUBSCRIPTION_ID, id)),
                None => outbox.notify(method, params),
            }
        })
    }
}

/// 2025-11-25 requires an id on a question that is a link. 2026-07-28 dropped it, but Codex fails the call without.
fn with_elicitation_ids(result: Json) -> Json {
    let Some(requests) = result.get("inputRequests") else {
        return result;
    };
    let lacks_id = |params: &Json| {
        params.get_str("mode").as_deref() == Some("url") && !params.has("elicitationId")
    };
    let identified = requests
        .members()
        .fold(ObjectWriter::new(), |all, (key, request)| {
            match request.get("params").filter(lacks_id) {
                Some(params) => all.member(
                    &key,
                    &request.with("params", &params.with("elicitationId", &random_id())),
                ),
                None => all.member(&key, &request),
            }
        });
    result.with("inputRequests", &identified.finish())
}

pub fn log_level(level: Option<Json>) -> Result<Arc<str>, RpcError> {
    let known = level.and_then(|level| {
        level
            .as_str()
            .filter(|level| severity(level).is_some())
            .map(Arc::from)
    });
    known.ok_or_else(|| {
        RpcError::invalid_params(format!(
            "The log level must be one of: {}",
            LOG_LEVELS.join(", ")
        ))
    })
}

pub fn with_meta(object: &Json, key: &str, value: &impl ToJson) -> Json {
    object.with(META, &object.get(META).unwrap_or_default().with(key, value))
}

/// `object` without the protocol's own `_meta` keys, which each side of the gateway writes for itself.
pub fn without_reserved_meta(object: Json) -> Json {
    let Some(meta) = object.get(META).filter(|meta| {
        meta.members()
            .any(|(key, _)| key.starts_with(RESERVED_PREFIX))
    }) else {
        return object;
    };
    let mut kept = meta
        .members()
        .filter(|(key, _)| !key.starts_with(RESERVED_PREFIX))
        .peekable();
    let write = |writer: ObjectWriter, (key, value): (std::borrow::Cow<str>, Json)| {
        writer.member(&key, &value)
    };
    object.with(
        META,
        &kept
            .peek()
            .is_some()
            .then(|| kept.fold(ObjectWriter::new(), write).finish()),
    )
}
