//! One request from a client, on its way through the proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use byleave_gate::{Call, Gate, Refusal, Refused, RoundBinding};
use byleave_wire::mcp::META;
use byleave_wire::{Exchange, Json, Method, object};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::listing::Listing;
use crate::shared::Shared;

/// The length of a W3C `traceparent` of version 0.
const TRACEPARENT_LENGTH: usize = 55;

pub struct RequestContext<'a> {
    pub shared: &'a Arc<Shared>,
    pub connection: &'a Connection,
    pub exchange: &'a Exchange,
    pub method: Method,
    /// The params as they came.
    pub params: Json,
    /// The part of the client's `_meta` that may travel on to a server.
    pub meta: Option<Json>,
    /// How many progress notifications byleave has sent. The server's count on from there.
    progress_sent: AtomicU32,
}

impl<'a> RequestContext<'a> {
    pub fn new(
        shared: &'a Arc<Shared>,
        connection: &'a Connection,
        exchange: &'a Exchange,
        method: Method,
        params: Json,
    ) -> Self {
        Self {
            shared,
            connection,
            exchange,
            method,
            meta: params.get(META).and_then(|meta| allowed_meta(&meta)),
            params,
            progress_sent: AtomicU32::new(0),
        }
    }

    /// For a call that the proxy makes on a client's behalf, such as a guard or a plan's step.
    pub fn internal(
        shared: &'a Arc<Shared>,
        connection: &'a Connection,
        exchange: &'a Exchange,
    ) -> Self {
        Self::new(
            shared,
            connection,
            exchange,
            Method::CallTool,
            Json::default(),
        )
    }

    pub fn gate(&self) -> &'a Gate {
        &self.shared.gate
    }

    /// The connection's listing under the configuration as it is now.
    pub async fn fresh_listing(&self) -> Result<Arc<Listing>, Failure> {
        self.shared
            .listings
            .fresh(self.gate(), self.connection)
            .await
    }

    /// Has the gate log a call that the proxy turns away itself.
    pub async fn refuse(&self, call: &Call, refusal: Refusal) -> Refused {
        let refusing = self.gate().refuse(&self.connection.client, call, refusal);
        Box::pin(refusing).await
    }

    /// What a further round must have in common with this request.
    pub fn round_binding(&self) -> RoundBinding<'a> {
        RoundBinding {
            connection: self.connection.server.as_deref().unwrap_or_default(),
            method: self.method,
            params: self
                .params
                .without(&[META, "inputResponses", "requestState"]),
        }
    }

    pub fn traceparent(&self) -> Option<String> {
        let traceparent = self.meta.as_ref()?.get_str("traceparent")?;
        Some(traceparent.into_owned())
    }

    pub fn progress_token(&self) -> Option<Json> {
        self.meta.as_ref()?.get("progressToken")
    }

    /// Counts one more progress notification of byleave's own, and returns its number.
    pub fn next_progress(&self) -> u32 {
        self.progress_sent.fetch_add(1, Ordering::Relaxed)
    }

    pub fn progress_sent(&self) -> u32 {
        self.progress_sent.load(Ordering::Relaxed)
    }
}

/// Any other key, such as `baggage`, could carry data that no check has seen.
fn allowed_meta(meta: &Json) -> Option<Json> {
    let token = meta.get("progressToken");
    let traceparent = meta
        .get_str("traceparent")
        .filter(|text| is_traceparent(text));

    if token.is_none() && traceparent.is_none() {
        return None;
    }

    Some(object! { "progressToken" => token, "traceparent" => traceparent })
}

fn is_traceparent(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    text.len() == TRACEPARENT_LENGTH && text.bytes().all(is_allowed)
}
