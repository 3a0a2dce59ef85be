//! Where each step of a plan stands, and how its caller is told.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Json, object};
use serde::{Deserialize, Serialize};

use crate::approvals::{Request, ledger};
use crate::pipeline::Status;

const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// One for each step that has been reached. It is stored with the record of each call, so a crash leaves it true.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress(pub Vec<Standing>);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    NotRun,
    /// Sent, with no answer known.
    Unknown,
    Ran,
    Failed,
    /// Being taken back, with no answer known.
    Undoing,
    Undone,
    /// It ran, and could not be taken back.
    Stands,
}

impl Entry for Progress {
    const KIND: &'static str = "plan-progress";
}

impl Standing {
    fn in_words(self) -> &'static str {
        match self {
            Self::NotRun => "did not run",
            Self::Unknown => "was sent, and its outcome is unknown",
            Self::Ran => "ran",
            Self::Failed => "failed",
            Self::Undoing => "ran, and whether it was taken back is unknown",
            Self::Undone => "ran, and was undone",
            Self::Stands => "ran, and stands",
        }
    }
}

impl Progress {
    pub fn load(tx: &mut Tx, request: &str) -> Result<Self, StoreError> {
        Ok(tx.get(request)?.unwrap_or_default())
    }

    pub fn save(&self, tx: &mut Tx, request: &str) -> Result<(), StoreError> {
        tx.put(request, self, Some(ledger::after(KEPT)))
    }

    pub fn cut_off(&self, request: &Request) -> Json {
        let headline = "This plan was begun before, and was cut off or is still running. It will not be resumed, \
            and nothing has been taken back unless it says so here.";
        self.report(request, Some(Status::OutcomeUnknown), headline, &[])
    }

    /// The plan's result. `details` holds each step's own content blocks. With no `status`, every step ran.
    pub fn report(
        &self,
        request: &Request,
        status: Option<Status>,
        headline: &str,
        details: &[Vec<Json>],
    ) -> Json {
        let (mut content, mut steps) = (vec![text_block(headline)], Vec::new());
        for (position, step) in request.steps.iter().enumerate() {
            let standing = self.0.get(position).copied().unwrap_or(Standing::NotRun);
            content.push(text_block(&format!(
                "Step {} ({}) {}.",
                position + 1,
                step.tool,
                standing.in_words()
            )));
            content.extend(details.get(position).into_iter().flatten().cloned());
            steps.push(object! { "server" => step.server, "tool" => step.tool, "status" => serde_json::to_value(standing).ok() });
        }
        let decision = status.map(
            |status| object! { "status" => status.as_str(), "id" => request.id, "steps" => steps },
        );
        let meta = object! { META_DECISION => decision, "byleave/plan" => object! { "id" => request.id, "steps" => steps } };
        object! { "isError" => status.is_some(), "content" => content, META => meta }
    }
}

pub fn text_block(text: &str) -> Json {
    object! { "type" => "text", "text" => text }
}
