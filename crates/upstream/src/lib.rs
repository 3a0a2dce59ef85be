//! The server side of the gateway: transports, revisions and supervision.
//!
//! Whatever a server speaks, callers see the stateless revision. A [`Server`] supervises one session after another.
//! A session translates between revisions, and its peer matches messages to calls over a pipe or over HTTP.

mod bridge;
pub mod changes;
mod error;
pub mod frames;
mod http;
mod launch;
mod line_reader;
mod mirrored;
mod peer;
mod permission;
mod questions;
mod server;
mod session;

pub use bridge::Bridge;
pub use error::UpstreamError;
pub use launch::{Diagnostics, Launch, Outgoing, Refused, TokenSource, Transport};
pub use line_reader::LineReader;
pub use mirrored::{Mirrored, mirrored_parameters};
pub use permission::Permission;
pub use questions::missing_capability;
pub use server::Server;
