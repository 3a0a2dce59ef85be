//! The log: numbered JSON records, each hashed together with the hash of the one before.
//!
//! A call is recorded before it is sent, and its outcome is a later record. Readers join the two.

mod chain;
mod index;
mod read;
mod record;
mod recorder;

pub use read::{Filter, LoggedCall, LoggedChange, Position};
pub use record::{CallId, CallRecord};
pub(crate) use recorder::Recorder;
