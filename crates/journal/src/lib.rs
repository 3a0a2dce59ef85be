//! The journal keeps the earlier state of each local file that a call changes, and puts it back.
//!
//! A [`Recorder`] is told of each change before it is made. Everything here blocks, and any number
//! of processes may use one journal at once. `docs/undo.md` describes the files.

mod contents;
mod disk;
mod error;
mod expected;
mod journal;
mod paths;
mod private;
mod record;
mod recorder;
mod room;
mod spelling;
mod state;

pub use error::JournalError;
pub use expected::{Expected, Likeness};
pub use journal::Journal;
pub use record::CallInfo;
pub use recorder::{Recorder, Rename};
pub use room::Limits;
