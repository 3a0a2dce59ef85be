//! MCP over HTTP, from the socket up: dialling, keeping connections, authorising requests, reading streams.

mod connection;
mod conversation;
mod dial;
mod endpoint;
mod pool;
mod reply;

use http::{HeaderName, HeaderValue};

pub use conversation::{Conversation, Heard, Post};
pub use endpoint::Endpoint;
pub use pool::Resend;

pub type Headers = Vec<(HeaderName, HeaderValue)>;
