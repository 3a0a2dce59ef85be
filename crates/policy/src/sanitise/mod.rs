//! Masks secrets in what a server returns, and removes what hides text from people.

mod formats;
mod hidden;
mod scan;
mod spellings;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use byleave_wire::{Json, JsonError, Secret};

use scan::Scanner;

/// Needs no escape in JSON, so JSON held in text stays valid.
pub const MASK: &str = "[masked by byleave]";
/// Of JSON held in text, held in JSON.
const MAX_DEPTH: usize = 3;

/// Constructing one costs nothing: its search is built when first used.
#[derive(Clone)]
pub struct Sanitiser(Arc<Inner>);

struct Inner {
    secrets: Vec<Secret>,
    scanner: OnceLock<Scanner>,
}

impl Sanitiser {
    pub fn new(secrets: &[Secret]) -> Self {
        Self(Arc::new(Inner {
            secrets: secrets.to_vec(),
            scanner: OnceLock::new(),
        }))
    }

    /// Cleans every string and key. All else keeps its bytes, and a clean value is not copied.
    /// Fails if two keys of one object become equal.
    pub fn json(&self, value: &Json) -> Result<Json, JsonError> {
        self.each_string(value, |text| self.text(text))
    }

    /// As [`json`](Self::json), but keeps escapes and invisible characters: for a record of what was really sent.
    pub fn secrets_only(&self, value: &Json) -> Result<Json, JsonError> {
        self.each_string(value, |text| self.masked(text))
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // First, since removing them can join the halves of a secret.
        match visible(text, 0) {
            Cow::Borrowed(text) => self.masked(text),
            Cow::Owned(text) => self.masked(&text).into_owned().into(),
        }
    }

    /// Whether a value holds the mask, so that writing it back would destroy what was masked.
    pub fn holds_mask(value: &Json) -> bool {
        let holds = |bytes: &[u8]| memchr::memmem::find(bytes, MASK.as_bytes()).is_some();
        let mut found = holds(value.bytes());
        if !found && memchr::memmem::find(value.bytes(), b"\\u00").is_some() {
            let _ = value.map_strings(|string| {
                found |= holds(string.as_str()?.as_bytes());
                None
            });
        }
        found
    }

    fn each_string(
        &self,
        value: &Json,
        clean: impl Fn(&str) -> Cow<str>,
    ) -> Result<Json, JsonError> {
        if !self.scanner().suspects_json(value.bytes()) {
            return Ok(value.clone());
        }
        value.map_strings(|string| changed(clean(&string.as_str()?)))
    }

    fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.secrets_in(text, 0), MASK)
    }

    /// Also in JSON that the text holds, where a secret may be spelled with escapes.
    fn secrets_in(&self, text: &str, depth: usize) -> Vec<Range<usize>> {
        let mut found = self.scanner().secrets(text.as_bytes());
        if depth < MAX_DEPTH
            && let Some(decoded) = spellings::Decoded::of(text)
        {
            found.extend(
                self.secrets_in(&decoded.text, depth + 1)
                    .into_iter()
                    .map(|range| decoded.source_of(range)),
            );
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

/// Text that is JSON throughout, such as the copy of structured content, is also cleaned behind its escapes.
fn visible(text: &str, depth: usize) -> Cow<'_, str> {
    let inner = text.trim();
    let may_be_json = depth < MAX_DEPTH && inner.starts_with(['{', '[']) && inner.contains("\\u");
    let clean =
        |json: Json| json.map_strings(|string| changed(visible(&string.as_str()?, depth + 1)));
    match may_be_json.then(|| inner.parse().and_then(clean)) {
        Some(Ok(cleaned)) if cleaned.text() == inner => text.into(),
        Some(Ok(cleaned)) => text.replacen(inner, cleaned.text(), 1).into(),
        _ => replace(text, hidden::find(text), ""),
    }
}

fn changed(text: Cow<str>) -> Option<String> {
    match text {
        Cow::Owned(text) => Some(text),
        Cow::Borrowed(_) => None,
    }
}

/// The text with `replacement` in place of each run of overlapping ranges.
fn replace<'a>(text: &'a str, mut ranges: Vec<Range<usize>>, replacement: &str) -> Cow<'a, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut out, mut copied_to) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        if let Some(before) = text.get(copied_to..range.start) {
            out.extend([before, replacement]);
        }
        copied_to = copied_to.max(range.end);
    }
    out.push_str(text.get(copied_to..).unwrap_or_default());
    out.into()
}
