//! Typed entries and the hash-chained log, on SQLite or PostgreSQL. Every query is written once, for both.

mod clock;
mod database;
mod entries;
mod error;
pub mod log;
mod person;
pub mod private_file;
mod schema;
mod sql;
mod store;

pub use clock::{Clock, SystemClock};
pub use entries::{Entry, Tx};
pub use error::{RecordError, StoreError};
pub use log::{CallId, CallRecord, Filter, LoggedCall, LoggedChange};
pub use person::{PersonId, PersonIdentity};
pub use store::Store;
