//! Why a server's result does not reach the client.

use byleave_policy::Withheld;
use byleave_wire::JsonError;

#[derive(Debug)]
pub enum ResultRejection {
    /// No usable answer has come, so nothing is known of what the call did. The text says why.
    Unusable(String),
    /// The call has run, and its result cannot be made safe to show. The text says why.
    Withheld(String),
    /// The server has asked the client for something that the map does not let it ask. The text
    /// completes "the server asked …".
    ForbiddenQuestion(String),
}

impl ResultRejection {
    pub fn unusable(why: impl Into<String>) -> Self {
        Self::Unusable(why.into())
    }

    pub fn withheld(why: impl Into<String>) -> Self {
        Self::Withheld(why.into())
    }
}

impl From<Withheld> for ResultRejection {
    fn from(withheld: Withheld) -> Self {
        Self::Withheld(withheld.to_string())
    }
}

impl From<JsonError> for ResultRejection {
    fn from(error: JsonError) -> Self {
        Self::Withheld(error.to_string())
    }
}
