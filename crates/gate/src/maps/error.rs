//! Why a map cannot be used.

use std::io;
use std::path::PathBuf;

use byleave_policy::MapErrors;
use byleave_store::StoreError;

/// Why a map, or one of its files, cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum MapsError {
    /// Something is wrong with the file itself, and will be until a person changes it.
    #[error("cannot read {}: {cause}", .path.display())]
    Unusable { path: PathBuf, cause: &'static str },
    /// The system failed to read the file. That says nothing about what the file holds.
    #[error("cannot read {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Invalid(#[from] MapErrors),
    #[error("the applied maps no longer fit together; run `byleave apply` in this folder\n{0}")]
    Outdated(MapErrors),
    #[error("the map's files changed each time that they were read")]
    KeepsChanging,
    #[error(transparent)]
    Store(#[from] StoreError),
}
