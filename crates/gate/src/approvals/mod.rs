//! Requests for approval as they are stored, and what people can do with them.

mod accepting;
pub(crate) mod answering;
pub(crate) mod bound_file;
pub(crate) mod extension;
pub(crate) mod ledger;
pub(crate) mod progress;
pub(crate) mod request;
pub(crate) mod round;
pub(crate) mod waiters;

pub use answering::{ApprovalError, Approvals, Closed};
pub use bound_file::{BoundFile, FileState, FolderBinding};
pub use extension::{Extension, MAX_EXTENSION};
pub use progress::{Progress, StepState};
pub use request::{Approval, Guard, Request, State, Step, Undo};
