//! A request in a line or two, for lists and notifications. It holds none of the arguments.

use std::collections::BTreeSet;

use byleave_gateway::approvals::{Request, State, Step};
use jiff::Timestamp;

use super::effect_names;

pub struct Summary {
    pub id: String,
    /// The tool, or the size of the plan.
    pub title: String,
    pub asker: String,
    pub effects: Vec<&'static str>,
    pub seconds_left: i64,
}

impl Summary {
    pub fn of(request: &Request) -> Self {
        let title = match request.steps.as_slice() {
            [step] if !request.is_plan() => tool_name(step),
            [_] => "a plan of 1 step".to_owned(),
            steps => format!("a plan of {} steps", steps.len()),
        };
        let effects: BTreeSet<_> = request
            .steps
            .iter()
            .flat_map(|step| &step.effects)
            .collect();
        Self {
            id: request.id.clone(),
            title,
            asker: asker(request.agent.as_deref(), &request.person),
            effects: effect_names(effects),
            seconds_left: seconds_until(request.expires_at),
        }
    }

    /// Enough of the id to type.
    pub fn short_id(&self) -> &str {
        self.id.get(..8).unwrap_or(&self.id)
    }

    pub fn time_left(&self) -> String {
        span(self.seconds_left)
    }
}

pub(super) fn tool_name(step: &Step) -> String {
    format!("{} / {}", step.server, step.tool)
}

pub fn asker(agent: Option<&str>, person: &str) -> String {
    agent.map_or_else(
        || format!("{person}'s own agent"),
        |agent| format!("{agent}, for {person}"),
    )
}

/// What became of a request. `None` while it waits for an answer.
pub fn outcome(request: &Request) -> Option<String> {
    Some(match &request.state {
        _ if request.is_pending() => return None,
        State::Pending if request.is_expired() => "Expired with no answer. Nothing ran.".to_owned(),
        State::Pending => "A handshake, which the agent confirms itself.".to_owned(),
        State::Approved(approval) if request.is_expired() => {
            format!(
                "Approved by {}, but expired before the agent came for it. Nothing ran.",
                approval.by
            )
        }
        State::Approved(approval) => format!(
            "Approved by {}. It runs once, when the agent comes for it.",
            approval.by
        ),
        State::Spent { approval, .. } => {
            format!("Approved by {}, and taken up by the agent.", approval.by)
        }
        State::Rejected {
            by,
            reason: Some(reason),
        } => format!("Rejected by {by}: {reason}"),
        State::Rejected { by, reason: None } => format!("Rejected by {by}."),
        State::Conflict(moved) => format!("Void, and nothing ran: {moved}"),
    })
}

pub fn seconds_until(time: Timestamp) -> i64 {
    time.duration_since(Timestamp::now()).as_secs().max(0)
}

pub fn span(seconds: i64) -> String {
    match seconds {
        ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
