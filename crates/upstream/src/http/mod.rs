//! MCP over HTTP, from the socket up.
//!
//! `dial` opens a `connection`, and `pool` keeps it between requests. `endpoint` adds a server's
//! address and credentials. `channel` speaks MCP through an endpoint, and `streams` keeps its
//! long-lived event streams open.

mod channel;
mod connection;
mod dial;
mod endpoint;
mod pool;
mod response;
mod status;
mod streams;

use http::{HeaderName, HeaderValue};

pub use channel::{HttpChannel, ResponseStream};
pub use endpoint::{Endpoint, EndpointError};
pub use pool::Resend;
pub use streams::StreamItem;

use crate::permission::Origin;

/// How one message is sent. On a pipe, only `origin` matters.
pub struct SendOptions {
    pub origin: Origin,
    /// Sent in addition to the endpoint's own.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub resend: Resend,
    /// Whether the message is `initialize`, whose response may name a session.
    pub opens_session: bool,
}

impl SendOptions {
    /// The options of a message that has no headers of its own, and is sent only once.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            headers: Vec::new(),
            resend: Resend::Never,
            opens_session: false,
        }
    }
}
