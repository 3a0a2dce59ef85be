//! Why a hook stops a call.

use std::process::ExitStatus;
use std::time::Duration;

/// Each message completes "the hook at FILE:LINE …".
#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    #[error("has no command")]
    NoCommand,
    #[error("could not be started: {0}")]
    NotStarted(std::io::Error),
    #[error("could not be called: {0}")]
    NotCalled(String),
    #[error("failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("failed: {0}")]
    Http(reqwest::Error),
    #[error("answered {0}")]
    HttpStatus(reqwest::StatusCode),
    #[error("failed ({status}) {stderr}")]
    Exited { status: ExitStatus, stderr: String },
    /// It exited with the status that blocks a call, for this reason.
    #[error("blocked it: {0}")]
    Blocked(String),
    /// It answered `continue: false`, for this reason.
    #[error("stopped it: {0}")]
    Stopped(String),
    #[error("printed something that is not one JSON object")]
    NotJson,
    #[error("gave the unknown key {0:.60}; a decision is hookSpecificOutput.permissionDecision")]
    UnknownKey(String),
    #[error("gave the unknown decision {0}")]
    UnknownDecision(String),
    #[error("gave a hookSpecificOutput that is not an object")]
    SpecificOutputNotObject,
    #[error("gave an updatedInput that is not an object")]
    UpdatedInputNotObject,
}
