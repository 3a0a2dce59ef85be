//! Masks secrets in what a server returns, and removes what hides text from people.
//!
//! Whatever is taken out leaves a visible mark. A change that holds a mark is refused, so a file
//! that was read through the sanitiser is never written back damaged.

mod credentials;
mod derived;
mod edits;
mod escapes;
mod hidden;
mod private_key;
mod scan;
mod signed_links;
mod spellings;
mod stream;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use byleave_wire::{Json, JsonError, Secret};
use memchr::memmem;

use derived::Derived;
use edits::{Edits, REMOVAL_MARK_END, Removal};
use scan::Scanner;

pub(crate) use edits::MASK;
pub use stream::StreamSanitiser;

/// How many levels of JSON inside a JSON string are searched.
const MAX_EMBEDDING: usize = 3;

/// Cleans text and JSON of a given set of secrets, and of anything shaped like a credential.
///
/// It is cheap to construct and to clone, because its search automaton is built on first use.
#[derive(Clone)]
pub struct Sanitiser {
    shared: Arc<Shared>,
    /// How a terminal's colour codes are taken out.
    colour_codes: Removal,
}

struct Shared {
    secrets: Vec<Secret>,
    scanner: OnceLock<Scanner>,
}

impl Sanitiser {
    /// A sanitiser that masks these secrets, besides the credentials that it knows by their shape.
    pub fn new(secrets: &[Secret]) -> Self {
        let shared = Shared {
            secrets: secrets.to_vec(),
            scanner: OnceLock::new(),
        };

        Self {
            shared: Arc::new(shared),
            colour_codes: Removal::Hidden,
        }
    }

    /// What to list with the secrets if one of them is an ordinary word too, such as a password
    /// that is also the user's name. It is then masked only where it stands as a password.
    pub fn ordinary_word(word: &str) -> Secret {
        spellings::mark_as_word(word)
    }

    /// Where the text holds a credential that can be told by its shape.
    pub fn credentials_in(text: &str) -> Vec<Range<usize>> {
        static SHAPES: LazyLock<Sanitiser> = LazyLock::new(|| Sanitiser::new(&[]));

        SHAPES.find_secrets(text, 0)
    }

    /// The same sanitiser for a command's output, from which colour codes go without a mark.
    #[must_use]
    pub fn for_command_output(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            colour_codes: Removal::Colour,
        }
    }

    /// Puts marks in place of secrets, terminal escapes and invisible characters. Clean text is
    /// not copied.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.clean(text, 0)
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

    /// Whether a value holds one of the marks, so that writing it back would destroy what the mark
    /// stands for.
    pub fn holds_mask(value: &Json) -> bool {
        let json = value.text();

        if holds_mark(json) {
            return true;
        }

        // Only a `\u00XX` escape can spell a mark's characters in another way.
        if !contains(json, "\\u00") {
            return false;
        }

        escapes::unescape(json).is_some_and(|unescaped| holds_mark(&unescaped.text))
    }

    /// `embedding` counts the JSON strings that the text was found in.
    fn clean<'a>(&self, text: &'a str, embedding: usize) -> Cow<'a, str> {
        if let Some(cleaned) = self.clean_embedded_json(text, embedding) {
            return Cow::Owned(self.mask(&cleaned).into_owned());
        }

        let mut edits = self.edits_for_secrets(text);
        let hidden_parts = hidden::find(text);

        if hidden_parts.is_empty() {
            return edits.apply(text);
        }

        // Hidden text can lie between the halves of a secret, as when `grep` colours a match.
        let visible = Derived::without(text, &hidden_parts);

        for range in self.find_secrets(&visible.text, 0) {
            edits.add(visible.source_range(range), Removal::Secret);
        }

        for part in hidden_parts {
            if hidden::is_colour_code(&text[part.clone()]) {
                edits.add(part, self.colour_codes);
            } else {
                edits.add(part, Removal::Hidden);
            }
        }

        edits.apply(text)
    }

    /// A text that is JSON throughout, such as the copy of a result's structured content, can
    /// spell hidden characters with `\u`. Returns it with its strings cleaned, if any needs that.
    fn clean_embedded_json(&self, text: &str, embedding: usize) -> Option<String> {
        let trimmed = text.trim();
        let may_be_json = trimmed.starts_with(['{', '[']) && contains(trimmed, "\\u");

        if !may_be_json || embedding == MAX_EMBEDDING {
            return None;
        }

        let json: Json = trimmed.parse().ok()?;
        let cleaned = clean_strings(&json, |inner| self.clean(inner, embedding + 1)).ok()?;

        if cleaned.text() == trimmed {
            return None;
        }

        Some(text.replacen(trimmed, cleaned.text(), 1))
    }

    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.edits_for_secrets(text).apply(text)
    }

    fn edits_for_secrets(&self, text: &str) -> Edits {
        let mut edits = Edits::default();

        for range in self.find_secrets(text, 0) {
            edits.add(range, Removal::Secret);
        }

        edits
    }

    /// Also searches the JSON that the text may hold, where escapes could spell a secret.
    fn find_secrets(&self, text: &str, embedding: usize) -> Vec<Range<usize>> {
        let mut found = self.scanner().find_secrets(text.as_bytes());
        found.retain(|range| !signed_links::is_needed_by_link(text, range));

        if embedding < MAX_EMBEDDING
            && let Some(unescaped) = escapes::unescape(text)
        {
            for range in self.find_secrets(&unescaped.text, embedding + 1) {
                found.push(unescaped.source_range(range));
            }
        }

        found
    }

    fn scanner(&self) -> &Scanner {
        let Shared { secrets, scanner } = &*self.shared;

        scanner.get_or_init(|| Scanner::new(secrets))
    }
}

impl fmt::Debug for Sanitiser {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Sanitiser")
    }
}

/// Applies `clean` to every string and key. One that comes back borrowed keeps its bytes.
fn clean_strings(value: &Json, clean: impl Fn(&str) -> Cow<str>) -> Result<Json, JsonError> {
    value.map_strings(|string| match clean(&string.as_str()?) {
        Cow::Owned(cleaned) => Some(cleaned),
        Cow::Borrowed(_) => None,
    })
}

fn holds_mark(text: &str) -> bool {
    contains(text, MASK) || contains(text, REMOVAL_MARK_END)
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
