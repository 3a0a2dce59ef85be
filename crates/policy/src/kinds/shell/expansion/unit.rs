//! A word in the middle of expansion, one character at a time.

/// Longer words are treated as text, and not as patterns for names.
pub const MAX_PATTERN_LENGTH: usize = 4096;

/// A character that remembers whether it was quoted, or a marker between characters.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// An unquoted character, which may be part of a wildcard or of braces.
    Bare(char),
    Quoted(char),
    /// Where a quotation starts. It keeps `""` an argument, and `""~` from being a home folder.
    StartOfQuotes,
    /// Any text that is known only when the line runs.
    Dynamic,
}

impl Unit {
    /// Whether a wildcard may start here.
    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::Bare('*' | '?' | '['))
    }
}

/// The text before the first dynamic unit.
pub fn known_start(units: &[Unit]) -> String {
    let mut text = String::new();

    for unit in units {
        match unit {
            Unit::Bare(character) | Unit::Quoted(character) => text.push(*character),
            Unit::StartOfQuotes => {}
            Unit::Dynamic => break,
        }
    }

    text
}
