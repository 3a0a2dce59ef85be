//! The gate's answer to a call that does not run.

use byleave_policy::Audience;
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Json, object};

use crate::config::view::View;
use crate::refusal::Refusal;
use crate::status::Status;
use crate::wording;

/// A call that has not run, and is in the log as such.
#[derive(Clone, Debug)]
pub struct Refused {
    refusal: Box<Refusal>,
    request_id: Option<String>,
    message: String,
}

impl Refused {
    /// Words the refusal for the agent, and masks any secret in those words.
    pub(crate) fn new(refusal: Refusal, request_id: Option<String>, view: &View) -> Self {
        let why = view.masked(&wording::explain(&refusal, Audience::Agent));

        Self {
            message: refusal.status().message(&why),
            refusal: Box::new(refusal),
            request_id,
        }
    }

    /// For a refusal that comes before the client is known, and so quotes nothing.
    pub(crate) fn unidentified(refusal: Refusal) -> Self {
        let why = wording::explain(&refusal, Audience::Agent);

        Self {
            message: refusal.status().message(&why),
            refusal: Box::new(refusal),
            request_id: None,
        }
    }

    /// Why the call has not run.
    pub fn refusal(&self) -> &Refusal {
        &self.refusal
    }

    /// The status that the agent gets.
    pub fn status(&self) -> Status {
        self.refusal.status()
    }

    /// What to tell the agent. It stands alone, and holds no secret.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The id of the request for approval that this is about, if there is one.
    pub fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }

    /// The inbox's page for a request that waits.
    pub fn url(&self) -> Option<&str> {
        match &*self.refusal {
            Refusal::Unanswered(request) => request.url.as_deref(),
            _ => None,
        }
    }

    /// The value of `byleave/decision`, for programs.
    pub fn decision(&self) -> Json {
        let retry_after_ms = match &*self.refusal {
            Refusal::RateLimited { retry_after, .. } => {
                let rounded_up = retry_after.as_millis() + 1;
                Some(u64::try_from(rounded_up).unwrap_or(u64::MAX))
            }
            _ => None,
        };

        object! {
            "status" => self.status().as_str(),
            "id" => self.request_id,
            "url" => self.url(),
            "retry_after_ms" => retry_after_ms,
        }
    }

    /// The result to give for a tool call: an error with the message and the decision.
    pub fn to_tool_result(&self) -> Json {
        tool_error(&self.message, &self.decision())
    }
}

/// A tool's result in which byleave itself reports an error.
pub fn tool_error(message: &str, decision: &Json) -> Json {
    object! {
        "isError" => true,
        "content" => [object! { "type" => "text", "text" => message }],
        META => object! { META_DECISION => decision },
    }
}
