//! A request in a line or two, for lists and notifications.

use std::collections::BTreeSet;

use byleave_gate::approvals::{Request, State, Step};
use jiff::Timestamp;

const SHORT_ID_BYTES: usize = 8;

/// What a request is about. It holds none of the arguments.
pub struct Summary {
    pub id: String,
    /// The server and tool, or the size of the plan.
    pub title: String,
    /// The agent and its person, as [`asker`] words them.
    pub asker: String,
    /// The effects of all its steps, each once.
    pub effects: Vec<&'static str>,
    pub seconds_left: i64,
}

impl Summary {
    /// The summary of a request as of now.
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
            effects: effects.into_iter().map(|effect| effect.as_str()).collect(),
            seconds_left: seconds_until(request.expires_at),
        }
    }

    /// The start of the id, which is enough to type in a command.
    pub fn short_id(&self) -> &str {
        self.id.get(..SHORT_ID_BYTES).unwrap_or(&self.id)
    }

    /// The time until it expires, such as `14m 05s`.
    pub fn time_left(&self) -> String {
        format_seconds(self.seconds_left)
    }
}

/// Who made a call, in words.
pub fn asker(agent: Option<&str>, person: &str) -> String {
    match agent {
        Some(agent) => format!("{agent}, for {person}"),
        None => format!("{person}'s own agent"),
    }
}

/// What became of a request, in a sentence. It is `None` while the request waits for a person.
pub fn outcome(request: &Request) -> Option<String> {
    let now = Timestamp::now();
    if request.is_pending(now) {
        return None;
    }
    let is_expired = request.is_expired(now);

    let sentence = match &request.state {
        State::Pending if is_expired => "Expired with no answer. Nothing ran.".to_owned(),
        State::Pending => "A handshake, which the agent confirms itself.".to_owned(),
        State::Approved(approval) => {
            let by = approval.by();
            if request.is_remembered {
                format!("Approved by {by}, always. Its offer was put in force.")
            } else if is_expired {
                format!("Approved by {by}, but expired before the agent came for it. Nothing ran.")
            } else {
                format!("Approved by {by}. It runs once, when the agent comes for it.")
            }
        }
        State::Spent { approval, .. } if request.is_remembered => {
            format!(
                "Approved by {}, always, and taken up by the agent.",
                approval.by()
            )
        }
        State::Spent { approval, .. } => {
            format!("Approved by {}, and taken up by the agent.", approval.by())
        }
        State::Rejected { by, reason } => match reason {
            Some(reason) => format!("Rejected by {by}: {reason}"),
            None => format!("Rejected by {by}."),
        },
        State::Conflict(what_changed) => format!("Void, and nothing ran: {what_changed}"),
    };
    Some(sentence)
}

/// The whole seconds from now until `time`, or zero if it has passed.
pub fn seconds_until(time: Timestamp) -> i64 {
    time.duration_since(Timestamp::now()).as_secs().max(0)
}

/// A number of seconds as `14m 05s` or, from an hour up, as `2h 30m`.
pub fn format_seconds(seconds: i64) -> String {
    let minutes = seconds / 60;

    if minutes < 60 {
        format!("{minutes}m {:02}s", seconds % 60)
    } else {
        format!("{}h {:02}m", minutes / 60, minutes % 60)
    }
}

pub(super) fn tool_name(step: &Step) -> String {
    format!("{} / {}", step.server, step.tool)
}
