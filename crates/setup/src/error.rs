//! What can stop `init` or `apply`.

use std::io;
use std::path::PathBuf;

use byleave_auth::AuthError;
use byleave_gate::maps::MapsError;
use byleave_policy::MapErrors;
use byleave_store::StoreError;

use crate::CheckError;
use crate::clients::ConfigError;

pub(crate) type Result<T> = std::result::Result<T, SetupError>;

/// What can stop `init` or `apply`. No message holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("it was edited after `init` wrote it, so remove it yourself")]
    OwnFileChanged,

    /// The person could not be shown something, or could not be asked.
    #[error(transparent)]
    Console(io::Error),

    #[error(transparent)]
    Check(#[from] CheckError),

    #[error(transparent)]
    Auth(#[from] AuthError),

    #[error(transparent)]
    Store(#[from] StoreError),

    #[error(transparent)]
    MapFiles(#[from] MapsError),

    #[error(transparent)]
    InvalidMap(#[from] MapErrors),

    #[error(transparent)]
    Config(#[from] ConfigError),

    #[error("cannot read {}: there is no such file", .0.display())]
    NoSuchFile(PathBuf),

    #[error("cannot read {}: its encoding is not UTF-8; save it again as UTF-8", .0.display())]
    NotUtf8(PathBuf),

    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },

    #[error("cannot read {}: {cause}", path.display())]
    Parse { path: PathBuf, cause: ConfigError },

    #[error("cannot change {}: {cause}", path.display())]
    Edit { path: PathBuf, cause: ConfigError },

    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },

    /// A client's file was not restored, because its allow rules could not be taken back first.
    #[error("its servers would run unasked while {} allows them: {cause}", settings.display())]
    RulesRemain {
        settings: PathBuf,
        cause: Box<SetupError>,
    },

    #[error("cannot find byleave's own path: {0}")]
    OwnPathUnknown(io::Error),

    #[error("byleave's own path is not UTF-8")]
    OwnPathNotUtf8,

    #[error("cannot take over the server {name}: {cause}")]
    Unserialisable {
        name: String,
        cause: serde_json::Error,
    },

    #[error("{} was edited while `init` ran, so nothing has been changed. Run it again", .0.display())]
    MapEditedMeanwhile(PathBuf),

    #[error("the drafted map lost its server")]
    DraftWithoutServer,
}

impl SetupError {
    /// The message, without the file and line of a map that exists only in memory.
    pub(crate) fn without_place(&self) -> String {
        match self {
            Self::InvalidMap(MapErrors(errors)) => {
                let causes: Vec<_> = errors.iter().map(|error| error.cause.as_str()).collect();
                causes.join("; ")
            }
            other => other.to_string(),
        }
    }
}
