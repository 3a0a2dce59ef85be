//! Why a call stops short of its server, and how its caller is told.

use std::time::Duration;

use byleave_policy::Verdict;
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::rpc::REFUSED;
use byleave_wire::{Json, Method, RpcError, object};

use super::judge::Ruling;
use super::{Call, Turn};
use crate::approvals::Request;
use crate::gateway::Failure;

pub enum Stop {
    /// Something that the verdict rested on has changed: start again from the top.
    Again,
    /// Recorded, then answered.
    Refused(Box<Refusal>),
    /// Answered as it is: it has been recorded already, or names no call.
    Error(RpcError),
}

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

pub struct Refusal {
    pub status: Status,
    pub why: String,
    pub call: Call,
    pub ruling: Option<Ruling>,
    pub request: Option<String>,
    pub url: Option<String>,
    pub retry_after: Option<Duration>,
    /// An answer in place of the usual one.
    pub answer: Option<Result<Json, Failure>>,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        self.outcome().as_str()
    }

    pub fn outcome(self) -> super::Outcome {
        use super::Outcome;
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

    /// The words for the agent. Some clients show it nothing else, so they stand alone.
    fn explain(self, why: &str) -> String {
        let why = why.trim_end().trim_end_matches(['.', ':']);
        match self {
            Self::ConfirmationRequired => format!("Nothing has run yet. {why}."),
            Self::Denied => format!(
                "byleave denied this call, and nothing ran: {why}. Do not try to reach the same end another way."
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

impl Refusal {
    pub fn new(status: Status, call: &Call, why: impl Into<String>) -> Self {
        Self {
            status,
            why: why.into(),
            call: call.clone(),
            ruling: None,
            request: None,
            url: None,
            retry_after: None,
            answer: None,
        }
    }

    pub fn after(self, ruling: &Ruling) -> Self {
        Self {
            ruling: Some(ruling.clone()),
            ..self
        }
    }

    pub fn about(self, request: &Request) -> Self {
        Self {
            request: Some(request.id.clone()),
            ..self
        }
    }

    pub fn answered_with(self, failure: Failure) -> Self {
        Self {
            answer: Some(Err(failure)),
            ..self
        }
    }

    pub fn answered_by(self, result: Json) -> Self {
        Self {
            answer: Some(Ok(result)),
            ..self
        }
    }

    /// What the log says of it. A call that was allowed and still not sent counts as denied.
    pub fn ruling_for_log(&self) -> Ruling {
        let mut ruling = self
            .ruling
            .clone()
            .unwrap_or_else(|| Ruling::new(Verdict::Deny, &self.why));
        if ruling.verdict == Verdict::Allow {
            (ruling.verdict, ruling.because) = (Verdict::Deny, vec![self.why.clone()]);
        } else if ruling.verdict == Verdict::Ask && self.status != Status::ConfirmationRequired {
            ruling.because.insert(0, self.why.clone());
        }
        ruling
    }

    pub fn into_answer(self, turn: &Turn<'_>) -> Result<Json, Failure> {
        if let Some(answer) = self.answer {
            return answer;
        }
        let text = self
            .status
            .explain(&turn.view.snapshot.sanitiser.text(&self.why));
        let decision = object! {
            "status" => self.status.as_str(),
            "id" => self.request,
            "url" => self.url,
            "retry_after_ms" => self.retry_after.map(|wait| wait.as_millis() as u64 + 1),
        };
        Ok(status_answer(turn.method, &text, &decision)?)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

/// For a tool, an error result. Other methods have none, so they get a protocol error with the same content.
pub fn status_answer(method: Method, text: &str, decision: &Json) -> Result<Json, RpcError> {
    let meta = object! { META_DECISION => decision };
    match method {
        Method::CallTool => Ok(
            object! { "isError" => true, "content" => [object! { "type" => "text", "text" => text }], META => meta },
        ),
        _ => Err(RpcError::new(REFUSED, text).with_data(meta)),
    }
}
