//! The statuses by which an agent learns that its call has not run as asked.

use byleave_store::Outcome;

/// The `status` in a reply's `byleave/decision`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    ConfirmationRequired,
    Denied,
    Rejected,
    Expired,
    Conflict,
    Invalid,
    RateLimited,
    Suspended,
    Failed,
    OutcomeUnknown,
}

impl Status {
    /// The status as a reply spells it. The log uses the same word.
    pub fn as_str(self) -> &'static str {
        self.outcome().as_str()
    }

    /// The outcome under which a call with this status is logged.
    pub(crate) fn outcome(self) -> Outcome {
        match self {
            Self::ConfirmationRequired => Outcome::ConfirmationRequired,
            Self::Denied => Outcome::Denied,
            Self::Rejected => Outcome::Rejected,
            Self::Expired => Outcome::Expired,
            Self::Conflict => Outcome::Conflict,
            Self::Invalid => Outcome::Invalid,
            Self::RateLimited => Outcome::RateLimited,
            Self::Suspended => Outcome::Suspended,
            Self::Failed => Outcome::Failed,
            Self::OutcomeUnknown => Outcome::Unknown,
        }
    }

    /// The whole message for the agent. Some clients show it nothing else, so it stands alone.
    pub(crate) fn message(self, why: &str) -> String {
        let why = why.trim_end().trim_end_matches(['.', ':']);

        match self {
            Self::ConfirmationRequired => format!("Nothing has run yet. {why}."),
            Self::Denied => format!(
                "byleave denied this call, and nothing ran: {why}. \
                 Do not try to reach the same end another way."
            ),
            Self::Invalid => format!("The call is invalid, and nothing ran: {why}."),
            Self::Conflict => format!(
                "Nothing ran: {why}. Look again, and ask afresh if the change is still right."
            ),
            Self::OutcomeUnknown => format!("The outcome is unknown. {why}."),
            Self::Rejected | Self::Expired | Self::RateLimited | Self::Suspended | Self::Failed => {
                format!("Nothing ran: {why}.")
            }
        }
    }
}
