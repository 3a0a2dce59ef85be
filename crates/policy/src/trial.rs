//! Tries a call against a policy without running anything.
//!
//! A trial takes the steps of a live call: [`Policy::look_up`], [`Policy::prepare`] and
//! [`Policy::judge`]. Given the same caller and facts, it gets the same decision.

use byleave_wire::Json;

use crate::{Audience, Caller, Decision, Expected, Facts, Invalid, Policy, Reason, Verdict};

/// What becomes of a call on its way through the map, short of hooks and rate limits.
pub enum Trial {
    /// The caller cannot see the tool. A client would not be told the reason.
    Hidden(Reason),
    /// The arguments cannot be used.
    Invalid(Invalid),
    /// The call gets a verdict.
    Judged(Decision),
}

impl Policy {
    /// Looks a call up, validates it and judges it. Nothing runs, not even a hook.
    pub fn trial(
        &self,
        caller: &Caller,
        server: &str,
        tool: &str,
        arguments: Json,
        facts: &dyn Facts,
    ) -> Trial {
        let tool = match self.look_up(caller, server, tool) {
            Ok(tool) => tool,
            Err(reason) => return Trial::Hidden(reason),
        };

        let call = match self.prepare(caller, &tool, arguments) {
            Ok(call) => call,
            Err(invalid) => return Trial::Invalid(invalid),
        };

        match self.judge(caller, &call, &[], facts) {
            Ok(decision) => Trial::Judged(decision),
            Err(invalid) => Trial::Invalid(invalid),
        }
    }
}

impl Trial {
    /// The verdict. A hidden or invalid call counts as denied.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Judged(decision) => decision.verdict,
            Self::Hidden(_) | Self::Invalid(_) => Verdict::Deny,
        }
    }

    /// The verdict, or the step at which the call stopped before it got one.
    pub fn outcome(&self) -> Expected {
        match self {
            Self::Hidden(_) => Expected::Hidden,
            Self::Invalid(_) => Expected::Invalid,
            Self::Judged(decision) => match decision.verdict {
                Verdict::Allow => Expected::Allow,
                Verdict::Ask => Expected::Ask,
                Verdict::Deny => Expected::Deny,
            },
        }
    }

    /// Whether an example that expects this passes.
    ///
    /// A tool that some line of the map hides passes for a denied one. A misspelled tool is hidden
    /// too, but by no line, and must not pass.
    pub fn meets(&self, expected: Expected) -> bool {
        match (self, expected) {
            (Self::Hidden(reason), Expected::Deny) => reason.origin.is_some(),
            _ => self.outcome() == expected,
        }
    }

    /// The reasons for the outcome, for a person to read. The deciding one is first.
    pub fn because(&self) -> Vec<String> {
        match self {
            Self::Hidden(reason) => vec![reason.render(Audience::Agent)],
            Self::Invalid(invalid) => vec![invalid.to_string()],
            Self::Judged(decision) => decision.reasons(Audience::Agent),
        }
    }
}
