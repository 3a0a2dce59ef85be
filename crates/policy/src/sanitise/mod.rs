//! Masks secrets in what a server returns, and removes what hides text from people.

mod credentials;
mod escapes;
mod hidden;
mod private_key;
mod scan;
mod spellings;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use byleave_wire::{Json, JsonError, Secret};
use memchr::memmem;

use escapes::Unescaped;
use scan::Scanner;

/// What stands in place of a secret. It needs no escape in JSON, so JSON inside a text stays valid.
pub(crate) const MASK: &str = "[masked by byleave]";

/// How many levels of JSON inside a JSON string are searched.
const MAX_EMBEDDING: usize = 3;

/// Cleans text and JSON of a given set of secrets, and of anything shaped like a credential.
///
/// It is cheap to construct and to clone, because its search automaton is built on first use.
#[derive(Clone)]
pub struct Sanitiser(Arc<Inner>);

struct Inner {
    secrets: Vec<Secret>,
    scanner: OnceLock<Scanner>,
}

impl Sanitiser {
    /// A sanitiser that masks these secrets, besides the credentials that it knows by their shape.
    pub fn new(secrets: &[Secret]) -> Self {
        Self(Arc::new(Inner {
            secrets: secrets.to_vec(),
            scanner: OnceLock::new(),
        }))
    }

    /// Masks secrets, and removes terminal escapes and invisible characters. Clean text is not
    /// copied.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // Hidden text goes first, since removing it can join the two halves of a secret.
        match remove_hidden(text, 0) {
            Cow::Borrowed(visible) => self.mask(visible),
            Cow::Owned(visible) => Cow::Owned(self.mask(&visible).into_owned()),
        }
    }

    /// Cleans every string and key as [`text`](Self::text) does. All else keeps its bytes, and a
    /// clean value is not copied.
    ///
    /// Fails if two keys of one object become equal.
    pub fn json(&self, value: &Json) -> Result<Json, JsonError> {
        if !self.scanner().may_need_cleaning(value.bytes()) {
            return Ok(value.clone());
        }

        clean_strings(value, |text| self.text(text))
    }

    /// As [`json`](Self::json), but keeps escapes and invisible characters. This is for the record
    /// of what was really sent.
    pub fn secrets_only(&self, value: &Json) -> Result<Json, JsonError> {
        if !self.scanner().may_need_cleaning(value.bytes()) {
            return Ok(value.clone());
        }

        clean_strings(value, |text| self.mask(text))
    }

    /// Whether a value holds the mask, so that writing it back would destroy what was masked.
    pub fn holds_mask(value: &Json) -> bool {
        let json = value.text();

        if contains(json, MASK) {
            return true;
        }

        // Only a `\u00XX` escape can spell the mask's characters in another way.
        if !contains(json, "\\u00") {
            return false;
        }

        Unescaped::of(json).is_some_and(|unescaped| contains(&unescaped.text, MASK))
    }

    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace_ranges(text, self.find_secrets(text, 0), MASK)
    }

    /// Also searches the JSON that the text may hold, where escapes could spell a secret.
    fn find_secrets(&self, text: &str, embedding: usize) -> Vec<Range<usize>> {
        let mut found = self.scanner().find_secrets(text.as_bytes());

        if embedding < MAX_EMBEDDING
            && let Some(unescaped) = Unescaped::of(text)
        {
            for range in self.find_secrets(&unescaped.text, embedding + 1) {
                found.push(unescaped.source_range(range));
            }
        }

        found
    }

    fn scanner(&self) -> &Scanner {
        self.0.scanner.get_or_init(|| Scanner::new(&self.0.secrets))
    }
}

impl fmt::Debug for Sanitiser {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Sanitiser")
    }
}

/// Removes terminal escapes and invisible characters.
///
/// A text that is JSON throughout, such as the copy of a result's structured content, is also
/// cleaned of those that it spells with `\u`.
fn remove_hidden(text: &str, embedding: usize) -> Cow<'_, str> {
    let trimmed = text.trim();
    let may_be_json = trimmed.starts_with(['{', '[']) && trimmed.contains("\\u");

    if may_be_json
        && embedding < MAX_EMBEDDING
        && let Ok(json) = trimmed.parse::<Json>()
        && let Ok(cleaned) = clean_strings(&json, |inner| remove_hidden(inner, embedding + 1))
    {
        if cleaned.text() == trimmed {
            return Cow::Borrowed(text);
        }

        return Cow::Owned(text.replacen(trimmed, cleaned.text(), 1));
    }

    replace_ranges(text, hidden::find(text), "")
}

/// Applies `clean` to every string and key. One that comes back borrowed keeps its bytes.
fn clean_strings(value: &Json, clean: impl Fn(&str) -> Cow<str>) -> Result<Json, JsonError> {
    value.map_strings(|string| match clean(&string.as_str()?) {
        Cow::Owned(cleaned) => Some(cleaned),
        Cow::Borrowed(_) => None,
    })
}

/// The text with `replacement` in place of each range. Ranges that overlap share one replacement.
fn replace_ranges<'a>(
    text: &'a str,
    mut ranges: Vec<Range<usize>>,
    replacement: &str,
) -> Cow<'a, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }

    ranges.sort_unstable_by_key(|range| range.start);

    let mut replaced = String::with_capacity(text.len());
    let mut copied_to = 0;

    for range in ranges {
        // There is no text between two ranges that overlap.
        if let Some(between) = text.get(copied_to..range.start) {
            replaced.push_str(between);
            replaced.push_str(replacement);
        }

        copied_to = copied_to.max(range.end);
    }

    if let Some(rest) = text.get(copied_to..) {
        replaced.push_str(rest);
    }

    Cow::Owned(replaced)
}

fn contains(text: &str, wanted: &str) -> bool {
    memmem::find(text.as_bytes(), wanted.as_bytes()).is_some()
}

/// How many bytes at the start of the text are in an alphabet, up to `limit`.
fn count_leading(text: &[u8], is_in_alphabet: impl Fn(&u8) -> bool, limit: usize) -> usize {
    text.iter()
        .take(limit)
        .take_while(|byte| is_in_alphabet(byte))
        .count()
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}
