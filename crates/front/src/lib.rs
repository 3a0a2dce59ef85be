//! The client side of the gateway: stdio and Streamable HTTP, in every revision.
//!
//! A transport reads a message ([`inbound`]) and gives it to a [`peer::Peer`]. That translates it for its era
//! ([`stateless`] or [`handshake`]) into the gateway's one dialect, and translates the answer back.

mod calls;
mod frame;
mod handshake;
pub mod http;
mod inbound;
mod link;
mod outbox;
mod peer;
mod stateless;
pub mod stdio;

use std::time::Duration;

/// Boxed, so that it is compiled here for speed, and not in a caller that is compiled for size.
pub type Serving = futures_util::future::BoxFuture<'static, std::io::Result<()>>;

/// How long calls that are already running get to finish once input has ended or a shutdown has begun.
const GRACE: Duration = Duration::from_secs(10);
