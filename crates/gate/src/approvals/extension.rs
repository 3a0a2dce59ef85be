//! An approval of a write, extended to one tool and folder for a short time.

use std::path::PathBuf;
use std::time::Duration;

use byleave_auth::Directory;
use byleave_store::{Entry, PersonId};
use byleave_wire::{Json, object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::request::Approval;

/// The longest time for which an approval can be extended.
pub const MAX_EXTENSION: Duration = Duration::from_secs(3600);

/// Lets one agent's calls of one tool change files in one folder without asking again.
///
/// Its key is `PRINCIPAL/ID`, with the id of the request that was extended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extension {
    pub approval: Approval,
    pub agent: Option<String>,
    /// The name of the person for whom the agent acts.
    pub person: String,
    pub person_id: PersonId,
    pub server: String,
    pub tool: String,
    pub folder: PathBuf,
    pub until: Timestamp,
    /// The agent's grant generation when it asked. Losing any grant ends the extension.
    #[serde(rename = "pairing")]
    pub(crate) grant_generation: String,
    /// Whether the tool's row keeps arguments out of the log, so that the folder must stay out too.
    #[serde(default)]
    pub(crate) has_redactions: bool,
}

impl Entry for Extension {
    const KIND: &'static str = "extension";
}

impl Extension {
    /// The id of the request that was extended.
    pub fn id(&self) -> &str {
        self.approval.request()
    }

    /// Whether its agent has kept its grants, and its approver has not been removed.
    pub(crate) fn is_in_force(&self, directory: &Directory) -> bool {
        directory.has_grant_generation(&self.grant_generation)
            && self.approval.approver().exists_in(directory)
    }

    /// What the log says of it.
    pub(super) fn details(&self) -> Json {
        let folder = if self.has_redactions {
            byleave_policy::REDACTED.into()
        } else {
            self.folder.to_string_lossy()
        };

        object! {
            "request" => self.id(),
            "agent" => self.agent,
            "server" => self.server,
            "tool" => self.tool,
            "folder" => folder,
            "until" => self.until.to_string(),
        }
    }
}
