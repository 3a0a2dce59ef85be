//! The side of byleave that clients talk to: stdio and Streamable HTTP, in every revision of MCP.
//!
//! A transport ([`stdio`] or [`http`]) reads a message (`inbound`) and hands it to the `client`
//! that sent it. The proxy behind this crate speaks only the stateless revision, so each request
//! is translated on its way in, and its result on its way out (`outbound`). `stateless` does that
//! for clients of 2026-07-28, and `handshake` for the revisions that begin with `initialize`.

mod client;
mod handshake;
pub mod http;
mod in_flight;
mod inbound;
mod link;
mod meta;
mod outbound;
mod outbox;
mod stateless;
pub mod stdio;

use std::time::Duration;

/// A transport at work. It is boxed so that its code is compiled once, in this crate.
pub type Serving = futures_util::future::BoxFuture<'static, std::io::Result<()>>;

/// How long running calls get to finish, once input has ended or a shutdown has begun.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
