//! Why the gate has nothing to judge by.

use byleave_auth::AuthError;
use byleave_store::StoreError;

use crate::maps::MapsError;

/// Why the configuration could not be loaded. Until it can be, every call is refused.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "nothing is served until an owner exists; run `byleave init`, or `byleave person add NAME`"
    )]
    NoOwner,
    #[error(
        "no map has been applied; run `byleave init`, or write byleave.toml and run `byleave apply`"
    )]
    NothingApplied,
    #[error("the stored secrets cannot be read, so they could not be masked: {0}")]
    Secrets(AuthError),
    #[error(transparent)]
    Maps(#[from] MapsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("reloading the map was interrupted")]
    Interrupted,
}

/// Why a client has no view.
#[derive(Debug, thiserror::Error)]
pub enum IdentifyError {
    /// The credential is unknown, has expired or has been revoked.
    #[error("the agent has been revoked")]
    Unauthenticated,
    #[error(transparent)]
    Config(#[from] ConfigError),
}
