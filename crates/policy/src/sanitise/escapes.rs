//! Reads the backslash escapes of JSON wherever they stand in a text, which need not be JSON.

use super::derived::Derived;

/// The length of `\uXXXX`.
const UNICODE_ESCAPE_LENGTH: usize = 6;

/// The text with its escapes read, or `None` if it has none. A backslash that starts no escape
/// stays.
pub(super) fn unescape(source: &str) -> Option<Derived> {
    let mut unescaped = Derived::default();
    let mut rest = source;

    while let Some(backslash) = rest.find('\\') {
        let (before, from_backslash) = rest.split_at(backslash);
        unescaped.text.push_str(before);

        let Some((character, length)) = read_escape(from_backslash) else {
            unescaped.text.push('\\');
            rest = &from_backslash[1..];
            continue;
        };

        rest = from_backslash.get(length..)?;
        unescaped.text.push(character);
        unescaped.resume_at(source.len() - rest.len());
    }

    if !unescaped.has_changes() {
        return None;
    }

    unescaped.text.push_str(rest);
    Some(unescaped)
}

/// Whether every JSON writer leaves this character as it is, unless it means to hide it.
pub(super) fn is_never_escaped(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '.' | '_')
}

/// The character of the escape that the text starts with, and the escape's length in bytes.
fn read_escape(text: &str) -> Option<(char, usize)> {
    let character = match text.as_bytes().get(1)? {
        b'u' => return read_unicode_escape(text),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        &literal @ (b'"' | b'\'' | b'/' | b'\\') => char::from(literal),
        _ => return None,
    };

    Some((character, 2))
}

/// Reads one `\uXXXX`, or two that are a surrogate pair.
fn read_unicode_escape(text: &str) -> Option<(char, usize)> {
    let first = code_unit(text)?;

    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, UNICODE_ESCAPE_LENGTH));
    }

    let second = code_unit(text.get(UNICODE_ESCAPE_LENGTH..)?)?;
    let character = char::decode_utf16([first, second]).next()?.ok()?;

    Some((character, 2 * UNICODE_ESCAPE_LENGTH))
}

fn code_unit(text: &str) -> Option<u16> {
    let digits = text.get(..UNICODE_ESCAPE_LENGTH)?.strip_prefix("\\u")?;

    u16::from_str_radix(digits, 16).ok()
}
