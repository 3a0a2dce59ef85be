//! The keeper: the process that runs a project's contained shell lines.
//!
//! A client's hook and its shell line are separate, short-lived processes, while a dev server must
//! outlive both. So the first hook that needs one starts a keeper, which holds the sandbox and ends
//! when it has long been idle.
//!
//! 1. The hook hands a line to the keeper, whose gate judges and records it. The keeper keeps the
//!    permission, and names it by a ticket.
//! 2. The client runs `byleave exec TICKET`, which hands over its standard streams.
//! 3. The keeper runs the line in the sandbox, sanitises its output, and logs how it ended.
//!
//! [`client`] is the side of the hook and of `exec`, and [`server`] is the keeper's own.
#![cfg(target_os = "linux")]

mod address;
pub mod client;
mod connection;
mod messages;
pub mod server;

pub use messages::{LineToJudge, Verdict};

/// The hidden command that runs a keeper.
pub const KEEPER: &str = "__keeper";
