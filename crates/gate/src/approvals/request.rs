//! A request as it is stored: what the approver sees, and all that the approval is bound to.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use byleave_auth::{Directory, SignedIn};
use byleave_policy::{Effect, Offer, Placement, Subject};
use byleave_store::{CallId, Entry, PersonId};
use byleave_wire::{Digest, Json};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::bound_file::BoundFile;

/// What the log shows as the approver of a handshake. No person can have this name.
const AGENT_AS_APPROVER: &str = "the agent (handshake)";

/// A call, or a plan of several, that needs a yes before it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The id cannot be guessed, but knowing it proves nothing.
    pub id: String,
    pub agent: Option<String>,
    /// The name of the person for whom the agent acts.
    pub person: String,
    pub person_id: PersonId,
    /// Any one of these people may answer.
    pub approvers: Vec<String>,
    /// Whether the agent confirms this itself, so that no person is asked.
    pub(crate) handshake: bool,
    /// A plan's reason, in the agent's own words. A single call has none, and has one step.
    pub plan_reason: Option<String>,
    pub steps: Vec<Step>,
    /// The rules that an admin may put in force along with the approval.
    #[serde(default)]
    pub offer: Option<Offer>,
    /// Whether that was done.
    #[serde(default)]
    pub is_remembered: bool,
    /// A mapped server drives a browser or desktop, so an open session is not enough to approve.
    pub needs_fresh_proof: bool,
    pub created_at: Timestamp,
    /// Until when it may be answered, and once it is approved, until when it may run.
    pub expires_at: Timestamp,
    pub state: State,
    /// How long an approval of it lasts.
    pub(crate) lifetime: Duration,
    /// The agent's grant generation when it asked. Losing any grant voids the request.
    #[serde(rename = "pairing")]
    pub(crate) grant_generation: String,
    /// The agent and person that it belongs to.
    #[serde(rename = "owner")]
    pub(crate) principal: Digest,
    /// Identical asks have the same key, and so become one request.
    #[serde(rename = "sameness")]
    pub(crate) dedup_key: Digest,
}

impl Entry for Request {
    const KIND: &'static str = "request";
}

/// One call of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub server: String,
    pub tool: String,
    /// The exact bytes that will be sent.
    pub arguments: Json,
    /// The agent's own arguments, if a hook rewrote them.
    pub asked: Option<Json>,
    /// The tool's pinned definition. Its text is the server's.
    pub definition: Json,
    pub effects: BTreeSet<Effect>,
    /// Why it asks, in words for the approver.
    pub because: Vec<String>,
    /// The paths, hosts and recipients that it reaches.
    pub subjects: Vec<Subject>,
    /// Where it runs. An approval for the sandbox is none for outside it.
    #[serde(default)]
    pub placement: Placement,
    /// The local files that it changes, as they were when the request was made.
    pub files: Vec<BoundFile>,
    pub guard: Option<Guard>,
    /// How a plan takes this step back.
    pub undo: Undo,
    /// Whether it asks only because it is a write that no rule covers.
    pub extendable: bool,
    /// The identical change that the approver is warned of, if one was in flight.
    #[serde(default)]
    pub(crate) repeats: Option<CallId>,
    /// Whether the approver is warned that the journal cannot keep its files.
    #[serde(default)]
    pub(crate) is_unjournalled: bool,
    /// Whether its row keeps arguments out of the log, so that its paths must stay out too.
    #[serde(default)]
    pub(crate) has_redactions: bool,
}

/// A read whose result must still be the same when the step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub tool: String,
    pub arguments: Json,
    pub result: Digest,
}

/// How a step of a plan is taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undo {
    /// The step only reads.
    NotNeeded,
    /// Its files are restored from snapshots.
    Files,
    /// This tool of the same server is called. `arguments` is a template over the step's
    /// arguments and result.
    Call {
        tool: String,
        arguments: Json,
    },
    Impossible,
}

/// How far a request has come.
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
    /// The approval has been used. `finished` is false while the call runs, and after a crash.
    Spent {
        approval: Approval,
        finished: bool,
    },
    /// Something that it was bound to has changed, so it will never run. The text says what.
    Conflict(String),
}

/// A yes to one request. No function of the gate accepts one from outside: it reads each from the
/// store, in the transaction that uses it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    request: String,
    by: String,
    /// `None` when the agent confirmed a handshake.
    by_id: Option<PersonId>,
    at: Timestamp,
}

/// Who has said yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Approver<'a> {
    /// The agent, in a handshake.
    Agent,
    Person {
        name: &'a str,
        id: &'a PersonId,
    },
}

impl Request {
    /// Whether the time to answer it, or to run it, has passed.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.is_open() && now >= self.expires_at
    }

    /// Whether it waits for a person's answer.
    pub fn is_pending(&self, now: Timestamp) -> bool {
        matches!(self.state, State::Pending) && !self.handshake && !self.is_expired(now)
    }

    /// Whether it came from `byleave_plan`.
    pub fn is_plan(&self) -> bool {
        self.plan_reason.is_some()
    }

    /// The folder to which an approver may extend their approval, if this is a single plain write.
    pub fn extendable_folder(&self) -> Option<PathBuf> {
        let [step] = self.steps.as_slice() else {
            return None;
        };
        if self.is_plan() || !step.extendable {
            return None;
        }

        let first_folder = step.files.first()?.folder();
        for folder in first_folder.ancestors() {
            if step.files.iter().all(|file| file.path.starts_with(folder)) {
                return Some(folder.to_owned());
            }
        }

        None
    }

    /// The offer, if this person may accept it. That takes what applying a map does.
    pub fn offer_for(&self, person: &SignedIn) -> Option<&Offer> {
        self.offer.as_ref().filter(|_| person.is_admin())
    }

    /// Whether it has been neither used, rejected nor voided by a conflict.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.state, State::Pending | State::Approved(_))
    }

    /// Whether it was approved by a person who has since been removed.
    pub(crate) fn has_lost_its_approver(&self, directory: &Directory) -> bool {
        match &self.state {
            State::Approved(approval) => !approval.approver().exists_in(directory),
            _ => false,
        }
    }
}

impl Step {
    /// The arguments as the agent gave them, before any hook.
    pub fn asked_arguments(&self) -> &Json {
        self.asked.as_ref().unwrap_or(&self.arguments)
    }
}

impl Approval {
    pub(crate) fn by_person(request: &str, person: &SignedIn, at: Timestamp) -> Self {
        Self {
            request: request.to_owned(),
            by: person.name().to_owned(),
            by_id: Some(person.id().clone()),
            at,
        }
    }

    pub(crate) fn by_agent(request: &str, at: Timestamp) -> Self {
        Self {
            request: request.to_owned(),
            by: AGENT_AS_APPROVER.to_owned(),
            by_id: None,
            at,
        }
    }

    /// The id of the request that was approved.
    pub fn request(&self) -> &str {
        &self.request
    }

    /// The approver's name.
    pub fn by(&self) -> &str {
        &self.by
    }

    /// The approver's id, unless the agent confirmed a handshake.
    pub fn by_id(&self) -> Option<&PersonId> {
        self.by_id.as_ref()
    }

    /// When it was given.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    pub(crate) fn approver(&self) -> Approver<'_> {
        match &self.by_id {
            Some(id) => Approver::Person { name: &self.by, id },
            None => Approver::Agent,
        }
    }
}

impl Approver<'_> {
    /// A later person of the same name does not count.
    pub fn exists_in(self, directory: &Directory) -> bool {
        match self {
            Self::Agent => true,
            Self::Person { id, .. } => directory.has_person_id(id),
        }
    }
}
