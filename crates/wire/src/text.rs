//! Showing outside text to a person so that nothing in it can hide or rearrange anything.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::json::remove_line_breaks;

/// Control, format and direction characters, whatever renders as nothing, and the spaces that pass
/// for the ordinary one.
const HIDDEN: &str = r"[\p{Cc}\p{Cf}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ \n\t]]";

/// Writes each invisible, control or direction character as `\u{…}`. Line feeds and tabs stay.
pub fn reveal(text: &str) -> Cow<'_, str> {
    replace_hidden(text, |hidden| hidden.escape_unicode().to_string())
}

/// As [`reveal`], for JSON text: the result is one line of JSON with the same meaning.
pub fn reveal_json(json: &str) -> Cow<'_, str> {
    if !json.contains(['\n', '\r']) {
        return replace_hidden(json, json_escapes);
    }

    let mut bytes = json.as_bytes().to_vec();
    remove_line_breaks(&mut bytes, 0);
    let line = String::from_utf8_lossy(&bytes);
    Cow::Owned(replace_hidden(&line, json_escapes).into_owned())
}

/// Writes all of `text` as `\uXXXX` escapes.
fn json_escapes(text: &str) -> String {
    let units = text.encode_utf16();
    units.map(|unit| format!("\\u{unit:04x}")).collect()
}

/// As [`reveal`], for text that must stay on one line.
pub fn reveal_line(text: &str) -> Cow<'_, str> {
    let shown = reveal(text);
    if shown.contains(['\n', '\t']) {
        shown.replace('\n', "\\n").replace('\t', "\\t").into()
    } else {
        shown
    }
}

fn replace_hidden(text: &str, escape: impl Fn(&str) -> String) -> Cow<'_, str> {
    #[expect(
        clippy::expect_used,
        reason = "a constant pattern that the tests compile"
    )]
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(HIDDEN).expect("valid pattern"));

    // Most text is plain ASCII, and then the pattern need not even be compiled.
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if text.bytes().all(is_plain) {
        return Cow::Borrowed(text);
    }

    PATTERN.replace_all(text, |found: &Captures| escape(&found[0]))
}
