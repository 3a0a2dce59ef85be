//! Typed entries and the hash-chained log, on SQLite or PostgreSQL. Every query is written once, for both.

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

pub use admission::in_flight::{ChangeClaim, ChangeEnd, InFlight};
pub use admission::rates::RateLimit;
pub use admission::{Admission, Ending};
pub use clock::{Clock, SystemClock};
pub use entries::{Entry, Tx};
pub use error::{RecordError, StoreError};
pub use log::{CallId, CallRecord, Filter, LoggedCall, LoggedChange};
pub use outcome::Outcome;
pub use person::{PersonId, PersonIdentity};
pub use store::Store;
