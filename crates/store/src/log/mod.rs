//! The log: numbered JSON records, each hashed together with the hash of the one before.
//!
//! A call is recorded before it is sent, and its outcome is a later record. Readers join the two.

pub(crate) mod chain;
mod checkpoint;
mod export;
mod filter;
pub(crate) mod index;
mod key;
mod logged;
mod prune;
mod read;
mod record;
mod search;
mod verifier;
mod verify;

pub use checkpoint::Checkpoint;
pub use export::verify_export;
pub use filter::Filter;
pub use key::{InvalidPublicKey, PublicKey};
pub use logged::{LoggedCall, LoggedChange};
pub(crate) use read::each_unfinished_call;
pub(crate) use record::Draft;
pub use record::{CallId, CallRecord};
pub use search::Position;
pub use verifier::{Evidence, Problem, Report};
