//! The client's messages that have yet to be passed on or answered.

use std::collections::HashMap;

use byleave_wire::Json;
use bytes::Bytes;
use futures_util::future::{AbortHandle, Abortable, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::relay::{Relay, request_id};

/// Past this, further lines stay unread until a request ends.
const MAX_IN_FLIGHT: usize = 4096;

/// The messages that are being relayed. Each one's future yields the message when it is done.
#[derive(Default)]
pub struct InFlight<'a> {
    messages: FuturesUnordered<Abortable<BoxFuture<'a, Json>>>,
    /// How to cancel each request, by the text of its id.
    requests: HashMap<Bytes, AbortHandle>,
    /// What follows a message of the handshake must not overtake it.
    is_handshake_in_flight: bool,
}

impl<'a> InFlight<'a> {
    /// Whether every message has been dealt with.
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Whether the client's next line may be read.
    pub fn takes_more(&self) -> bool {
        !self.is_handshake_in_flight && self.messages.len() < MAX_IN_FLIGHT
    }

    /// Begins to relay a message. A cancellation also drops the request that it names.
    pub fn start(&mut self, relay: &'a Relay, message: Json) {
        if let Some(id) = cancelled_id(&message)
            && let Some(request) = self.requests.remove(id.bytes())
        {
            request.abort();
        }

        self.is_handshake_in_flight = is_handshake(&message);
        let id = request_id(&message);

        let relaying = async move {
            relay.relay_line(&message).await;
            message
        };
        let (relaying, handle) = abortable(relaying.boxed());
        self.messages.push(relaying);

        if let Some(id) = id {
            self.requests.insert(id.to_bytes(), handle);
        }
    }

    /// Relays until one message is done or cancelled. `None` at once if none is in flight.
    pub async fn finish_one(&mut self) -> Option<()> {
        let Ok(message) = self.messages.next().await? else {
            return Some(());
        };

        if is_handshake(&message) {
            self.is_handshake_in_flight = false;
        }
        if let Some(id) = request_id(&message) {
            self.requests.remove(id.bytes());
        }
        Some(())
    }
}

fn is_handshake(message: &Json) -> bool {
    matches!(
        message.get_str("method").as_deref(),
        Some("initialize" | "notifications/initialized")
    )
}

/// The id of the request that a message cancels.
fn cancelled_id(message: &Json) -> Option<Json> {
    if message.get_str("method")? != "notifications/cancelled" {
        return None;
    }
    message.get("params")?.get("requestId")
}
