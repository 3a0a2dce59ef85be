//! byleave's state, on SQLite or PostgreSQL.
//!
//! A [`Store`] holds typed [`Entry`] values for the other crates, the hash-chained [`log`], and the
//! rates and changes in flight that an [`Admission`] is checked against. Any number of processes
//! can share one store. Every query is written once, for both databases.

mod admission;
mod clock;
mod database;
mod entries;
mod error;
pub mod log;
mod outcome;
mod person;
pub mod private_file;
mod recorder;
mod schema;
mod sql;
mod store;
mod transaction;

pub use admission::in_flight::{ChangeClaim, ChangeEnd, InFlight, LastAttempt};
pub use admission::rates::RateLimit;
pub use admission::{Admission, Ending};
pub use clock::{Clock, SystemClock};
pub use entries::Entry;
pub use error::{RecordError, StoreError};
pub use log::{CallId, CallRecord, Filter, LoggedCall, LoggedChange};
pub use outcome::Outcome;
pub use person::{PersonId, PersonIdentity};
pub use store::Store;
pub use transaction::Tx;
