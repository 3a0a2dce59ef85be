//! Terminal escapes and tag characters: text that a model reads and a person does not see.

use std::ops::Range;

const ESCAPE: u8 = 0x1b;

/// The tags that follow a black flag in the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

pub fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(offset) = memchr::memchr3(ESCAPE, 0xc2, 0xf3, &bytes[from..]) {
        let (before, rest) = bytes.split_at(from + offset);
        let flag = FLAGS
            .iter()
            .find(|flag| rest.starts_with(flag.as_bytes()) && before.ends_with("🏴".as_bytes()));
        let hidden = length(rest).filter(|_| flag.is_none());
        from = before.len() + hidden.or(flag.map(|flag| flag.len())).unwrap_or(1);
        found.extend(hidden.map(|_| before.len()..from));
    }
    found
}

/// Whether JSON holds one that is not spelled as an escape, as `ESC` always is.
pub fn is_unescaped_in(json: &[u8]) -> bool {
    memchr::memchr2_iter(0xc2, 0xf3, json).any(|at| length(&json[at..]).is_some())
}

/// Whether this code point starts an escape sequence.
pub fn introduces(code: u8) -> bool {
    matches!(code, ESCAPE | 0x90 | 0x9b | 0x9d)
}

fn length(text: &[u8]) -> Option<usize> {
    match text {
        [ESCAPE, b'[', rest @ ..] => Some(2 + control_sequence(rest)),
        [ESCAPE, b']' | b'P' | b'X' | b'^' | b'_', rest @ ..] => Some(2 + control_string(rest)),
        [ESCAPE, rest @ ..] => Some(1 + ending_in(rest, b' '..=b'/', b'0'..=b'~')),
        // Badly decoded text is full of these, so the letters after one stay.
        [0xc2, 0x9b, rest @ ..] if rest.first().is_some_and(u8::is_ascii_digit) => {
            Some(2 + control_sequence(rest))
        }
        [0xc2, code, ..] if introduces(*code) => Some(2),
        [0xf3, 0xa0, 0x80 | 0x81, _, ..] => Some(4),
        _ => None,
    }
}

fn control_sequence(text: &[u8]) -> usize {
    ending_in(text, b' '..=b'?', b'@'..=b'~')
}

/// The length of some `middle` bytes and one `last`, or nothing if the text is not that.
fn ending_in(
    text: &[u8],
    middle: std::ops::RangeInclusive<u8>,
    last: std::ops::RangeInclusive<u8>,
) -> usize {
    let count = text.iter().take_while(|byte| middle.contains(byte)).count();
    if text.get(count).is_some_and(|byte| last.contains(byte)) {
        count + 1
    } else {
        0
    }
}

/// Up to its terminator. With none, the text after the introducer is kept, and so becomes visible.
fn control_string(text: &[u8]) -> usize {
    match memchr::memchr2(0x07, ESCAPE, text).map(|at| (at, &text[at..])) {
        Some((at, [0x07, ..])) => at + 1,
        Some((at, [ESCAPE, b'\\', ..])) => at + 2,
        _ => 0,
    }
}
