//! The log's records as readers are given them.

use byleave_wire::Json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use super::record::format_time;
use crate::{CallId, Outcome, PersonId};

/// A call, joined with its outcome. [`CallRecord`](crate::CallRecord) describes most of the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedCall {
    #[serde(default)]
    pub id: CallId,
    #[serde(serialize_with = "serialize_time")]
    pub time: Timestamp,
    pub agent: Option<String>,
    pub person: String,
    /// Records of format 1 have no ids.
    pub person_id: Option<PersonId>,
    pub session: Option<String>,
    pub project: Option<String>,
    pub method: String,
    pub server: String,
    pub tool: String,
    pub arguments: Json,
    pub verdict: String,
    pub because: Vec<String>,
    pub effects: Vec<String>,
    pub map: String,
    pub request: Option<String>,
    pub approver: Option<String>,
    pub approver_id: Option<PersonId>,
    pub approved_at: Option<Timestamp>,
    /// One of the words of [`Outcome`]. It is `outcome_unknown` while the call runs, and for ever
    /// if its process died first.
    #[serde(default = "unknown_outcome")]
    pub outcome: String,
    /// The result's shape and size.
    pub result: Option<Json>,
    /// `None` if nothing was sent, or no outcome is recorded.
    pub finished_at: Option<Timestamp>,
}

/// A change to the map, people, grants or the like, or an approver's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedChange {
    /// The number of its record.
    #[serde(default)]
    pub id: i64,
    #[serde(serialize_with = "serialize_time")]
    pub time: Timestamp,
    /// The name of whoever made it.
    pub by: String,
    pub action: String,
    pub details: Json,
}

/// The record of how a call ended.
#[derive(Deserialize)]
pub(super) struct LoggedOutcome {
    pub time: Timestamp,
    pub outcome: String,
    pub result: Option<Json>,
}

fn unknown_outcome() -> String {
    Outcome::Unknown.as_str().to_owned()
}

fn serialize_time<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format_time(*time))
}
