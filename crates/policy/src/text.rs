//! Small things done to text, by rules and messages alike.

use std::fmt::Display;
use std::ops::Range;

/// Whether the whole text fits a pattern in which `*` stands for any text.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let inside = text
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    inside.is_some_and(|inside| {
        middle
            .split('*')
            .try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))
            .is_some()
    })
}

/// Equal under any case folding that a server may use, in which `ſ` is `s` and the Kelvin sign is `k`.
pub(crate) fn alike(one: &str, other: &str) -> bool {
    fn fold(text: &str) -> impl Iterator<Item = char> {
        text.chars()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
    }
    if one.is_ascii() && other.is_ascii() {
        one.eq_ignore_ascii_case(other)
    } else {
        fold(one).eq(fold(other))
    }
}

/// Whether the text is this name, in any case. A `*` in the name is any text.
pub(crate) fn is_named(text: &str, name: &str) -> bool {
    alike(text, name)
        || (name.contains('*') && wildcard(&name.to_lowercase(), &text.to_lowercase()))
}

/// Where `name` stands in the text as a word of its own.
pub(crate) fn mentions<'a>(
    text: &'a str,
    name: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let in_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    let starts = text
        .char_indices()
        .map(|(at, _)| at)
        .filter(move |&at| !text[..at].ends_with(in_word));
    starts.filter_map(move |start| {
        let rest = &text[start..];
        let length = if name.contains('*') {
            rest.find(|it| !in_word(it)).unwrap_or(rest.len())
        } else {
            name.len()
        };
        let (word, after) = rest.split_at_checked(length).filter(|_| length > 0)?;
        (!after.starts_with(in_word) && is_named(word, name)).then_some(start..start + length)
    })
}

pub(crate) fn is_mentioned(text: &str, name: &str) -> bool {
    mentions(text, name).next().is_some()
}

/// "did you mean `x`?", when one of the candidates is near enough.
pub(crate) fn nearest<T: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<String> {
    let typed = typed.to_lowercase();
    let distance =
        |candidate: &T| strsim::damerau_levenshtein(&typed, &candidate.as_ref().to_lowercase());
    let near = candidates
        .into_iter()
        .map(|candidate| (distance(&candidate), candidate));
    let best = near
        .filter(|(distance, _)| *distance <= (typed.len() / 3).clamp(1, 3))
        .min_by_key(|near| near.0);
    best.map(|(_, candidate)| format!("did you mean `{}`?", candidate.as_ref()))
}

pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(between)
}

/// The start of a value, in backticks and on one line.
pub(crate) fn quoted(text: &str) -> String {
    quoted_up_to(200, text)
}

pub(crate) fn quoted_up_to(length: usize, text: &str) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(length).collect();
    format!(
        "`{}{}`",
        byleave_wire::reveal_line(&start),
        if characters.next().is_some() {
            "…"
        } else {
            ""
        }
    )
}
