//! What judging a call yields.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Audience, Cause, Placement, Reason, TemporaryLinks};

/// The verdict on one call, with its reasons and all that acting on it requires.
#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    /// The reasons, with the deciding one first. There is always at least one.
    pub because: Vec<Reason>,
    /// The row's effect, and every effect that the arguments add.
    pub effects: BTreeSet<Effect>,
    /// For an ask, the people of whom any one may answer it. When the map names nobody, this is
    /// the caller's own person.
    pub approvers: Vec<String>,
    /// What can answer the ask. It is `Some` exactly when the verdict is [`Verdict::Ask`].
    pub confirm: Option<Confirm>,
    /// Whether a rule, a scope, a hook or an unanalysable argument spoke against the call. It is
    /// false when the call asks only because of its effect.
    pub objected: bool,
    /// Whether the call may be held open while a person decides. A hook that defers turns it off.
    pub hold: bool,
    /// The capabilities that the agent lacks, when nothing else denies the call.
    pub missing_grants: Vec<String>,
    /// The files, hosts and recipients that the call reaches.
    pub subjects: Vec<Subject>,
    /// Where the call runs, once it may.
    pub placement: Placement,
    /// The names in `/tmp` that must be linked before the call runs.
    pub temporary: TemporaryLinks,
}

/// Whether a call runs, waits or is refused. The order is from most lenient to strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// What a call does to the world.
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

/// What can answer an ask. The order is from most lenient to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirm {
    /// The agent itself may confirm the call, by a handshake.
    Agent,
    /// It is a write that no rule mentions, so an approval extended to a folder may cover it.
    Extendable,
    /// Only a person's approval of this very call will do.
    PersonOnly,
}

/// Something that a call reaches, as an approver is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Path {
        /// The selector of the argument that names the path.
        argument: String,
        resolved: PathBuf,
        changed: bool,
    },
    Host(String),
    Recipient(String),
}

/// A hook's answer about a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opinion {
    pub verdict: Verdict,
    /// Whether the hook wants a person asked without the call being held open.
    pub defer: bool,
    /// The hook's own words, which may be empty.
    pub reason: String,
    /// The [`origin`](crate::Hook::origin) of the hook that answered.
    pub origin: String,
}

/// What is known of an earlier call that is identical to the one being decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EarlierCall {
    /// It has no outcome yet. The process that sent it may still be waiting, or may have died.
    StillRunning,
    /// It has ended without an answer.
    OutcomeUnknown,
}

/// Why the journal cannot keep what a call would change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unjournalled {
    Full,
    /// A file, or the journal itself, cannot be read or written.
    Failing,
}

impl Decision {
    /// The decision on something other than a tool call that the map exposes, such as a prompt.
    pub fn exposed() -> Self {
        Self::for_one_cause(Verdict::Allow, Cause::Exposed)
    }

    /// The decision on a plan as a whole, which always asks.
    pub fn for_plan(approvers: Vec<String>, effects: BTreeSet<Effect>) -> Self {
        Self {
            effects,
            approvers,
            confirm: Some(Confirm::PersonOnly),
            ..Self::for_one_cause(Verdict::Ask, Cause::Plan)
        }
    }

    /// Makes a change ask these people, because it may already have been made. A denial stays one.
    pub fn ask_about_repeat(&mut self, earlier: EarlierCall, approvers: Vec<String>) {
        self.ask_person(Cause::Repeats(earlier), approvers);
    }

    /// Makes a change ask, because it could not be taken back. One that asks keeps its approvers.
    pub fn ask_about_journal(&mut self, why: Unjournalled, approvers: Vec<String>) {
        let approvers = match self.verdict {
            Verdict::Ask if !self.approvers.is_empty() => self.approvers.clone(),
            _ => approvers,
        };
        self.ask_person(Cause::Unjournalled(why), approvers);
    }

    fn ask_person(&mut self, cause: Cause, approvers: Vec<String>) {
        if self.verdict == Verdict::Deny {
            return;
        }

        let reason = Reason {
            verdict: Verdict::Ask,
            cause,
            origin: None,
        };

        self.because.insert(0, reason);
        self.verdict = Verdict::Ask;
        self.confirm = Some(Confirm::PersonOnly);
        self.approvers = approvers;
    }

    /// The reasons as sentences for this audience, with the deciding one first.
    pub fn reasons(&self, audience: Audience) -> Vec<String> {
        let mut sentences: Vec<String> = self
            .because
            .iter()
            .map(|reason| reason.render(audience))
            .collect();

        // Reasons that differ only in a redacted value read the same.
        sentences.dedup();
        sentences
    }

    /// Whether the call may do anything other than read.
    pub fn changes_data(&self) -> bool {
        self.effects.iter().any(|effect| *effect != Effect::Read)
    }

    fn for_one_cause(verdict: Verdict, cause: Cause) -> Self {
        let reason = Reason {
            verdict,
            cause,
            origin: None,
        };

        Self {
            verdict,
            because: vec![reason],
            effects: BTreeSet::new(),
            approvers: Vec::new(),
            confirm: None,
            objected: false,
            hold: true,
            missing_grants: Vec::new(),
            subjects: Vec::new(),
            placement: Placement::Direct,
            temporary: TemporaryLinks::default(),
        }
    }
}

impl Verdict {
    /// The verdict as maps and the log spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Effect {
    /// The effect as maps and the log spell it.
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

    /// Whether a call with this effect asks even when a rule or a hook allows it.
    pub fn always_asks(self) -> bool {
        matches!(self, Self::Send | Self::Pay | Self::Delete | Self::Publish)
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
