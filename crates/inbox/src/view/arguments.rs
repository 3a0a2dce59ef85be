//! A call's arguments as quotes: every one, in full, in the form that is easiest to read.

use std::borrow::Cow;

use byleave_wire::{Json, Kind};

use super::Quote;

/// A value that is shorter than this fits on a line, and is not indented.
const ONE_LINE_BYTES: usize = 80;

/// Indenting multiplies the size of a deeply nested value, so one that is larger is not indented.
const MAX_INDENTED_BYTES: usize = 64 * 1024;

// A value with text of several lines inside it is taken apart, so that the text shows as lines.
// Past any of these limits it is shown as JSON instead.
const MAX_PARTS: usize = 50;
const MAX_DEPTH: usize = 3;
const MAX_NAME_BYTES: usize = 100;

/// A quote for each argument, or for each of its parts.
pub(crate) fn quote(arguments: &Json) -> Vec<Quote> {
    let mut quotes = Vec::new();

    for (key, value) in arguments.members() {
        add_quotes(&mut quotes, &key_as_name(&key), &value, 0);
    }
    quotes
}

fn add_quotes(quotes: &mut Vec<Quote>, name: &str, value: &Json, depth: usize) {
    if let Some(text) = faithful_text(value) {
        quotes.push(Quote::of_text(name, &note_on_text(&text), &text));
        return;
    }

    let holds_line_breaks = value.text().contains("\\n");
    if holds_line_breaks && depth < MAX_DEPTH && name.len() < MAX_NAME_BYTES {
        let parts = named_parts(name, value);

        if (1..=MAX_PARTS).contains(&parts.len()) {
            for (part_name, part) in &parts {
                add_quotes(quotes, part_name, part, depth + 1);
            }
            return;
        }
    }

    quotes.push(quote_as_json(name, value));
}

/// The text of a string, unless decoding would hide half a surrogate pair behind U+FFFD.
fn faithful_text(value: &Json) -> Option<Cow<'_, str>> {
    let text = value.as_str()?;

    if value.has_lone_surrogate() && text.contains('\u{fffd}') {
        return None;
    }
    Some(text)
}

/// An object's members or an array's items, with their paths. It stops one past [`MAX_PARTS`].
fn named_parts(name: &str, value: &Json) -> Vec<(String, Json)> {
    let mut parts = Vec::new();

    for (key, member) in value.members().take(MAX_PARTS + 1) {
        parts.push((format!("{name}.{}", key_as_name(&key)), member));
    }
    for (index, item) in value.items().take(MAX_PARTS + 1).enumerate() {
        parts.push((format!("{name}[{index}]"), item));
    }
    parts
}

fn quote_as_json(name: &str, value: &Json) -> Quote {
    // The canonical form spells each string in one way, so that no letter hides behind an escape.
    let canonical = value.canonical();
    let text = if (ONE_LINE_BYTES..MAX_INDENTED_BYTES).contains(&canonical.bytes().len()) {
        canonical.pretty()
    } else {
        canonical.to_string()
    };

    let note = match value.kind() {
        Kind::Number => "the agent's number",
        _ => "the agent's JSON",
    };
    Quote::of_text(name, note, &text)
}

/// The note gives the length where a reader could miss something: blank space, or a long tail.
fn note_on_text(text: &str) -> String {
    match text.chars().count() {
        0 => "the agent's text, empty".to_owned(),
        ..=ONE_LINE_BYTES if text.trim() == text => "the agent's text".to_owned(),
        1 => "the agent's text, 1 character".to_owned(),
        length => format!("the agent's text, {length} characters"),
    }
}

/// A key that could pass for a path or for a sentence gets quotation marks.
fn key_as_name(key: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-$".contains(character);

    if !key.is_empty() && key.chars().all(is_plain) {
        key.to_owned()
    } else {
        Json::of(key).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(arguments: &str) -> Vec<String> {
        let mut shown = Vec::new();

        for quote in quote(&arguments.parse().unwrap()) {
            let lines: Vec<String> = quote.lines.into_iter().map(|line| line.text).collect();
            shown.push(format!("{}={}", quote.name, lines.join("⏎")));
        }
        shown
    }

    #[test]
    fn numbers_keep_their_digits() {
        assert_eq!(
            shown(r#"{"a":12345678901234567890123,"b":[1.10]}"#),
            ["a=12345678901234567890123", "b=[1.10]"]
        );
    }

    #[test]
    fn escapes_cannot_disguise_nested_text() {
        assert_eq!(
            shown(r#"{"to":["\u0078@other.test"]}"#),
            [r#"to=["x@other.test"]"#]
        );
    }

    #[test]
    fn half_a_surrogate_pair_stays_visible() {
        assert_eq!(
            shown(r#"{"a":"x\ud800","b":"y"}"#),
            [r#"a="x\ud800""#, "b=y"]
        );
    }

    #[test]
    fn nested_paragraphs_are_taken_apart_and_nothing_is_lost() {
        let parts = shown(r#"{"edits":[{"old":"a\nb","flags":{},"x.y":null}]}"#);
        assert_eq!(
            parts,
            [
                "edits[0].old=a⏎b",
                "edits[0].flags={}",
                r#"edits[0]."x.y"=null"#
            ]
        );
    }

    #[test]
    fn deep_nesting_does_not_multiply_a_large_value() {
        let value = format!(
            "{}{}1{}",
            "[".repeat(200),
            "1,".repeat(50_000),
            "]".repeat(200)
        );
        assert_eq!(
            shown(&format!(r#"{{"a":{value}}}"#)),
            [format!("a={value}")]
        );
    }
}
