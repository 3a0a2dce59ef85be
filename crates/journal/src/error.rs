//! Why the journal cannot hold a change.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("the journal has no room for it (`size` under `[journal]` in the map sets its limit)")]
    Full,
    #[error("the journal cannot keep {}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the journal cannot be used: {0}")]
    Storage(io::Error),
    #[error("the call has ended, so the journal takes no more changes from it")]
    Finished,
}

impl From<io::Error> for JournalError {
    fn from(error: io::Error) -> Self {
        Self::Storage(error)
    }
}

impl JournalError {
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full)
    }

    /// Makes the error for a file that cannot be looked at or read.
    pub(crate) fn about(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File {
            path: path.to_owned(),
            cause,
        }
    }
}
