//! The log: numbered JSON records, each hashed together with the hash of the one before.
//!
//! A call is recorded before it is sent, and its outcome is a later record. Readers join the two.

pub(crate) mod chain;
mod checkpoint;
mod export;
pub(crate) mod index;
mod key;
mod prune;
mod read;
mod record;
mod verifier;
mod verify;

pub use checkpoint::Checkpoint;
pub use export::verify_export;
pub use key::PublicKey;
pub use read::{Filter, LoggedCall, LoggedChange, Position};
pub(crate) use record::Draft;
pub use record::{CallId, CallRecord};
pub use verifier::{Evidence, Problem, Report};
