//! A request as it is stored: what the approver sees, and all that the approval is bound to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_policy::{Effect, Subject};
use byleave_store::{Entry, PersonId};
use byleave_wire::{Digest, Json};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::BoundFile;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Unguessable, and proof of nothing.
    pub id: String,
    pub agent: Option<String>,
    pub person: String,
    pub person_id: PersonId,
    /// Any one of them may answer. Empty for a handshake, which the agent confirms itself.
    pub approvers: Vec<String>,
    /// For a plan, the reason in the agent's own words. A single call has none, and one step.
    pub plan_reason: Option<String>,
    pub steps: Vec<Step>,
    /// A mapped server drives a browser or desktop, so an open session is not enough to approve.
    pub needs_fresh_proof: bool,
    pub created_at: Timestamp,
    /// Until when it may be answered, and once approved, until when it may run.
    pub expires_at: Timestamp,
    pub state: State,
    pub(crate) lifetime: Duration,
    /// The agent's `Identity::grant_generation` when it asked.
    pub(crate) pairing: String,
    /// Whose it is: see `View::owner`.
    pub(crate) owner: Digest,
    /// What an identical repeat has in common with it.
    pub(crate) sameness: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub server: String,
    pub tool: String,
    /// The exact bytes that will be sent.
    pub arguments: Json,
    /// The agent's arguments, where a hook rewrote them.
    pub asked: Option<Json>,
    /// The tool's pinned definition. Its text is the server's.
    pub definition: Json,
    pub effects: BTreeSet<Effect>,
    pub because: Vec<String>,
    /// Resolved paths, hosts and recipients.
    pub subjects: Vec<Subject>,
    /// The local files that it changes, as they were when the request was made.
    pub files: Vec<BoundFile>,
    pub guard: Option<Guard>,
    /// How a plan takes this step back.
    pub undo: Undo,
    /// Whether it asks only because it is a write that no rule covers.
    pub extendable: bool,
}

/// A read whose result must be the same when the step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub tool: String,
    pub arguments: Json,
    pub result: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undo {
    /// It only reads.
    NotNeeded,
    /// Its files are restored from snapshots.
    Files,
    /// By this call to the same server. `arguments` is a template over the step's arguments and result.
    Call {
        tool: String,
        arguments: Json,
    },
    Impossible,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Nobody has answered. Past `expires_at`, nobody can.
    Pending,
    Approved(Approval),
    Rejected {
        by: String,
        reason: Option<String>,
    },
    /// The approval has been used. `finished` is false while it runs, and after a crash.
    Spent {
        approval: Approval,
        finished: bool,
    },
    /// What it was bound to has moved, so it will never run.
    Conflict(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub request: String,
    pub by: String,
    /// `None` for a handshake.
    pub by_id: Option<PersonId>,
    pub at: Timestamp,
}

impl Approval {
    /// No person can have this name.
    const AGENT: &str = "the agent (handshake)";

    pub(super) fn by_agent(request: &str) -> Self {
        Self {
            request: request.to_owned(),
            by: Self::AGENT.to_owned(),
            by_id: None,
            at: Timestamp::now(),
        }
    }

    /// `None` for a handshake.
    pub(crate) fn person(&self) -> Option<&str> {
        Some(self.by.as_str()).filter(|by| *by != Self::AGENT)
    }
}

impl Entry for Request {
    const KIND: &'static str = "request";
}

impl Request {
    pub fn is_expired(&self) -> bool {
        matches!(self.state, State::Pending | State::Approved(_))
            && Timestamp::now() >= self.expires_at
    }

    /// Whether a person can still answer it.
    pub fn is_pending(&self) -> bool {
        matches!(self.state, State::Pending) && !self.is_expired() && !self.is_handshake()
    }

    pub fn is_plan(&self) -> bool {
        self.plan_reason.is_some()
    }

    pub(crate) fn is_handshake(&self) -> bool {
        self.approvers.is_empty()
    }

    /// The folder that an approver may extend this approval to, if it is a single plain write.
    pub fn extendable_folder(&self) -> Option<PathBuf> {
        let [step] = self.steps.as_slice() else {
            return None;
        };
        if self.is_plan() || !step.extendable {
            return None;
        }
        let folder = step.files.first()?.folder();
        let holds_all =
            |folder: &&Path| step.files.iter().all(|file| file.path.starts_with(folder));
        folder.ancestors().find(holds_all).map(Path::to_owned)
    }
}
