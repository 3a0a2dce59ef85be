//! A call's record: one line of JSON for each event, only ever appended to.
//!
//! These types are the journal's stored format.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use byleave_wire::Digest;
use serde::{Deserialize, Serialize};

use crate::expected::Expected;
use crate::spelling::{self, Name};
use crate::state::{FileId, State, Time};

pub const FORMAT: u32 = 1;

/// The names in a call's folder. The others are entries' numbers, and hold their earlier content.
pub const RECORD_FILE: &str = "record";
/// Locked for as long as the call is recorded. Its time is the last at which that was known.
pub const RUNNING_FILE: &str = "running";

/// The number of an entry or a move, counted within its call.
pub type Number = u32;

/// Whose call it is, and where it may change files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallInfo {
    /// The id that `byleave log` shows.
    pub call: String,
    pub session: String,
    #[serde(with = "spelling::optional")]
    pub project: Option<PathBuf>,
    pub person_id: String,
    pub agent: String,
    pub tool: String,
    /// One line for a person, with no secret in it.
    pub summary: String,
    /// Real paths. An undo writes nowhere else.
    #[serde(with = "spelling::list")]
    pub scope: Vec<PathBuf>,
}

/// A record's first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub began: Time,
    pub info: CallInfo,
    /// If the call is an undo, the keys of the calls that it takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Starts an entry: a path is about to change. With no `before`, nothing was there.
    Entry {
        number: Number,
        at: Time,
        path: Name,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        before: Option<State>,
    },
    /// The entry's path is about to change again, so how it was left no longer holds.
    Reopened(Number),
    /// The call holds this file open for writing.
    Held(Number, FileId),
    /// How the call has left the entry's path, and when that was seen.
    Left(Number, Time, Option<State>),
    /// The state in which it was left, now with its digest and attributes.
    Examined(Number, State),
    Expected(Number, Expected),
    /// A folder or a large file is about to be renamed, and nothing of it is copied.
    Move {
        number: Number,
        at: Time,
        from: Name,
        to: Name,
        id: FileId,
        is_exchange: bool,
    },
    /// Whether the move happened.
    Moved(Number, bool),
    /// A folder's time, before the call first changed what it holds.
    FolderTime {
        at: Time,
        path: Name,
        modified: Time,
    },
    /// The entry's earlier content is now the shared object with this digest.
    Shared(Number, Digest),
    /// An undo has made a file that stands for an earlier one. Each has its time of change.
    Restored {
        original: (FileId, Time),
        copy: (FileId, Time),
    },
    /// An undo has taken back these entries and moves of the call with this key.
    Undid(String, Vec<Number>),
    End(Time),
}

impl Event {
    pub fn folder_time(folder: &Path, state: &State) -> Self {
        Self::FolderTime {
            at: Time::now(),
            path: Name::of(folder),
            modified: state.modified,
        }
    }
}

/// Whether some process is still recording the call in this folder.
pub fn is_running(call: &Path) -> bool {
    let Ok(file) = File::open(call.join(RUNNING_FILE)) else {
        return false;
    };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}
