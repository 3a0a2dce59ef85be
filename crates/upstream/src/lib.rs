//! The server side of the gateway: transports, revisions and supervision.
//!
//! Whatever a server speaks, callers see the stateless revision. A [`Server`] supervises one session after another.
//! A session translates between revisions, and its peer matches messages to calls over a pipe or over HTTP.

mod bridge;
mod error;
mod http;
mod launch;
mod peer;
mod permission;
mod server;
mod session;

pub use bridge::Bridge;
pub use error::UpstreamError;
pub use launch::{Diagnostics, Launch, Outgoing, Refused, TokenSource, Transport};
pub use permission::Permission;
pub use server::Server;
