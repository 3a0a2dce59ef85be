//! The gate's three answers.

use crate::authorized::Authorized;
use crate::pending::Pending;
use crate::refused::Refused;

/// What the gate says to a call. `H` is the handle of the executor that is to run it.
#[must_use]
pub enum Authorization<H> {
    /// It is in the log, and may be sent once.
    Authorized(Authorized<H>),
    /// It waits for a person.
    Pending(Box<Pending>),
    /// It will not run.
    Refused(Refused),
}

impl<H> Authorization<H> {
    /// For a caller that waits no longer. A pending call is released, with its request left open.
    pub async fn or_release(self) -> Result<Authorized<H>, Refused> {
        match self {
            Self::Authorized(authorized) => Ok(authorized),
            Self::Pending(pending) => Err(pending.release().await),
            Self::Refused(refused) => Err(refused),
        }
    }
}
