//! Reading quoted JSON strings.

use std::borrow::Cow;

/// The position of the first quote, backslash or control character from `at` on, or the length of `bytes`.
#[inline]
pub fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Eight bytes a step. Subtracting sets a byte's top bit only where it was below the subtrahend.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    while let Some(chunk) = bytes[at..].first_chunk::<8>() {
        let word = u64::from_le_bytes(*chunk);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..]
        .iter()
        .take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\')
        .count()
}

/// Skips whole blocks of a string whose only escapes are quotes, tabs and line ends, as in most code and prose.
/// `at` must not be inside an escape, and the result is not.
#[inline(never)]
pub fn skip_simple_blocks(bytes: &[u8], mut at: usize) -> usize {
    const BLOCK: usize = 32;
    // With no branch, so that the compiler can test many bytes at once.
    let is_unusual = |byte: u8, next: u8| {
        let is_simple = (next == b'"') | (next == b'n') | (next == b't') | (next == b'r');
        (byte < 0x20) | ((byte == b'\\') & !is_simple) | ((byte != b'\\') & (next == b'"'))
    };
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>()
        && block[0] != b'"'
        && (0..BLOCK).fold(0, |any, at| {
            any | u8::from(is_unusual(block[at], block[at + 1]))
        }) == 0
    {
        at += BLOCK + usize::from(block[BLOCK - 1] == b'\\');
    }
    at
}

/// Reads a leading `\uXXXX`, or a surrogate pair of them: the character, if it is one, and the escape's length.
pub fn unicode_escape(bytes: &[u8]) -> Option<(Option<char>, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0u16, |unit, &digit| {
            Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
        })
    };
    let first = unit(0)?;
    let character =
        char::decode_utf16(std::iter::once(first).chain(std::iter::once(6).filter_map(unit)))
            .next()?
            .ok();
    Some((character, 6 * character.map_or(1, char::len_utf16)))
}

/// Decodes a quoted string that has passed the scanner.
pub fn decode(quoted: &[u8]) -> Cow<'_, str> {
    let mut rest = utf8(contents(quoted));
    let mut decoded = String::new();
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        decoded.reserve(rest.len());
        decoded.push_str(&rest[..at]);
        let escape = &rest.as_bytes()[at..];
        let (character, length) = match escape.get(1) {
            Some(b'b') => (Some('\u{8}'), 2),
            Some(b'f') => (Some('\u{c}'), 2),
            Some(b'n') => (Some('\n'), 2),
            Some(b'r') => (Some('\r'), 2),
            Some(b't') => (Some('\t'), 2),
            Some(&plain @ (b'"' | b'\\' | b'/')) => (Some(char::from(plain)), 2),
            _ => unicode_escape(escape).unwrap_or((None, 1)),
        };
        decoded.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        rest = &rest[at + length..];
    }
    if decoded.is_empty() {
        Cow::Borrowed(rest)
    } else {
        Cow::Owned(decoded + rest)
    }
}

/// Every document is UTF-8, and values begin and end on ASCII.
#[inline(never)]
pub fn utf8(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_default()
}

#[inline]
pub fn contents(quoted: &[u8]) -> &[u8] {
    match quoted {
        [b'"', contents @ .., b'"'] => contents,
        _ => &[],
    }
}
