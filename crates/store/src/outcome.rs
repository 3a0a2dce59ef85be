//! How a call can end.

/// How a call ended. This is the one place where the log's words for that are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It ran and gave a result.
    Ok,
    /// It ran, and the tool reported an error.
    ToolError,
    /// The server answered with a JSON-RPC error.
    ProtocolError,
    /// The server needs more input from the client.
    InputRequired,
    /// The server started a task for it.
    Task,
    /// It could not be sent, or it was a read and no usable answer came.
    Failed,
    /// It was a change and no usable answer came. A call with no outcome yet reads as this too.
    Unknown,
    /// Its client gave it up.
    Cancelled,
    /// It was recorded, but never left.
    NotSent,
    /// It ran, but its result could not be made safe to show.
    Withheld,
    /// The client runs it itself.
    HandedOver,
    /// It waits for a person's approval.
    ConfirmationRequired,
    /// The map or a hook refused it.
    Denied,
    /// A person refused it.
    Rejected,
    /// Its request for approval lapsed.
    Expired,
    /// What it would act on has changed since the approver saw it.
    Conflict,
    /// The message or its arguments were malformed.
    Invalid,
    /// It would have exceeded a rate limit.
    RateLimited,
    /// The tool's definition has changed since the map was applied.
    Suspended,
}

impl Outcome {
    /// The word that the log holds.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::ProtocolError => "protocol_error",
            Self::InputRequired => "input_required",
            Self::Task => "task",
            Self::Failed => "failed",
            Self::Unknown => "outcome_unknown",
            Self::Cancelled => "cancelled",
            Self::NotSent => "not_sent",
            Self::Withheld => "withheld",
            Self::HandedOver => "handed_over",
            Self::ConfirmationRequired => "confirmation_required",
            Self::Denied => "denied",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Conflict => "conflict",
            Self::Invalid => "invalid",
            Self::RateLimited => "rate_limited",
            Self::Suspended => "suspended",
        }
    }
}
