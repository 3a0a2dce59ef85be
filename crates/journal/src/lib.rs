//! The journal keeps the earlier state of each local file that a call changes, and puts it back.
//!
//! A [`Recorder`] is told of each change before it is made. Everything here blocks, and any number
//! of processes may use one journal at once. `docs/undo.md` describes the files.

mod changes;
mod contents;
mod disk;
mod edits;
mod error;
mod expected;
mod history;
mod journal;
mod paths;
mod private;
mod record;
mod recorder;
mod room;
mod spelling;
mod state;
mod undo;
mod version;

pub use changes::{Action, CallChanges, FileChange, Side};
pub use edits::{EDIT_TOOLS, results_of_edit};
pub use error::JournalError;
pub use expected::{Expected, Likeness};
pub use history::{Call, History, Status};
pub use journal::Journal;
pub use record::CallInfo;
pub use recorder::{Recorder, Rename, ToolCall};
pub use room::Limits;
pub use undo::{Obstacle, Undo, Undone};
