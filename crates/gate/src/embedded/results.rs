//! From what an embedding program's function has returned to what its client may see.

use byleave_store::Outcome;
use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::{Json, Kind, object};

use crate::judged::JudgedCall;
use crate::refused::tool_error;
use crate::status::Status;

/// What a call that has started comes to: the outcome for the log, and the result for the client.
pub struct Reply {
    pub outcome: Outcome,
    pub result: Json,
}

/// The tool result for a function that has returned an error.
pub fn error_result(message: &str) -> Json {
    object! {
        "isError" => true,
        "content" => [object! { "type" => "text", "text" => message }],
    }
}

impl Reply {
    /// The function's result, without whatever is hidden from the client and with secrets masked.
    pub fn filtered(judged: &JudgedCall, result: Json) -> Self {
        let Some(valid) = judged.valid() else {
            return Self::withheld(judged, "it is not a tool's");
        };
        if !has_content(&result) {
            return Self::lost(judged, "its result has no list of content");
        }

        let is_error = result.get("isError").and_then(|flag| flag.as_bool()) == Some(true);
        let outcome = if is_error {
            Outcome::ToolError
        } else {
            Outcome::Ok
        };

        let view = judged.view();
        let policy = view.policy();
        let filtered =
            match policy.filter_call_result(&view.caller, valid, without_decision(result)) {
                Ok(filtered) => filtered,
                Err(withheld) => return Self::withheld(judged, &withheld.to_string()),
            };

        match view.config.sanitiser.json(&filtered) {
            Ok(result) => Self { outcome, result },
            Err(error) => Self::withheld(judged, &error.to_string()),
        }
    }

    /// The reply to a function that has started, and has given no usable result.
    pub fn lost(judged: &JudgedCall, why: &str) -> Self {
        if !judged.decision().changes_data() {
            let message = format!("The call failed: {why}.");
            return Self::own(judged, Outcome::Failed, Status::Failed, &message);
        }

        let message = format!(
            "The outcome is unknown: the call started, but {why}. \
             It may or may not have taken effect, so check before you go on."
        );
        Self::own(judged, Outcome::Unknown, Status::OutcomeUnknown, &message)
    }

    fn withheld(judged: &JudgedCall, why: &str) -> Self {
        let message = format!("The call ran, but its result is withheld: {why}.");
        Self::own(judged, Outcome::Withheld, Status::Failed, &message)
    }

    /// byleave's own words in place of the function's result.
    fn own(judged: &JudgedCall, outcome: Outcome, status: Status, message: &str) -> Self {
        let decision = object! { "status" => status.as_str() };
        let result = tool_error(&judged.view().masked(message), &decision);

        Self { outcome, result }
    }
}

/// The filters know only this shape, so no other may reach the client.
fn has_content(result: &Json) -> bool {
    match result.get("content") {
        Some(content) => content.kind() == Kind::Array,
        None => result.has("structuredContent"),
    }
}

/// A function may pass on another server's result, which must not speak for byleave.
fn without_decision(result: Json) -> Json {
    match result.get(META) {
        Some(meta) if meta.has(META_DECISION) => result.with(META, &meta.without(&[META_DECISION])),
        _ => result,
    }
}
