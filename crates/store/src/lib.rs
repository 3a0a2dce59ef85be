//! Typed entries and the hash-chained log, on SQLite or PostgreSQL. Every query is written once, for both.

mod database;
mod entries;
mod error;
pub mod log;
pub mod private_file;
mod schema;
mod sql;
mod store;

pub use entries::{Entry, Tx};
pub use error::{RecordError, StoreError};
pub use log::{CallId, CallRecord, Filter, LoggedCall, LoggedChange};
pub use store::Store;
