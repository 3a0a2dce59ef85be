//! One thing that `byleave check` has to say about a map.

use std::fmt;

use serde::Serialize;

use crate::Origin;

/// Something that is valid in a map, and yet probably not meant or not safe.
///
/// It displays as its place and its text. The order puts problems before warnings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// The line that it is about, if it is about one.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    pub topic: Topic,
    pub text: String,
    /// What to do about it.
    pub suggestion: String,
}

/// Whether a finding fails `byleave check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The map does not do what it says, or bounds nothing.
    Problem,
    /// It may well be meant.
    Warning,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The map leaves out something that it probably should say.
    EmptyCell,
    /// A row is still marked as a guess.
    Drafted,
    /// A server offers a tool that has no row.
    ToolWithoutRow,
    /// A row is for a tool that its server does not offer.
    RowWithoutTool,
    /// A tool's schema, or a part of it, cannot validate a call.
    UnusableSchema,
    /// A rule, a condition, a hook or an entry of a role can never match.
    DeadRule,
    /// A stricter rule matches all that this one does.
    ShadowedRule,
    /// A lower level tries to widen a higher one.
    Ignored,
    /// A scope is so wide that it bounds nothing.
    WideScope,
    /// A server holds a person's own credential.
    BorrowedCredential,
    /// No person answers a server's asks by default.
    Confirmation,
    /// A server runs unconfined, or this machine cannot confine it fully.
    Sandbox,
    /// An approver has no account.
    UnknownApprover,
    /// The files differ from what is in force.
    NotApplied,
    /// A server does not start.
    BrokenServer,
    /// A tool's definition differs from its pin.
    ChangedDefinition,
    /// A client has `byleave hook` in its settings, and does not run it.
    SkippedHook,
}

impl Finding {
    /// A finding that fails the check.
    pub fn problem(
        topic: Topic,
        origin: Option<&Origin>,
        text: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Problem,
            origin: origin.cloned(),
            topic,
            text: text.into(),
            suggestion: suggestion.into(),
        }
    }

    /// A finding that fails only a strict check.
    pub fn warning(
        topic: Topic,
        origin: Option<&Origin>,
        text: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::problem(topic, origin, text, suggestion)
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(formatter, "{origin}: ")?;
        }

        // Further lines, such as a server's own output, are indented beneath the first.
        formatter.write_str(&self.text.replace('\n', "\n    "))
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Problem => "problem",
            Self::Warning => "warning",
        })
    }
}
