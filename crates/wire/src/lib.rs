//! Strict JSON that keeps its bytes, JSON-RPC, framing and the MCP revisions.
//!
//! This crate opens no file, pipe or socket.

mod catalog;
pub mod changes;
mod digest;
mod exchange;
pub mod frames;
mod json;
pub mod mcp;
pub mod mirrored;
pub mod questions;
pub mod rpc;
mod secret;
mod text;

pub use catalog::Catalog;
pub use digest::Digest;
pub use exchange::{Events, Exchange};
pub use json::{Json, JsonError, Kind, MAX_DEPTH, MAX_MESSAGE_BYTES, ObjectWriter, ToJson};
pub use mcp::{Method, Revision};
pub use rpc::{Message, RpcError};
pub use secret::{Secret, random_id};
pub use text::{reveal, reveal_json, reveal_line};
