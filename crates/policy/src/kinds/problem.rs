//! Why a value cannot be judged, in a form from which the log can leave out the value itself.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

/// How much of a value a message shows.
pub(super) const MAX_QUOTED_CHARACTERS: usize = 80;

/// Why a value has no meaning to judge, and what follows from that.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The call is denied.
    #[error("{0}")]
    Refused(Message),
    /// The call asks, and no allow rule lifts that.
    #[error("{0}")]
    CannotTell(Message),
}

/// Why an entry of a scope is not a pattern, in words for the map's author.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {suggestion}")]
pub struct InvalidPattern {
    pub cause: String,
    pub suggestion: &'static str,
}

/// A clause that can follow an argument's name and a colon.
///
/// It keeps byleave's own words apart from text that came with the call, because a row's `redact`
/// must keep the second out of the log.
///
/// ```
/// use byleave_policy::kinds::Message;
///
/// let message = Message::new().quote("ftp://x").say(" is an address, not a path");
/// assert_eq!(message.to_string(), "`ftp://x` is an address, not a path");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    parts: Vec<Part>,
}

/// One piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// byleave's own words, which reveal nothing of the call.
    Words(Cow<'static, str>),
    /// The start of some text that came with the call, or was worked out from it. It is displayed
    /// in backticks, on one line.
    Quote(String),
}

impl Message {
    /// An empty message.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends byleave's own words. They must hold nothing that came with the call.
    #[must_use]
    pub fn say(mut self, words: impl Into<Cow<'static, str>>) -> Self {
        self.parts.push(Part::Words(words.into()));
        self
    }

    /// Appends text that came with the call.
    #[must_use]
    pub fn quote(mut self, text: &str) -> Self {
        // One character more than is shown is kept, so that the display knows to add an ellipsis.
        let start = text.chars().take(MAX_QUOTED_CHARACTERS + 1).collect();

        self.parts.push(Part::Quote(start));
        self
    }

    /// Appends a path that came with the call, or that one of its paths leads to.
    #[must_use]
    pub fn quote_path(self, path: &Path) -> Self {
        self.quote(&path.to_string_lossy())
    }

    /// The pieces, in order. Displaying each in turn gives the whole message.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }
}

impl From<&'static str> for Message {
    fn from(words: &'static str) -> Self {
        Self::new().say(words)
    }
}

impl From<String> for Message {
    /// A message of byleave's own words alone. Use [`Message::quote`] for text from the call.
    fn from(words: String) -> Self {
        Self::new().say(words)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.parts {
            write!(formatter, "{part}")?;
        }

        Ok(())
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => formatter.write_str(words),
            Self::Quote(text) => formatter.write_str(&super::excerpt(text)),
        }
    }
}
