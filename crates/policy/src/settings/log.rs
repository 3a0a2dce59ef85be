//! How the log is kept.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::Period;

/// The `[log]` table.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    /// Records older than this are pruned. By default they are kept for ever.
    pub retention: Option<Period>,
    /// How often a running byleave signs the log, if it has grown.
    pub checkpoint_every: Period,
    /// A file to which each checkpoint is added as a line. A relative path starts at
    /// `BYLEAVE_HOME`.
    pub checkpoint_file: Option<PathBuf>,
    /// An address to which each checkpoint is posted. May use `${secret:NAME}` and `${env:NAME}`.
    pub checkpoint_webhook: Option<String>,
    /// Headers for that address. Their values may use `${secret:NAME}` and `${env:NAME}`.
    pub checkpoint_headers: BTreeMap<String, String>,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            retention: None,
            checkpoint_every: Period(Duration::from_mins(10)),
            checkpoint_file: None,
            checkpoint_webhook: None,
            checkpoint_headers: BTreeMap::new(),
        }
    }
}
