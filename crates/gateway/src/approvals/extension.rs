//! An approval of a write, extended to one tool and folder for a short time.

use std::path::PathBuf;
use std::time::Duration;

use byleave_store::{Entry, PersonId};
use byleave_wire::{Json, object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Approval;

pub const MAX_EXTENSION: Duration = Duration::from_secs(3600);

/// Its key is `OWNER/ID`, with the id of the request that was extended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extension {
    pub approval: Approval,
    pub agent: Option<String>,
    pub person: String,
    pub person_id: PersonId,
    pub server: String,
    pub tool: String,
    pub folder: PathBuf,
    pub until: Timestamp,
    /// The agent's `Identity::grant_generation` when it asked.
    pub(crate) pairing: String,
}

impl Entry for Extension {
    const KIND: &'static str = "extension";
}

impl Extension {
    pub fn id(&self) -> &str {
        &self.approval.request
    }

    pub(super) fn details(&self) -> Json {
        object! {
            "request" => self.id(), "agent" => self.agent, "server" => self.server, "tool" => self.tool,
            "folder" => self.folder.to_string_lossy(), "until" => self.until.to_string(),
        }
    }
}
