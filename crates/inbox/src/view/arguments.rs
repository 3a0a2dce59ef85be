//! Every argument, in full, in the form that is easiest to read.

use byleave_wire::{Json, Kind};

use super::Quote;

/// Indenting multiplies a deeply nested value's size, so a larger one stays on one line.
const MAX_INDENTED_BYTES: usize = 64 << 10;
/// A value that fits on a line is not indented.
const ONE_LINE_BYTES: usize = 80;
/// Past these, a value that holds paragraphs is shown as JSON and not taken apart.
const MAX_PARTS: usize = 50;
const MAX_DEPTH: usize = 3;
const MAX_NAME_BYTES: usize = 100;

pub(crate) fn quote(arguments: &Json) -> Vec<Quote> {
    let mut quotes = Vec::new();
    for (key, value) in arguments.members() {
        add(&mut quotes, &spell(&key), &value, 0);
    }
    quotes
}

fn add(quotes: &mut Vec<Quote>, name: &str, value: &Json, depth: usize) {
    // Decoding would hide half a surrogate pair behind U+FFFD.
    let text = value
        .as_str()
        .filter(|text| !(value.has_lone_surrogate() && text.contains('\u{fffd}')));
    if let Some(text) = text {
        return quotes.push(Quote::of_text(name, &text_note(&text), &text));
    }
    if depth < MAX_DEPTH && name.len() < MAX_NAME_BYTES && value.text().contains("\\n") {
        let members = value
            .members()
            .map(|(key, member)| (format!("{name}.{}", spell(&key)), member));
        let items = value
            .items()
            .enumerate()
            .map(|(index, item)| (format!("{name}[{index}]"), item));
        let parts: Vec<_> = members.chain(items).take(MAX_PARTS + 1).collect();
        if (1..=MAX_PARTS).contains(&parts.len()) {
            return parts
                .iter()
                .for_each(|(name, part)| add(quotes, name, part, depth + 1));
        }
    }
    // One spelling for each string, so that no letter hides behind an escape.
    let plain = value.canonical();
    let indented = (ONE_LINE_BYTES..MAX_INDENTED_BYTES).contains(&plain.bytes().len());
    let note = if value.kind() == Kind::Number {
        "the agent's number"
    } else {
        "the agent's JSON"
    };
    quotes.push(Quote::of_text(
        name,
        note,
        &if indented {
            plain.pretty()
        } else {
            plain.to_string()
        },
    ));
}

fn text_note(text: &str) -> String {
    match text.chars().count() {
        0 => "the agent's text, empty".to_owned(),
        ..=ONE_LINE_BYTES if text.trim() == text => "the agent's text".to_owned(),
        1 => "the agent's text, 1 character".to_owned(),
        length => format!("the agent's text, {length} characters"),
    }
}

/// A key that could pass for a path or a sentence is quoted.
fn spell(key: &str) -> String {
    let plain = !key.is_empty()
        && key
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-$".contains(letter));
    if plain {
        key.to_owned()
    } else {
        Json::of(key).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(arguments: &str) -> Vec<String> {
        let lines = |quote: &Quote| {
            quote
                .lines
                .iter()
                .map(|line| line.text.as_str())
                .collect::<Vec<_>>()
                .join("⏎")
        };
        quote(&arguments.parse().unwrap())
            .iter()
            .map(|quote| format!("{}={}", quote.name, lines(quote)))
            .collect()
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
