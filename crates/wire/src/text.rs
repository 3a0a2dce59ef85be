//! Showing outside text to a person so that nothing in it can hide or rearrange anything.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Controls, format and direction marks, what renders as nothing, and spaces that pass for the ordinary one.
const HIDDEN: &str = r"[\p{Cc}\p{Cf}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ \n\t]]";

/// Writes each invisible, control or direction character as `\u{…}`. Line feeds and tabs stay.
pub fn reveal(text: &str) -> Cow<'_, str> {
    replace_hidden(text, |hidden| hidden.escape_unicode().to_string())
}

/// As [`reveal`], for JSON text: the result is one line of JSON with the same meaning.
pub fn reveal_json(json: &str) -> Cow<'_, str> {
    let escape = |hidden: &str| {
        hidden
            .encode_utf16()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect()
    };
    if json.contains(['\n', '\r']) {
        return replace_hidden(&json.replace(['\n', '\r'], ""), escape)
            .into_owned()
            .into();
    }
    replace_hidden(json, escape)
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
    if text
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'))
    {
        return Cow::Borrowed(text);
    }
    PATTERN.replace_all(text, |found: &Captures| escape(&found[0]))
}
