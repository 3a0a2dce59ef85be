//! The parts of a reason that come from the call, and so may have to stay out of the log.

use std::path::Path;

use super::Audience;
use crate::kinds::{Message, Part};
use crate::redaction::REDACTED;
use crate::text::quoted;

/// Whether the log may hold the values of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Logging {
    Logged,
    Redacted,
}

/// A value that is taken or derived from the call's arguments. It knows whether the row redacts
/// the argument that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quote {
    value: Box<str>,
    logging: Logging,
}

/// Words that were written outside the judge and may quote the call, such as a hook's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    for_agent: Box<str>,
    for_log: Box<str>,
}

impl Quote {
    /// The start of the value in backticks, or `[redacted]`.
    pub fn render(&self, audience: Audience) -> String {
        match self.value(audience) {
            Some(value) => quoted(value),
            None => REDACTED.to_owned(),
        }
    }

    /// The whole value, if this audience may see it.
    pub fn value(&self, audience: Audience) -> Option<&str> {
        match (audience, self.logging) {
            (Audience::Log, Logging::Redacted) => None,
            _ => Some(&self.value),
        }
    }
}

impl Remark {
    /// The words as this audience may see them.
    pub fn render(&self, audience: Audience) -> &str {
        match audience {
            Audience::Agent => &self.for_agent,
            Audience::Log => &self.for_log,
        }
    }

    pub(crate) fn new(for_agent: String, for_log: String) -> Self {
        Self {
            for_agent: for_agent.into(),
            for_log: for_log.into(),
        }
    }
}

impl Logging {
    /// Quotes a value that comes from an argument with this logging.
    pub fn quote(self, value: impl ToString) -> Quote {
        Quote {
            value: value.to_string().into(),
            logging: self,
        }
    }

    pub fn quote_path(self, path: &Path) -> Quote {
        self.quote(path.display())
    }

    /// Wraps what the reader of a [kind](crate::kinds) says about such an argument.
    pub fn remark(self, message: &Message) -> Remark {
        let for_log = match self {
            Self::Logged => message.to_string(),
            Self::Redacted => message.parts().iter().map(redacted_part).collect(),
        };

        Remark::new(message.to_string(), for_log)
    }
}

fn redacted_part(part: &Part) -> String {
    match part {
        Part::Quote(_) => REDACTED.to_owned(),
        Part::Words(words) => words.to_string(),
    }
}
