//! What a call that was sent has come to: the outcome for the log, and the answer for the client.

use byleave_gate::{JudgedCall, Outcome, Status};
use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Method};

use super::rejection::ResultRejection;
use crate::failure::status_answer;

pub struct Reply {
    pub outcome: Outcome,
    pub answer: Answer,
}

impl Reply {
    pub fn new(outcome: Outcome, answer: Answer) -> Self {
        Self { outcome, answer }
    }

    /// byleave's own words in place of the server's answer.
    pub fn own(judged: &JudgedCall, outcome: Outcome, status: Status, message: &str) -> Self {
        let method = judged.call().method().unwrap_or(Method::CallTool);
        let message = judged.view().masked(message);

        Self::new(outcome, status_answer(method, status, &message))
    }

    /// What the client is told when the server's answer cannot be passed on.
    pub fn rejected(judged: &JudgedCall, rejection: ResultRejection) -> Self {
        let server = &judged.call().server;

        match rejection {
            ResultRejection::Unusable(why) if judged.decision().changes_data() => {
                let message = unknown_outcome(judged, &why);
                Self::own(judged, Outcome::Unknown, Status::OutcomeUnknown, &message)
            }
            ResultRejection::Unusable(why) => {
                let message = format!("The call to {server} failed: {why}.");
                Self::own(judged, Outcome::Failed, Status::Failed, &message)
            }
            ResultRejection::Withheld(why) => {
                let message = format!("The call ran, but its result is withheld: {why}.");
                Self::own(judged, Outcome::Withheld, Status::Failed, &message)
            }
            ResultRejection::ForbiddenQuestion(what) => {
                let message = format!(
                    "The call was broken off: {server} asked {what}, \
                     which the map's `may_request` does not allow."
                );
                Self::own(judged, Outcome::Withheld, Status::Denied, &message)
            }
        }
    }

    /// The text of the result's content, or the error's message.
    pub fn text(&self) -> String {
        match &self.answer {
            Ok(result) => text_of(result),
            Err(error) => error.message.clone(),
        }
    }
}

fn unknown_outcome(judged: &JudgedCall, why: &str) -> String {
    let server = &judged.call().server;
    let about_repeating = if judged.is_idempotent() {
        "The map says that repeating it does no harm."
    } else {
        "Repeating it needs a person's approval."
    };

    format!(
        "The outcome is unknown: the call was sent to {server}, but {why}. \
         It may or may not have taken effect, so check before you go on. {about_repeating}"
    )
}

fn text_of(result: &Json) -> String {
    let content = result.get("content").unwrap_or_default();
    let mut texts = Vec::new();

    for block in content.items() {
        if let Some(text) = block.get_str("text") {
            texts.push(text.into_owned());
        }
    }

    texts.join("\n")
}
