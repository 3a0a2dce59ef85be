//! How stored data refers to a person.

use std::fmt;

use byleave_wire::random_id;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::LoggedCall;

/// Identifies a person for good. A name can be given to someone else later, but an id cannot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PersonId(String);

impl PersonId {
    /// An id that nobody has had before.
    pub fn random() -> Self {
        Self(random_id())
    }

    /// The id as it is stored and logged.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for PersonId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl fmt::Display for PersonId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// What it takes to tell one person's calls from those of an earlier holder of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PersonIdentity {
    pub name: String,
    pub id: PersonId,
    /// When the person was added.
    pub added_at: Timestamp,
}

impl PersonIdentity {
    /// Whether the call was made for this person.
    ///
    /// Records of format 1 hold no id. One of those is the person's if it has their name and was
    /// written after they were added.
    pub fn owns(&self, call: &LoggedCall) -> bool {
        match &call.person_id {
            Some(id) => *id == self.id,
            None => self.was_called(&call.person, call.time),
        }
    }

    /// Whether `name` meant this person at `time`, to the microsecond that the log keeps.
    pub(crate) fn was_called(&self, name: &str, time: Timestamp) -> bool {
        name == self.name && time.as_microsecond() >= self.added_at.as_microsecond()
    }
}
