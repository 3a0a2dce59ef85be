//! What can go wrong with the store.
//!
//! No message holds the store's URL, which may hold a password.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::InFlight;

/// Why the store could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store failed: {0}")]
    Database(String),
    #[error("the store is busy: another process has kept it locked")]
    Busy,
    #[error(
        "the store has format {found}, and this byleave reads formats up to {known}: \
         upgrade byleave"
    )]
    TooNew { found: i64, known: i64 },
    #[error("BYLEAVE_STORE must be a URL such as postgres://user@host/database: {0}")]
    Url(String),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the store holds something unreadable: {0}")]
    Unreadable(String),
    #[error("the log has been altered: {0}")]
    Altered(String),
}

/// Why a call was not recorded, and so must not be sent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RecordError {
    /// The epoch has moved. Reload, and judge the call again.
    #[error("the map, a person or a grant changed while the call was being judged")]
    Stale,
    /// The call's rate has no room for it yet.
    #[error("the rate limit has been reached")]
    RateLimited { retry_after: Duration },
    /// An identical change has been sent, and is not known to have ended.
    #[error("an identical change is in flight")]
    InFlight(InFlight),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl StoreError {
    pub(crate) fn database(cause: impl ToString) -> Self {
        Self::Database(cause.to_string())
    }

    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseBusy) => Self::Busy,
            _ => Self::database(error),
        }
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's "detail" may quote a whole row, so only its message is kept.
        match error.as_db_error() {
            Some(server_error) => Self::database(server_error.message()),
            None => Self::Database(with_cause(&error)),
        }
    }
}

/// An error's message, followed by that of its cause.
pub(crate) fn with_cause(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
