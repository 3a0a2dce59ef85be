//! One vectorised search for everything that could be part of a secret.
//!
//! Nearly every result is clean, so the search looks for short fixed strings, called anchors, and
//! only an anchor that is found leads to a closer look.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, Match, MatchKind};
use byleave_wire::Secret;
use memchr::memmem;

use super::spellings::{self, Spelling};
use super::{credentials, escapes, hidden};

/// How JSON starts an escape of an ASCII or control character, and of a tag character.
const ESCAPE_ANCHORS: [&str; 5] = ["\\u00", "\\udb40", "\\uDB40", "\\uDb40", "\\udB40"];

const MIN_ANCHOR_BYTES: usize = 3;
const MAX_ANCHOR_BYTES: usize = 32;

/// Finds known secrets and credentials in text.
pub(super) struct Scanner {
    /// Every spelling of every known secret.
    spellings: Vec<Spelling>,
    /// Finds the anchors of the spellings, then those of credentials and escapes. `None` if there
    /// are too many to build it.
    automaton: Option<AhoCorasick>,
    /// How many of the automaton's patterns are anchors of spellings.
    spelling_anchors: usize,
}

impl Scanner {
    pub fn new(secrets: &[Secret]) -> Self {
        let spellings = spellings::of(secrets);

        let mut anchors: Vec<&str> = spellings
            .iter()
            .filter_map(|spelling| anchor_of(spelling.text.expose()))
            .collect();
        let spelling_anchors = anchors.len();

        anchors.extend(credentials::ANCHORS);
        anchors.extend(credentials::AWS_SECRET_LABELS);
        anchors.extend(ESCAPE_ANCHORS);

        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(anchors)
            .ok();

        Self {
            spellings,
            automaton,
            spelling_anchors,
        }
    }

    /// False only if no string in this JSON needs cleaning, however it is spelled.
    pub fn may_need_cleaning(&self, json: &[u8]) -> bool {
        !self.anchors_every_spelling()
            || self.anchors_in(json).any(|hit| self.is_suspect(json, hit))
            || hidden::is_unescaped_in(json)
    }

    /// Where the secrets and credentials are in plain text. The ranges may overlap.
    pub fn find_secrets(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut may_hold_spelling = !self.anchors_every_spelling();

        for hit in self.anchors_in(text) {
            may_hold_spelling |= self.is_spelling_anchor(hit);

            if let Some(credential) = credentials::at(text, hit.start()) {
                found.push(credential);
            }
        }

        if !may_hold_spelling {
            return found;
        }

        for spelling in &self.spellings {
            for start in memmem::find_iter(text, spelling.text.expose()) {
                found.push(start + spelling.masked.start..start + spelling.masked.end);
            }
        }

        found
    }

    /// Where the text's end starts to spell a known secret, without finishing it.
    pub fn unfinished_spelling(&self, text: &[u8]) -> Option<usize> {
        let spellings = self.spellings.iter().map(|spelling| spelling.text.expose());

        spellings
            .filter_map(|spelling| start_of_prefix_at_end(text, spelling.as_bytes()))
            .min()
    }

    /// Whether an anchor that was found in JSON is reason to decode and clean its strings.
    fn is_suspect(&self, json: &[u8], hit: Match) -> bool {
        if self.is_spelling_anchor(hit) {
            return true;
        }

        let from_anchor = &json[hit.start()..];

        if let Some(digits) = from_anchor.strip_prefix(b"\\u00") {
            return hex_byte(digits).is_some_and(is_suspect_when_escaped);
        }

        let is_tag_escape = from_anchor.starts_with(b"\\");

        is_tag_escape
            || credentials::usually_holds_escapes(from_anchor)
            || credentials::at(json, hit.start()).is_some()
    }

    fn is_spelling_anchor(&self, hit: Match) -> bool {
        hit.pattern().as_usize() < self.spelling_anchors
    }

    /// Whether a text without any anchor is certain to hold no known secret.
    fn anchors_every_spelling(&self) -> bool {
        self.automaton.is_some() && self.spelling_anchors == self.spellings.len()
    }

    /// Every anchor in the text, also those that overlap.
    fn anchors_in(&self, text: &[u8]) -> impl Iterator<Item = Match> {
        let first = self.next_anchor(text, 0);

        std::iter::successors(first, |hit| self.next_anchor(text, hit.start() + 1))
    }

    fn next_anchor(&self, text: &[u8], start: usize) -> Option<Match> {
        let input = Input::new(text).range(start..);

        self.automaton.as_ref()?.find(input)
    }
}

/// Where the longest proper prefix of `spelling` starts with which the text ends.
fn start_of_prefix_at_end(text: &[u8], spelling: &[u8]) -> Option<usize> {
    // Ordinary text often ends with a secret's first letter or two.
    const MIN_PREFIX_BYTES: usize = 4;

    let first_bytes = spelling.get(..MIN_PREFIX_BYTES)?;
    let earliest = text.len().saturating_sub(spelling.len() - 1);

    (earliest..text.len()).find(|&start| {
        let end = &text[start..];
        end.starts_with(first_bytes) && spelling.starts_with(end)
    })
}

/// The longest part of a spelling that JSON writers do not escape, unless it is too short to use.
fn anchor_of(spelling: &str) -> Option<&str> {
    let longest = spelling
        .split(|character| !escapes::is_never_escaped(character))
        .max_by_key(|part| part.len())?;

    if longest.len() < MIN_ANCHOR_BYTES {
        return None;
    }

    longest.get(..longest.len().min(MAX_ANCHOR_BYTES))
}

/// Whether `\u00XX` for this code could start hidden text, or keep an anchor from being found.
fn is_suspect_when_escaped(code: u8) -> bool {
    hidden::starts_escape_sequence(code)
        || escapes::is_never_escaped(code.into())
        || matches!(code, b' ' | b'\\')
}

/// The value of the two hexadecimal digits that the text starts with.
fn hex_byte(text: &[u8]) -> Option<u8> {
    let digits = str::from_utf8(text.get(..2)?).ok()?;

    u8::from_str_radix(digits, 16).ok()
}
