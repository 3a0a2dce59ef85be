//! Terminal escape sequences and Unicode tag characters: text that a model reads and a person does
//! not see. The sequences are those of ECMA-48.

use std::ops::{Range, RangeInclusive};

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// The first bytes, in UTF-8, of the C1 control characters and of the tag characters.
const C1_LEAD: u8 = 0xc2;
const TAG_LEAD: u8 = 0xf3;

/// The C1 controls that mean the same as `ESC P`, `ESC [` and `ESC ]`.
const DCS: u8 = 0x90;
const CSI: u8 = 0x9b;
const OSC: u8 = 0x9d;

const BLACK_FLAG: &str = "🏴";

/// The tags that follow a black flag in the flags of England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Where each escape sequence and tag character is, in order.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut position = 0;

    while let Some(offset) = memchr::memchr3(ESCAPE, C1_LEAD, TAG_LEAD, &bytes[position..]) {
        let start = position + offset;
        let (before, rest) = bytes.split_at(start);

        if let Some(length) = flag_tags_length(before, rest) {
            position = start + length;
        } else if let Some(length) = hidden_length(rest) {
            position = start + length;
            found.push(start..position);
        } else {
            position = start + 1;
        }
    }

    found
}

/// Where an escape sequence has begun that the text's end cuts short.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    let start = memchr::memrchr(ESCAPE, text)?;

    let is_cut_short = match &text[start + 1..] {
        [] | [b'('] => true,
        [b'[', parameters @ ..] => parameters.iter().all(|byte| (b' '..=b'?').contains(byte)),
        _ => false,
    };

    is_cut_short.then_some(start)
}

/// Whether JSON holds hidden text that is not written as `\u…`. An `ESC` always is written so.
pub(super) fn is_unescaped_in(json: &[u8]) -> bool {
    let mut candidates = memchr::memchr2_iter(C1_LEAD, TAG_LEAD, json);

    candidates.any(|position| hidden_length(&json[position..]).is_some())
}

/// Whether this code point starts an escape sequence.
pub(super) fn starts_escape_sequence(code: u8) -> bool {
    matches!(code, ESCAPE | DCS | CSI | OSC)
}

/// What follows `ESC [`, if the text is exactly one short sequence of numbers and a letter.
pub(super) fn plain_control_sequence(text: &str) -> Option<&str> {
    const MAX_LENGTH: usize = 40;

    let sequence = text.strip_prefix("\u{1b}[")?;
    let parameters = sequence.strip_suffix(|last: char| last.is_ascii_alphabetic())?;
    let is_in_parameters = |byte: u8| byte.is_ascii_digit() || b";:?".contains(&byte);

    if sequence.len() > MAX_LENGTH || !parameters.bytes().all(is_in_parameters) {
        return None;
    }

    Some(sequence)
}

/// Whether the text is one sequence that sets a colour or a style. `grep` and `tput` send one more
/// with each: to colour the rest of the line, and to select the usual character set.
pub(super) fn is_colour_code(text: &str) -> bool {
    match plain_control_sequence(text) {
        Some(sequence) => sequence.ends_with('m') || sequence == "K",
        None => text == "\u{1b}(B",
    }
}

/// The length of the tags that `rest` starts with, if they complete a real flag.
fn flag_tags_length(before: &[u8], rest: &[u8]) -> Option<usize> {
    if !before.ends_with(BLACK_FLAG.as_bytes()) {
        return None;
    }

    let tags = FLAG_TAGS
        .iter()
        .find(|tags| rest.starts_with(tags.as_bytes()))?;

    Some(tags.len())
}

/// The length of the escape sequence or tag character that the text starts with.
fn hidden_length(text: &[u8]) -> Option<usize> {
    match text {
        [ESCAPE, b'[', rest @ ..] => Some(2 + control_sequence_length(rest)),
        [ESCAPE, b']' | b'P' | b'X' | b'^' | b'_', rest @ ..] => {
            Some(2 + control_string_length(rest))
        }
        [ESCAPE, rest @ ..] => Some(1 + sequence_length(rest, b' '..=b'/', b'0'..=b'~')),
        // Wrongly decoded text is full of C1 controls, so the letters after one are kept.
        [C1_LEAD, CSI, b'0'..=b'9', ..] => Some(2 + control_sequence_length(&text[2..])),
        [C1_LEAD, DCS | CSI | OSC, ..] => Some(2),
        // U+E0000 to U+E007F.
        [TAG_LEAD, 0xa0, 0x80 | 0x81, _, ..] => Some(4),
        _ => None,
    }
}

/// The length of the parameters and the final letter, as in `1;31m`.
fn control_sequence_length(text: &[u8]) -> usize {
    sequence_length(text, b' '..=b'?', b'@'..=b'~')
}

/// The length of any number of `middle` bytes and one `last`. Zero if the text does not start so.
fn sequence_length(text: &[u8], middle: RangeInclusive<u8>, last: RangeInclusive<u8>) -> usize {
    let count = text.iter().take_while(|byte| middle.contains(byte)).count();

    match text.get(count) {
        Some(byte) if last.contains(byte) => count + 1,
        _ => 0,
    }
}

/// The length of a control string, such as a link's address, with its terminator. Zero if it has
/// none, so that its text is kept and becomes visible.
fn control_string_length(text: &[u8]) -> usize {
    let Some(end) = memchr::memchr2(BELL, ESCAPE, text) else {
        return 0;
    };

    match text[end..] {
        [BELL, ..] => end + 1,
        [ESCAPE, b'\\', ..] => end + 2,
        _ => 0,
    }
}
