//! The ways in which one secret can be written.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use byleave_wire::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Shorter values, such as `true` or `debug`, are all over ordinary text.
const SHORTEST: usize = 6;

/// As it is, in a web address, and in base64.
pub fn of(secret: &Secret) -> Vec<Secret> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    let text = secret.expose().trim();
    if text.len() < SHORTEST {
        return Vec::new();
    }
    let mut spellings = vec![
        Secret::new(text),
        Secret::new(utf8_percent_encode(text, RESERVED).to_string()),
    ];
    spellings.dedup();
    spellings.push(Secret::new(BASE64_STANDARD_NO_PAD.encode(text)));
    spellings
}

/// No JSON writer escapes these unless it means to hide them.
pub fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '.' | '_')
}

/// Text with its JSON escapes read, and the way back to where each part came from.
pub struct Decoded {
    pub text: String,
    /// After each escape: the position here, and in the source.
    marks: Vec<(usize, usize)>,
}

impl Decoded {
    /// `None` if the text has no escapes.
    pub fn of(source: &str) -> Option<Self> {
        let mut decoded = Self {
            text: String::new(),
            marks: Vec::new(),
        };
        let mut rest = source;
        while let Some((before, after)) = rest.split_once('\\') {
            let (character, length) = escape(after).unwrap_or(('\\', 0));
            rest = after.get(length..)?;
            decoded.text.push_str(before);
            decoded.text.push(character);
            decoded
                .marks
                .extend((length > 0).then_some((decoded.text.len(), source.len() - rest.len())));
        }
        decoded.marks.first()?;
        decoded.text.push_str(rest);
        Some(decoded)
    }

    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let source = |at: usize| {
            let earlier = &self.marks[..self.marks.partition_point(|mark| mark.0 <= at)];
            earlier.last().map_or(at, |(here, there)| there + at - here)
        };
        source(range.start)..source(range.end)
    }
}

/// What follows a backslash: the character, and how long its spelling is.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 5)?.strip_prefix('u')?, 16).ok();
    if let Some(first) = unit(0) {
        let second = unit(6).filter(|_| text.as_bytes().get(5) == Some(&b'\\'));
        let character = char::decode_utf16([first].into_iter().chain(second))
            .next()?
            .ok()?;
        return Some((character, 6 * character.len_utf16() - 1));
    }
    let position = "\"\\/'bfnrt".find(text.chars().next()?)?;
    Some(("\"\\/'\u{8}\u{c}\n\r\t".chars().nth(position)?, 1))
}
