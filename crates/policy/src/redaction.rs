//! Keeps the arguments that a row lists under `log.redact` out of the log.

use std::ops::Range;

use byleave_wire::Json;

use crate::Tool;
use crate::selector::{Met, Selector, scalar_text};

/// What the log holds in place of a redacted value.
pub const REDACTED: &str = "[redacted]";

/// A longer text is withheld whole, because each of its words is searched for in each value.
const MAX_SEARCHED_BYTES: usize = 4096;
/// A shorter word is part of too many others, so it is redacted only where it stands whole.
const SHORTEST_FRAGMENT: usize = 4;

impl Tool {
    /// Whether the row keeps any argument out of the log.
    pub fn has_redactions(&self) -> bool {
        !self.row.redact.is_empty()
    }

    /// The arguments as the log may keep them.
    pub fn redacted(&self, arguments: &Json) -> Json {
        let mask = |value: Option<Json>| value.map(|_| Json::of(REDACTED));

        let mut redacted = arguments.clone();
        for selector in self.redacted_places(arguments) {
            redacted = selector.rewrite(&redacted, &mask);
        }
        redacted
    }

    /// Makes someone else's words about a call, such as a hook's or the system's, safe for the log.
    ///
    /// Such a text may quote a redacted value in part or in another case, so every word that it
    /// shares with one is taken out too.
    pub fn text_for_log(&self, arguments: &Json, text: &str) -> String {
        let secrets = self.redacted_texts(arguments);
        if secrets.is_empty() {
            return text.to_owned();
        }
        if text.len() > MAX_SEARCHED_BYTES {
            return REDACTED.to_owned();
        }

        let mut ranges = Vec::new();
        for secret in &secrets {
            for (start, found) in text.match_indices(secret.as_str()) {
                ranges.push(start..start + found.len());
            }
        }

        let all_secrets = secrets.join("\n").to_lowercase();
        for range in word_ranges(text) {
            let word = text[range.clone()].to_lowercase();
            if is_part_of(&word, &all_secrets) {
                ranges.push(range);
            }
        }

        without_ranges(text, ranges)
    }

    /// Whether the row redacts the place that `selector` names, a part of it, or what holds it.
    pub(crate) fn redacts(&self, selector: &Selector) -> bool {
        let mut redacted = self.row.redact.iter();
        redacted.any(|redacted| redacted.overlaps(selector))
    }

    /// The places to redact in these arguments.
    ///
    /// A call that is refused for a misspelled or misshapen argument is logged too. That argument
    /// may hold the very secret, so it is redacted whole.
    fn redacted_places(&self, arguments: &Json) -> Vec<Selector> {
        let mut places = Vec::new();
        if !self.has_redactions() {
            return places;
        }

        for selector in &self.row.redact {
            let selected = selector.select(arguments, &|_| None);
            let is_misshapen = selected.iter().any(|met| matches!(met, Met::Misshapen));

            match selector.first_key() {
                Some(argument) if is_misshapen => places.push(Selector::key(argument)),
                _ => places.push(selector.clone()),
            }
        }

        for (name, _) in arguments.members() {
            if !self.schema.admits(&name) {
                places.push(Selector::key(&name));
            }
        }
        places
    }

    /// Every string, number and key within the redacted places.
    fn redacted_texts(&self, arguments: &Json) -> Vec<String> {
        let mut texts = Vec::new();
        for selector in self.redacted_places(arguments) {
            for met in selector.select(arguments, &|_| None) {
                if let Met::Value(value) = met {
                    collect_texts(&value, &mut texts);
                }
            }
        }

        texts.retain(|text| !text.is_empty());
        texts
    }
}

fn collect_texts(value: &Json, texts: &mut Vec<String>) {
    if let Some(text) = scalar_text(value) {
        texts.push(text.into_owned());
    }
    for (key, member) in value.members() {
        texts.push(key.into_owned());
        collect_texts(&member, texts);
    }
    for item in value.items() {
        collect_texts(&item, texts);
    }
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric()
}

/// Where each run of letters and digits stands in the text.
fn word_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;

    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        if !word.is_empty() {
            ranges.push(start..start + word.len());
        }
        start += piece.len();
    }
    ranges
}

fn is_part_of(word: &str, secret: &str) -> bool {
    if word.len() >= SHORTEST_FRAGMENT {
        secret.contains(word)
    } else {
        secret.split(is_separator).any(|whole| whole == word)
    }
}

/// The text with one marker in place of each group of touching ranges.
fn without_ranges(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);

    let mut cleaned = String::new();
    let mut copied_to = 0;
    for range in ranges {
        if range.start > copied_to || cleaned.is_empty() {
            cleaned.push_str(&text[copied_to..range.start]);
            cleaned.push_str(REDACTED);
        }
        copied_to = copied_to.max(range.end);
    }

    cleaned.push_str(&text[copied_to..]);
    cleaned
}
