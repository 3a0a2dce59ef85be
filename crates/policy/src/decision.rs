//! What judging a call yields.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Origin;

#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    /// Never empty. The deciding reason is first.
    pub because: Vec<Reason>,
    /// The row's effect, and all that the arguments add.
    pub effects: BTreeSet<Effect>,
    /// Any one of them may answer an ask. Empty means the caller's own person.
    pub approvers: Vec<String>,
    pub asks: Asks,
    /// Whether a rule, scope, hook or doubt spoke against the call, as opposed to its effect alone.
    pub objected: bool,
    /// False when a hook deferred: the caller is answered at once.
    pub hold: bool,
    /// Capabilities that the agent lacks, when nothing else denies the call.
    pub missing_grants: Vec<String>,
    pub subjects: Vec<Subject>,
}

/// From the most lenient to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Write,
    Execute,
    Send,
    Pay,
    Delete,
    Publish,
}

/// What can answer an ask, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asks {
    /// The verdict is not `ask`.
    No,
    /// The agent may confirm it.
    Handshake,
    /// A write that no rule mentions: an extended approval may cover it.
    ByDefault,
    /// Only a person's yes to this very call.
    Firmly,
}

/// One sentence of a decision, with the verdict that it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub verdict: Verdict,
    pub text: String,
    pub origin: Option<Origin>,
}

/// What a call reaches, for the approver's screen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Path {
        argument: String,
        resolved: PathBuf,
        changed: bool,
    },
    Host(String),
    Recipient(String),
}

/// A hook's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opinion {
    pub verdict: Verdict,
    pub defer: bool,
    pub reason: String,
    /// The hook's own [`origin`](crate::Hook::origin).
    pub origin: String,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "execute",
            Self::Send => "send",
            Self::Pay => "pay",
            Self::Delete => "delete",
            Self::Publish => "publish",
        }
    }

    /// Whether no rule or hook can give it a standing yes.
    pub fn always_asks(self) -> bool {
        matches!(self, Self::Send | Self::Pay | Self::Delete | Self::Publish)
    }
}

impl Reason {
    pub(crate) fn new(verdict: Verdict, text: impl Into<String>) -> Self {
        Self {
            verdict,
            text: text.into(),
            origin: None,
        }
    }

    pub(crate) fn at(self, origin: &Origin) -> Self {
        Self {
            origin: Some(origin.clone()),
            ..self
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)?;
        self.origin
            .as_ref()
            .map_or(Ok(()), |origin| write!(formatter, " ({origin})"))
    }
}
