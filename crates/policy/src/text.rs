//! Matching and quoting text, for rules and messages alike.

use std::fmt::Display;
use std::ops::Range;

use byleave_wire::reveal_line;

/// How much of a value a reason shows.
const MAX_QUOTED_CHARACTERS: usize = 200;

/// Whether the whole text fits a pattern in which `*` stands for any text.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, after_first_star)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = match after_first_star.rsplit_once('*') {
        Some(parts) => parts,
        None => ("", after_first_star),
    };

    let after_prefix = text.strip_prefix(prefix);
    let Some(mut rest) = after_prefix.and_then(|rest| rest.strip_suffix(suffix)) else {
        return false;
    };

    // Taking each part at its first occurrence leaves the most room for the parts after it.
    for part in middle.split('*') {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// Whether two texts are equal under any case folding that a server may use. That includes the
/// foldings in which `ſ` is `s` and the Kelvin sign is `k`.
pub(crate) fn alike(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() {
        one.eq_ignore_ascii_case(other)
    } else {
        fold_case(one).eq(fold_case(other))
    }
}

fn fold_case(text: &str) -> impl Iterator<Item = char> {
    let upper = text.chars().flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase)
}

/// Whether the text is this name, in any case. A `*` in the name stands for any text.
pub(crate) fn is_named(text: &str, name: &str) -> bool {
    if alike(text, name) {
        return true;
    }

    name.contains('*') && wildcard(&name.to_lowercase(), &text.to_lowercase())
}

/// Each place where `name` stands in the text as a word of its own.
pub(crate) fn mentions<'a>(
    text: &'a str,
    name: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let positions = text.char_indices().map(|(position, _)| position);
    positions.filter_map(move |start| mention_at(text, start, name))
}

/// Whether `name` stands anywhere in the text as a word of its own.
pub(crate) fn is_mentioned(text: &str, name: &str) -> bool {
    mentions(text, name).next().is_some()
}

fn mention_at(text: &str, start: usize, name: &str) -> Option<Range<usize>> {
    let (before, rest) = text.split_at(start);
    if before.ends_with(is_in_word) {
        return None;
    }

    // A name with a wildcard is tried against the whole word that starts here.
    let length = if name.contains('*') {
        let word_end = rest.find(|character| !is_in_word(character));
        word_end.unwrap_or(rest.len())
    } else {
        name.len()
    };

    let (word, after) = rest.split_at_checked(length)?;
    if word.is_empty() || after.starts_with(is_in_word) || !is_named(word, name) {
        return None;
    }
    Some(start..start + length)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// The suggestion "did you mean `x`?", if one of the candidates is a likely typo away.
pub(crate) fn nearest<T: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<String> {
    let typed = typed.to_lowercase();
    let max_distance = (typed.len() / 3).clamp(1, 3);
    let distance_to =
        |candidate: &T| strsim::damerau_levenshtein(&typed, &candidate.as_ref().to_lowercase());

    let best = candidates.into_iter().min_by_key(distance_to)?;
    if distance_to(&best) > max_distance {
        return None;
    }
    Some(format!("did you mean `{}`?", best.as_ref()))
}

/// Displays each item, with `separator` between them.
pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(separator)
}

/// The start of a value, in backticks and on one line.
pub(crate) fn quoted(text: &str) -> String {
    quoted_up_to(MAX_QUOTED_CHARACTERS, text)
}

/// At most `length` characters of a value, in backticks and on one line.
pub(crate) fn quoted_up_to(length: usize, text: &str) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("`{}…`", reveal_line(&text[..end])),
        None => format!("`{}`", reveal_line(text)),
    }
}
