//! The side of byleave that talks to MCP servers: transports, revisions and supervision.
//!
//! Whatever a server speaks, callers see the stateless revision. A request passes these layers:
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Starts and restarts a server, and decides what may be sent again |
//! | `session` | One run of a server: its handshake, its catalog, and translating its revision |
//! | `peer` | Matches a server's messages to the calls that wait for them |
//! | `peer::outbox`, `http` | Write the bytes, once the request's [`Permission`] has said yes |
//!
//! [`Bridge`] uses only the HTTP layer, to relay a client on stdio to a gateway elsewhere.

mod bridge;
mod error;
mod http;
mod launch;
mod outgoing;
mod peer;
mod permission;
mod server;
mod session;

pub use bridge::Bridge;
pub use error::UpstreamError;
pub use http::EndpointError;
pub use launch::{Diagnostics, Launch, Refused, TokenSource, Transport};
pub use outgoing::Outgoing;
pub use permission::Permission;
pub use server::Server;
