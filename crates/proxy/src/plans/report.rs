//! The result that tells an agent what has become of each step of its plan.

use byleave_gate::approvals::{Progress, Request, StepState};
use byleave_gate::{Outcome, Status};
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Json, object};

pub struct Report<'a> {
    pub request: &'a Request,
    pub progress: &'a Progress,
    /// `None` when every step has run.
    pub status: Option<Status>,
    pub headline: &'a str,
    /// For each step that has been reached, its own content blocks.
    pub details: Vec<Vec<Json>>,
}

impl Report<'_> {
    pub fn into_result(self) -> Json {
        let mut content = vec![text_block(self.headline)];
        let mut steps = Vec::new();
        let mut details = self.details.into_iter();

        for (position, step) in self.request.steps.iter().enumerate() {
            let state = self.progress.state(position);
            let sentence = format!("Step {} ({}) {}.", position + 1, step.tool, describe(state));

            content.push(text_block(&sentence));
            content.extend(details.next().unwrap_or_default());
            steps.push(object! {
                "server" => step.server,
                "tool" => step.tool,
                "status" => state.as_str(),
            });
        }

        let id = &self.request.id;
        let decision = self
            .status
            .map(|status| object! { "status" => status.as_str(), "id" => id, "steps" => steps });

        object! {
            "isError" => self.status.is_some(),
            "content" => content,
            META => object! {
                META_DECISION => decision,
                "byleave/plan" => object! { "id" => id, "steps" => steps },
            },
        }
    }
}

/// The result for a plan that has begun before, and has no end in the store.
pub fn unfinished(request: &Request, progress: &Progress) -> Json {
    let report = Report {
        request,
        progress,
        status: Some(Status::OutcomeUnknown),
        headline: "This plan was begun before, and was cut off or is still running. It will not be \
                   resumed, and nothing has been taken back unless it says so here. A person \
                   can restore its local files with `byleave changes` and `byleave undo`.",
        details: Vec::new(),
    };

    report.into_result()
}

/// The result for a plan that has begun before, and has stopped.
pub fn stopped(request: &Request, progress: &Progress) -> Json {
    let (_, _, advice) = ending_of(progress);
    let headline = format!(
        "This plan was begun before, and stopped before its end. {advice} Its approval is used \
         up, so submit it again if it is still wanted."
    );

    let report = Report {
        request,
        progress,
        status: Some(Status::Expired),
        headline: &headline,
        details: Vec::new(),
    };
    report.into_result()
}

/// How a plan that has stopped has ended, with a sentence that says so.
pub fn ending_of(progress: &Progress) -> (Outcome, Status, &'static str) {
    let has = |state: StepState| progress.0.contains(&state);

    if has(StepState::Unknown) || has(StepState::Undoing) {
        let advice = "The outcome of a step is unknown: check it before you go on.";
        (Outcome::Unknown, Status::OutcomeUnknown, advice)
    } else if has(StepState::Stands) {
        let advice = "Some earlier steps could not be taken back, and stand.";
        (Outcome::Failed, Status::Failed, advice)
    } else {
        let advice = "Every earlier change has been taken back.";
        (Outcome::Failed, Status::Failed, advice)
    }
}

pub fn text_block(text: &str) -> Json {
    object! { "type" => "text", "text" => text }
}

fn describe(state: StepState) -> &'static str {
    match state {
        StepState::NotRun => "did not run",
        StepState::Unknown => "was sent, and its outcome is unknown",
        StepState::Ran => "ran",
        StepState::Failed => "failed",
        StepState::Undoing => "ran, and whether it was taken back is unknown",
        StepState::Undone => "ran, and was undone",
        StepState::Stands => "ran, and stands",
    }
}
