//! Every reason for which the gate does not let a call run, as data. `wording.rs` has the words.

use std::collections::BTreeSet;
use std::time::Duration;

use byleave_policy::{Effect, Invalid, Rate, Reason};
use byleave_store::StoreError;
use byleave_wire::Json;

use crate::approvals::progress::Progress;
use crate::conflict::Conflict;
use crate::excerpt::Excerpt;
use crate::status::Status;

/// Why a call has not run.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The credential is unknown, has expired or has been revoked.
    Unauthenticated,
    /// The map, the people or the secrets cannot be loaded.
    ConfigUnavailable,
    /// The configuration changed during every attempt to judge the call.
    ConfigKeepsChanging,
    /// The store failed, so the call could not be checked or recorded.
    StoreFailed,
    /// The ports on which byleave listens could not be read, so an address cannot be judged.
    OwnPortsUnknown,

    /// The request breaks the protocol, in the way that the text says. It quotes no argument.
    Malformed(String),
    /// The call names something that does not exist, or that this client may not see. The reason
    /// is for the log alone, since the client must not be able to tell the two apart.
    Hidden {
        name: String,
        reason: Option<Box<Reason>>,
    },
    /// An argument of a prompt or completion names a hidden collection.
    HiddenCollection,
    /// The arguments cannot be judged.
    Invalid(Box<Invalid>),
    /// A hook of the map blocked the call, or failed.
    Hook { origin: String, what: Excerpt },
    /// The policy's verdict is deny.
    Denied {
        because: Vec<Reason>,
        /// The grants that an OAuth client could ask its person for.
        obtainable_grants: Vec<String>,
    },
    /// The tool's rate is used up.
    RateLimited {
        tool: String,
        rate: Rate,
        retry_after: Duration,
    },

    /// The server cannot be started or reached.
    ServerUnavailable { server: String, cause: String },
    /// The server no longer defines the tool or prompt as it was pinned.
    DefinitionChanged { server: String, name: String },

    /// A person has yet to answer, or has answered too late for this attempt.
    Unanswered(Box<Unanswered>),
    /// The agent must confirm the call by repeating it.
    Unconfirmed(Box<Unconfirmed>),
    /// The agent already has as many requests waiting as it may.
    TooManyPending { limit: usize },
    /// The files that the call changes could not be looked at, for a reason that names no path.
    CannotBind(String),
    /// The tool's guard gave nothing to bind the request to.
    Guard { guard: String, how: GuardFailure },
    /// The client has no request with the id that it gave.
    UnknownRequest,
    /// The agent has lost a grant since it asked.
    GrantRevoked,
    /// The person of this name approved the request, and has since been removed.
    ApproverRemoved(String),
    /// The request was not answered, or not run, in time.
    Expired,
    /// A person said no.
    Rejected { by: String, reason: Option<String> },
    /// The approval has been used by a call that has ended.
    AlreadyRan,
    /// The approval has been used by a call that has no known outcome.
    ApprovalInUse,
    /// Another request has already answered the round that this one answers.
    RoundUsed,
    /// Something that the approval was bound to has changed.
    Conflict(Conflict),
    /// The call had waited for a person, and its client may have given it up meanwhile.
    ClientLeft,
    /// The call was authorized, and then lost its permission before it was sent.
    Withdrawn,

    /// One step is refused, and so the whole plan is. Steps are numbered from one.
    PlanStep {
        number: usize,
        tool: String,
        refusal: Box<Refusal>,
    },
    /// No single person may approve all the steps of the plan.
    NoCommonApprover,
    /// The plan has begun before, and has not finished.
    PlanUnfinished(Progress),
    /// The plan was begun before, stopped, and was taken back as far as it could be.
    PlanStopped(Progress),
    /// The plan has no such step or undo left to run.
    NotInPlan,
    /// The arguments of an undo cannot be filled in, for this reason.
    UndoUnfilled(String),
    /// The plan's approver, of this name, may not approve its undo.
    UndoNeedsOtherApprover(String),
    /// A step's result leads its undo somewhere that a rule or scope objects to.
    UndoLeadsElsewhere(Vec<Reason>),
}

/// A request that waits, and what the agent can do about it.
#[derive(Clone, Debug)]
pub struct Unanswered {
    pub request_id: String,
    pub approvers: Vec<String>,
    /// Who has approved it, if someone has.
    pub approved_by: Option<String>,
    /// The request's page in the inbox.
    pub url: Option<String>,
    pub way_on: WayOn,
    /// Whether the call was held for the whole of the map's `wait`.
    pub timed_out: bool,
    /// Why it asks, if that lies in the client's own settings.
    pub state_of_client: Option<String>,
}

/// How an agent gets a call to run once it has been approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WayOn {
    Repeat,
    /// By calling the tool of this name with the request's id.
    Resume(&'static str),
    ResumeOrRepeat(&'static str),
}

/// What a handshake describes to the agent.
#[derive(Clone, Debug)]
pub struct Unconfirmed {
    pub server: String,
    pub tool: String,
    pub effects: BTreeSet<Effect>,
    pub arguments: Json,
}

/// How a guard has failed.
#[derive(Clone, Debug)]
pub enum GuardFailure {
    /// Its arguments cannot be filled in, for this reason.
    Unfilled(String),
    NotAnAllowedRead,
    /// It was refused, for this reason.
    Refused(Excerpt),
    NoResult,
}

impl Refusal {
    /// The agent learns only that the store has failed. The cause goes to the diagnostics.
    pub fn store_failed(error: &StoreError) -> Self {
        tracing::error!("{error}");
        Self::StoreFailed
    }

    /// The status that the agent gets, and under which the call is logged.
    pub fn status(&self) -> Status {
        match self {
            Self::Unanswered(_) | Self::Unconfirmed(_) => Status::ConfirmationRequired,

            Self::Unauthenticated
            | Self::Hidden { .. }
            | Self::HiddenCollection
            | Self::Hook { .. }
            | Self::Denied { .. }
            | Self::GrantRevoked
            | Self::ApproverRemoved(_)
            | Self::Withdrawn
            | Self::NotInPlan
            | Self::UndoNeedsOtherApprover(_)
            | Self::UndoLeadsElsewhere(_) => Status::Denied,

            Self::Malformed(_)
            | Self::Invalid(_)
            | Self::UnknownRequest
            | Self::RoundUsed
            | Self::NoCommonApprover
            | Self::UndoUnfilled(_) => Status::Invalid,

            Self::ConfigUnavailable
            | Self::ConfigKeepsChanging
            | Self::StoreFailed
            | Self::OwnPortsUnknown
            | Self::ServerUnavailable { .. }
            | Self::CannotBind(_)
            | Self::Guard { .. }
            | Self::ClientLeft => Status::Failed,

            Self::RateLimited { .. } | Self::TooManyPending { .. } => Status::RateLimited,
            Self::DefinitionChanged { .. } => Status::Suspended,
            Self::Expired | Self::AlreadyRan | Self::PlanStopped(_) => Status::Expired,
            Self::Rejected { .. } => Status::Rejected,
            Self::Conflict(_) => Status::Conflict,
            Self::ApprovalInUse | Self::PlanUnfinished(_) => Status::OutcomeUnknown,
            Self::PlanStep { refusal, .. } => refusal.status(),
        }
    }

    /// The grants that the client could ask its person for, when only they are missing.
    pub fn obtainable_grants(&self) -> &[String] {
        match self {
            Self::Denied {
                obtainable_grants, ..
            } => obtainable_grants,
            Self::PlanStep { refusal, .. } => refusal.obtainable_grants(),
            _ => &[],
        }
    }
}
