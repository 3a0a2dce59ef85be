//! Reading quoted JSON strings.

use std::borrow::Cow;

use wide::u8x16;

/// A word in which every byte is 1.
const ONES: u64 = u64::MAX / 255;

/// The length of `\uXXXX`.
const UNIT_ESCAPE_BYTES: usize = 6;

/// How many bytes [`skip_simple_blocks`] tests at once.
const BLOCK: usize = 32;

/// The offset of the first quote, backslash or control character from `offset` on, or the length of
/// `bytes` if there is none.
#[inline]
pub fn next_special(bytes: &[u8], mut offset: usize) -> usize {
    while let Some(chunk) = bytes[offset..].first_chunk::<8>() {
        let word = u64::from_le_bytes(*chunk);
        let special = mark_below(word, 0x20) | mark_equal(word, b'"') | mark_equal(word, b'\\');
        if special != 0 {
            return offset + special.trailing_zeros() as usize / 8;
        }
        offset += 8;
    }

    while let Some(&byte) = bytes.get(offset) {
        if byte < 0x20 || byte == b'"' || byte == b'\\' {
            break;
        }
        offset += 1;
    }
    offset
}

/// Sets the top bit of the lowest byte of `word` that is below `limit`, as subtracting borrows only
/// there. Higher bytes may be marked wrongly.
#[inline]
fn mark_below(word: u64, limit: u8) -> u64 {
    let differences = word.wrapping_sub(ONES * u64::from(limit));
    differences & !word & (ONES << 7)
}

/// As [`mark_below`], for the lowest byte that equals `byte`.
#[inline]
fn mark_equal(word: u64, byte: u8) -> u64 {
    mark_below(word ^ (ONES * u64::from(byte)), 1)
}

/// Skips whole blocks of a string whose only escapes are quotes, tabs and line ends, as in most
/// code and prose. `offset` must not be inside an escape, and the result is not.
#[inline(never)]
pub fn skip_simple_blocks(bytes: &[u8], mut offset: usize) -> usize {
    while let Some(block) = bytes[offset..].first_chunk::<{ BLOCK + 1 }>()
        && is_simple_block(block)
    {
        let ends_inside_escape = block[BLOCK - 1] == b'\\';
        offset += BLOCK + usize::from(ends_inside_escape);
    }
    offset
}

/// Takes a block and the byte after it, and tests sixteen bytes at once.
#[inline]
fn is_simple_block(block: &[u8; BLOCK + 1]) -> bool {
    if block[0] == b'"' {
        return false;
    }

    let (current_bytes, _) = block[..BLOCK].as_chunks();
    let (next_bytes, _) = block[1..].as_chunks();
    let mut unusual = u8x16::splat(0);

    for (current, next) in current_bytes.iter().zip(next_bytes) {
        let current = u8x16::from_array(*current);
        let next = u8x16::from_array(*next);
        let next_is = |byte: u8| next.simd_eq(u8x16::splat(byte));

        let is_control = current.min(u8x16::splat(0x1f)).simd_eq(current);
        let is_backslash = current.simd_eq(u8x16::splat(b'\\'));
        let is_simple_escape = next_is(b'"') | next_is(b'n') | next_is(b't') | next_is(b'r');

        let starts_other_escape = is_backslash & !is_simple_escape;
        let precedes_closing_quote = !is_backslash & next_is(b'"');
        unusual |= is_control | starts_other_escape | precedes_closing_quote;
    }

    !unusual.any()
}

/// One escape sequence.
pub struct Escape {
    /// `None` for half a surrogate pair.
    pub character: Option<char>,
    /// In bytes.
    pub length: usize,
}

/// Reads a leading `\uXXXX`, or a surrogate pair of them.
pub fn unicode_escape(bytes: &[u8]) -> Option<Escape> {
    let first = escaped_unit(bytes)?;
    let character = match char::from_u32(first.into()) {
        Some(character) => Some(character),
        None => complete_pair(first, &bytes[UNIT_ESCAPE_BYTES..]),
    };

    let units = character.map_or(1, char::len_utf16);
    Some(Escape {
        character,
        length: units * UNIT_ESCAPE_BYTES,
    })
}

/// The character that the surrogate `first` makes with the escape that starts `rest`, if any.
fn complete_pair(first: u16, rest: &[u8]) -> Option<char> {
    let second = escaped_unit(rest)?;
    char::decode_utf16([first, second]).next()?.ok()
}

/// The UTF-16 code unit of a leading `\uXXXX`.
fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.get(..UNIT_ESCAPE_BYTES)?.strip_prefix(b"\\u")?;

    let mut unit = 0;
    for &digit in digits {
        unit = unit << 4 | char::from(digit).to_digit(16)? as u16;
    }
    Some(unit)
}

/// Decodes a quoted string that has passed the scanner.
pub fn decode(quoted: &[u8]) -> Cow<'_, str> {
    let mut rest = utf8(unquoted(quoted));
    let mut decoded = String::new();

    while let Some(backslash) = memchr::memchr(b'\\', rest.as_bytes()) {
        let escape = any_escape(&rest.as_bytes()[backslash..]);

        decoded.reserve(rest.len());
        decoded.push_str(&rest[..backslash]);
        decoded.push(escape.character.unwrap_or(char::REPLACEMENT_CHARACTER));
        rest = &rest[backslash + escape.length..];
    }

    if decoded.is_empty() {
        Cow::Borrowed(rest)
    } else {
        Cow::Owned(decoded + rest)
    }
}

/// Reads the escape that starts `bytes`.
#[inline]
fn any_escape(bytes: &[u8]) -> Escape {
    const MALFORMED: Escape = Escape {
        character: None,
        length: 1,
    };

    let character = match bytes.get(1) {
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(&plain @ (b'"' | b'\\' | b'/')) => char::from(plain),
        _ => return unicode_escape(bytes).unwrap_or(MALFORMED),
    };

    Escape {
        character: Some(character),
        length: 2,
    }
}

/// Part of a document as text. This cannot fail, because every document is UTF-8 and values begin
/// and end on ASCII.
#[inline(never)]
pub fn utf8(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_default()
}

/// The bytes between a string's quotes.
#[inline]
pub fn unquoted(quoted: &[u8]) -> &[u8] {
    match quoted {
        [b'"', contents @ .., b'"'] => contents,
        _ => &[],
    }
}
