//! Sanitises output that comes in pieces, such as a command's.
//!
//! A secret can be split between two pieces. So text that may be the start of one is held back,
//! and the end of what has been shown is kept, to recognise a secret that began there.

use std::cmp::Reverse;
use std::ops::Range;

use super::{MASK, Sanitiser, credentials, hidden, private_key};

/// How much of the text that has been shown is kept. Every secret is recognised as begun, and so is
/// held back, within this many bytes.
const CONTEXT_BYTES: usize = 64;

/// No more than this is held back, so that a line without end still comes out.
const MAX_HELD_BYTES: usize = 32 * 1024;

/// Turns one stream of bytes into clean text. Bytes that are not UTF-8 become U+FFFD.
pub struct StreamSanitiser {
    sanitiser: Sanitiser,
    /// The end of what has been shown, and then what is held back.
    text: String,
    /// Where the held text starts.
    shown: usize,
    /// The first bytes of a character whose others have yet to come.
    partial_character: Vec<u8>,
}

impl StreamSanitiser {
    /// The start of a stream.
    pub fn new(sanitiser: Sanitiser) -> Self {
        Self {
            sanitiser,
            text: String::new(),
            shown: 0,
            partial_character: Vec::new(),
        }
    }

    /// Takes the next piece, and returns the whole lines that can be shown.
    pub fn feed(&mut self, piece: &[u8]) -> String {
        self.decode(piece);

        let end_of_lines = self.text.rfind('\n').map_or(0, |position| position + 1);
        if self.text.len() - end_of_lines > MAX_HELD_BYTES {
            return self.pause();
        }

        self.show_settled_text(end_of_lines)
    }

    /// For a pause in the stream. It also returns an unfinished line, such as a prompt.
    pub fn pause(&mut self) -> String {
        self.show_settled_text(self.text.len())
    }

    /// Returns all that is held back.
    pub fn flush(&mut self) -> String {
        let partial_character = std::mem::take(&mut self.partial_character);
        self.text
            .push_str(&String::from_utf8_lossy(&partial_character));

        self.show(self.text.len())
    }

    fn decode(&mut self, piece: &[u8]) {
        let mut bytes = std::mem::take(&mut self.partial_character);
        bytes.extend_from_slice(piece);

        let whole = bytes.len() - partial_character_length(&bytes);
        self.partial_character = bytes.split_off(whole);
        self.text.push_str(&String::from_utf8_lossy(&bytes));
    }

    /// Shows the text up to `limit`, less what later pieces could turn into a secret.
    fn show_settled_text(&mut self, limit: usize) -> String {
        let bytes = self.text.as_bytes();
        let scanner = self.sanitiser.scanner();

        let unfinished = [
            scanner.unfinished_spelling(bytes),
            credentials::unfinished(bytes),
            private_key::unfinished(bytes),
        ];

        let mut end = limit;
        for start in unfinished.into_iter().flatten() {
            if bytes.len() - start <= MAX_HELD_BYTES {
                end = end.min(start);
            }
        }

        if let Some(start) = hidden::unfinished(&bytes[..end])
            && end - start <= CONTEXT_BYTES
        {
            end = start;
        }

        // A secret is shown whole or not at all, since its first part alone would not be masked.
        let mut secrets = self.sanitiser.find_secrets(&self.text, 0);
        secrets.sort_by_key(|secret| Reverse(secret.start));
        for secret in secrets {
            if secret.start < end && end < secret.end {
                end = secret.start;
            }
        }

        self.show(self.text.floor_char_boundary(end))
    }

    /// Cleans the held text up to `end`, and forgets what is no longer needed.
    fn show(&mut self, end: usize) -> String {
        if end <= self.shown {
            return String::new();
        }

        let mut output = String::new();
        let mut start = self.shown;

        for secret in self.secrets_near_shown_text(end) {
            if secret.end <= start {
                continue;
            }

            let before = self.text.get(start..secret.start).unwrap_or_default();
            output.push_str(&self.sanitiser.text(before));
            output.push_str(MASK);
            start = self.text.ceil_char_boundary(secret.end);
        }
        output.push_str(&self.sanitiser.text(&self.text[start..end]));

        let kept_from = self
            .text
            .floor_char_boundary(end.saturating_sub(CONTEXT_BYTES));
        self.text.drain(..kept_from);
        self.shown = end - kept_from;

        output
    }

    /// The secrets before `limit` whose start or label may have been shown, in order. The held text
    /// alone would not give them away.
    fn secrets_near_shown_text(&self, limit: usize) -> Vec<Range<usize>> {
        let window = self.text.floor_char_boundary(self.shown + MAX_HELD_BYTES);
        let text = &self.text[..limit.min(window)];

        let mut secrets = self.sanitiser.find_secrets(text, 0);
        secrets.retain(|secret| secret.start < self.shown + CONTEXT_BYTES);
        secrets.sort_by_key(|secret| secret.start);
        secrets
    }
}

/// How many bytes at the end are the start of a character that more bytes could complete.
fn partial_character_length(bytes: &[u8]) -> usize {
    let Some(last) = bytes.utf8_chunks().last() else {
        return 0;
    };

    let is_cut_short =
        str::from_utf8(last.invalid()).is_err_and(|error| error.error_len().is_none());
    if is_cut_short {
        last.invalid().len()
    } else {
        0
    }
}
