//! The proxy of byleave: MCP on both sides of the gate.
//!
//! It lists what a connection may see, turns each request into a call for the gate, holds a call
//! that waits for a person, sends an authorized one to its server, and filters what comes back.
//! `handling.rs` tells one request's story. It knows nothing of how a verdict is reached.

mod capabilities;
mod catalog;
mod connection;
mod delivery;
mod executor;
mod failure;
mod fingerprint;
#[cfg(doctest)]
mod guarantees;
mod handling;
mod hiding;
mod holding;
mod listen;
mod listing;
mod listings;
mod names;
mod own_tools;
mod plans;
mod proxy;
mod request;
mod resolving;
mod resources;
mod results;
mod rounds;
mod servers;
mod shared;
mod subscriptions;
mod tasks;

pub use connection::Connection;
pub use failure::Failure;
pub use proxy::Proxy;
pub use servers::confinement::sandbox_profile;
pub use servers::inspection::{InspectionError, inspect};
