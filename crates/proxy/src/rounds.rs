//! Requests that repeat an earlier one, with answers to its questions.
//!
//! The questions are either a server's, or byleave's own request to show a link to the inbox.

use std::time::Duration;

use byleave_gate::{Round, View};
use byleave_store::StoreError;
use byleave_wire::{Json, object};
use jiff::Timestamp;

use crate::request::RequestContext;

/// The key of the question by which byleave asks a client to show the link.
const LINK_KEY: &str = "byleave_approval";

/// That question's `requestState` is this, followed by the second in which it was asked.
const LINK_STATE_PREFIX: &str = "byleave-link-";

const ROUND_ID_LENGTH: usize = 32;

/// What a request's `requestState` makes of it.
pub enum Repeat {
    /// It has no state, so it repeats nothing.
    No,
    /// It answers a server's questions.
    Round(Box<Round>),
    /// It answers the question about the link. That is only a hint, and approves nothing.
    Link(LinkAnswer),
    /// The state is unknown, used or expired, or belongs to another call.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkAnswer {
    Shown,
    Declined,
    /// The client has kept its dialog open for so long that it may have given the call up.
    Late,
}

pub async fn read_repeat(request: &RequestContext<'_>, view: &View) -> Result<Repeat, StoreError> {
    let Some(state) = request.params.get("requestState") else {
        return Ok(Repeat::No);
    };
    let state = state.as_str().unwrap_or_default();

    if let Some(asked_at) = link_asked_at(&state) {
        return Ok(Repeat::Link(link_answer(request, view, asked_at)));
    }
    if !is_round_id(&state) {
        return Ok(Repeat::Unknown);
    }

    let binding = request.round_binding();
    let finding = request.gate().find_round(view, &state, &binding);

    Ok(match Box::pin(finding).await? {
        Some(round) => Repeat::Round(Box::new(round)),
        None => Repeat::Unknown,
    })
}

/// Whether a state has the form of a round's id.
pub fn is_round_id(state: &str) -> bool {
    state.len() == ROUND_ID_LENGTH && state.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The result that asks a client to show its user a link.
pub fn link_question(message: &str, url: &str, now: Timestamp) -> Json {
    let question = object! {
        "method" => "elicitation/create",
        "params" => object! { "mode" => "url", "message" => message, "url" => url },
    };

    object! {
        "resultType" => "input_required",
        "inputRequests" => object! { LINK_KEY => question },
        "requestState" => format!("{LINK_STATE_PREFIX}{}", now.as_second()),
    }
}

/// The params of the next round, if the client has sent its answers before it was asked.
///
/// Such answers are held back until the server asks for exactly those.
pub fn with_early_answers(params: &Json, result: &Json) -> Option<Json> {
    let early_answers = params.get("inputResponses")?;
    if params.has("requestState") {
        return None;
    }

    // In any other kind of result the keys are the server's, and a repeat would be a second run.
    let state = result.get_str("requestState")?;
    let is_round = result.get_str("resultType").as_deref() == Some("input_required");
    if !is_round || !is_round_id(&state) {
        return None;
    }

    let questions = result.get("inputRequests")?;
    if !questions.keys().all(|key| early_answers.has(&key)) {
        return None;
    }

    Some(params.with("requestState", &state))
}

fn link_asked_at(state: &str) -> Option<i64> {
    state.strip_prefix(LINK_STATE_PREFIX)?.parse().ok()
}

fn link_answer(request: &RequestContext<'_>, view: &View, asked_at: i64) -> LinkAnswer {
    let now = request.gate().store().clock().now();
    let age = Duration::from_secs(now.as_second().abs_diff(asked_at));
    if age > view.policy().map().approval.wait {
        return LinkAnswer::Late;
    }

    let responses = request.params.get("inputResponses").unwrap_or_default();
    let response = responses.get(LINK_KEY).unwrap_or_default();

    if response.get_str("action").as_deref() == Some("accept") {
        LinkAnswer::Shown
    } else {
        LinkAnswer::Declined
    }
}
