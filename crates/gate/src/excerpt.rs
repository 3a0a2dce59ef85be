//! Text inside a reason that may repeat a call's arguments.

use byleave_policy::{Audience, REDACTED, ValidCall};

/// Text that may repeat a call's arguments, in one version for the agent and one for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    for_agent: String,
    for_log: String,
}

impl Excerpt {
    pub(crate) fn new(for_agent: String, for_log: String) -> Self {
        Self { for_agent, for_log }
    }

    /// Someone else's words about `call`, such as a hook's.
    pub(crate) fn about(call: &ValidCall, text: String) -> Self {
        let for_log = call.tool().text_for_log(call.arguments(), &text);
        Self::new(text, for_log)
    }

    /// Text that comes from the arguments but cannot be traced to one, such as a resolved path.
    /// The log gets it only if the row redacts nothing.
    pub(crate) fn derived_from(call: Option<&ValidCall>, text: String) -> Self {
        if call.is_some_and(|call| call.tool().has_redactions()) {
            return Self::new(text, REDACTED.to_owned());
        }

        Self::new(text.clone(), text)
    }

    /// The version that this audience may see.
    pub fn render(&self, audience: Audience) -> &str {
        match audience {
            Audience::Agent => &self.for_agent,
            Audience::Log => &self.for_log,
        }
    }
}
