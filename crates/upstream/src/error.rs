//! Why a request got no answer.

use std::error::Error;

/// Why a request got no answer from its server.
///
/// No variant holds a secret, an address or the server's own words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UpstreamError {
    /// The request certainly never started.
    #[error("{0}")]
    NotSent(String),
    /// The permission was withdrawn, and the request certainly never started.
    #[error("the caller's permission was withdrawn")]
    Withdrawn,
    /// The server or the connection was lost, and the request may have run.
    #[error("{0}")]
    Lost(String),
    /// The request's time ran out, and it may have run.
    #[error("the server did not answer in time")]
    TimedOut,
    /// The server answered with something that cannot be used.
    #[error("the server's answer is malformed: {0}")]
    Malformed(String),
}

/// As [`UpstreamError`], with the distinctions that decide what to try next.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The server cannot be reached or signed in to, which says nothing about what it speaks.
    #[error("{0}")]
    Unreachable(String),
    /// This request was turned away before it started.
    #[error("{0}")]
    Refused(String),
    /// The session ended before the request started. A new session may take it.
    #[error("{0}")]
    Expired(String),
    /// The permission was withdrawn before the request started.
    #[error("the caller's permission was withdrawn")]
    Withdrawn,
    /// The request may have run.
    #[error("{0}")]
    Lost(String),
    #[error("the server did not answer in time")]
    TimedOut,
    #[error("the server's answer is malformed: {0}")]
    Malformed(String),
}

impl Fault {
    /// Whether the server may have acted on the request.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Refused(_) | Self::Expired(_) | Self::Withdrawn => false,
            Self::Lost(_) | Self::TimedOut | Self::Malformed(_) => true,
        }
    }

    /// The same fault in a later step of a request, which by then has started.
    pub fn after_start(self) -> Self {
        if self.may_have_run() {
            return self;
        }
        Self::Lost(self.to_string())
    }
}

impl From<Fault> for UpstreamError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unreachable(why) | Fault::Refused(why) | Fault::Expired(why) => {
                Self::NotSent(why)
            }
            Fault::Withdrawn => Self::Withdrawn,
            Fault::Lost(why) => Self::Lost(why),
            Fault::TimedOut => Self::TimedOut,
            Fault::Malformed(why) => Self::Malformed(why),
        }
    }
}

impl From<tokio::time::error::Elapsed> for Fault {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

/// The message of the last error in a chain, which is the one that names the cause.
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
