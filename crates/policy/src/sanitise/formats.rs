//! Credentials that can be told by their shape. Each needs its issuer's prefix and full length, so that code which
//! merely handles such keys is left alone.

use std::ops::{Range, RangeInclusive};

/// What to search for. Every format below holds one of these where [`at`] expects it.
pub const ANCHORS: [&str; 22] = [
    "AKIA",
    "ASIA",
    "AIza",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "xapp-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "npm_",
    "pypi-AgE",
    "hf_",
    "byleave_",
    ".eyJ",
    PRIVATE_KEY,
    "GOCSPX-",
];

/// The names under which AWS's second key is kept, since it has no prefix of its own.
pub const LABELS: [&str; 3] = ["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"];

pub const PRIVATE_KEY: &str = "PRIVATE KEY";
const LONGEST: usize = 512;

type Alphabet = fn(&u8) -> bool;

/// Prefixes, the characters after them, and how many.
const TOKENS: &[(&[&str], Alphabet, RangeInclusive<usize>)] = &[
    (
        &["AKIA", "ASIA"],
        |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit(),
        16..=16,
    ),
    (&["AIza"], is_url_safe, 35..=35),
    (&["GOCSPX-"], is_url_safe, 28..=28),
    (
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"],
        u8::is_ascii_alphanumeric,
        36..=LONGEST,
    ),
    (&["github_pat_", "pypi-AgE"], is_url_safe, 50..=LONGEST),
    (
        &[
            "glpat-",
            "sk-ant-",
            "sk-proj-",
            "sk-svcacct-",
            "sk-admin-",
            "sk-or-v1-",
        ],
        is_url_safe,
        20..=LONGEST,
    ),
    (
        &[
            "xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-",
        ],
        is_url_safe,
        20..=LONGEST,
    ),
    (&["sk-"], u8::is_ascii_alphanumeric, 32..=LONGEST),
    (
        &["sk_live_", "rk_live_"],
        u8::is_ascii_alphanumeric,
        20..=LONGEST,
    ),
    (&["hf_"], u8::is_ascii_alphanumeric, 34..=40),
    (
        &[
            "byleave_agent_",
            "byleave_local_",
            "byleave_access_",
            "byleave_refresh_",
            "byleave_session_",
        ],
        u8::is_ascii_hexdigit,
        64..=64,
    ),
];

/// The credential whose anchor starts at `start`, if there is one.
pub fn at(text: &[u8], start: usize) -> Option<Range<usize>> {
    let (before, rest) = text.split_at_checked(start)?;
    if rest.starts_with(PRIVATE_KEY.as_bytes()) {
        return private_key(before, rest);
    }
    if rest.starts_with(b".eyJ") {
        return web_token(before, rest);
    }
    if let Some(label) = LABELS
        .iter()
        .find(|label| rest.starts_with(label.as_bytes()))
    {
        let gap = run(
            &rest[label.len()..],
            |byte| b" \t\"'\\=:".contains(byte),
            12,
        );
        let key = start + label.len() + gap;
        return (gap > 0 && run(&text[key..], is_base64, 41) == 40).then_some(key..key + 40);
    }
    starts_word(before).then_some(())?;
    TOKENS.iter().find_map(|(prefixes, alphabet, lengths)| {
        let prefix = prefixes
            .iter()
            .find(|prefix| rest.starts_with(prefix.as_bytes()))?;
        let body = &rest[prefix.len()..];
        let length = run(body, *alphabet, LONGEST);
        let ends_word =
            length == LONGEST || !body.get(length).is_some_and(u8::is_ascii_alphanumeric);
        (lengths.contains(&length) && ends_word && !is_prose(&body[..length]))
            .then_some(start..start + prefix.len() + length)
    })
}

/// Such as `xoxb-your-bot-token-goes-here`.
fn is_prose(body: &[u8]) -> bool {
    let is_word = |word: &[u8]| word.len() < 14 && word.iter().all(u8::is_ascii_alphabetic);
    body.split(|byte| matches!(byte, b'-' | b'_')).all(is_word)
}

/// The letter of an escape such as `\n` or `%3D` is not part of a word.
fn starts_word(before: &[u8]) -> bool {
    matches!(
        before,
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _]
    ) || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

/// A signed JSON Web Token. The anchor is the start of its second part.
fn web_token(before: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    let word = before.len()
        - before
            .iter()
            .rev()
            .take_while(|byte| is_url_safe(byte))
            .count();
    let start = word + memchr::memmem::find(&before[word..], b"eyJ")?;
    let claims = 1 + run(&rest[1..], is_url_safe, usize::MAX);
    let signature = run(rest[claims..].strip_prefix(b".")?, is_url_safe, usize::MAX);
    (signature >= 16).then_some(start..before.len() + claims + 1 + signature)
}

/// From `-----BEGIN` to the closing line, or as far as the key goes. A header with no key after it is only code.
fn private_key(before: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    let near = before.len().saturating_sub(32);
    let start = near + memchr::memmem::rfind(&before[near..], b"-----BEGIN ")?;
    let opening = memchr::memmem::find(rest.get(..24).unwrap_or(rest), b"-----")? + 5;
    let body = &rest[opening..];
    let body = &body[..memchr::memmem::find(body, b"-----").unwrap_or(body.len())];
    // Line numbers, escaped line breaks and encryption headers may be among the lines.
    let fits = |byte: &u8| {
        is_base64(byte)
            || byte.is_ascii_whitespace()
            || b"\\=:,-|".contains(byte)
            || !byte.is_ascii()
    };
    let inside = &body[..run(body, fits, usize::MAX)];
    let closing = &rest[opening + inside.len()..];
    let footer = closing
        .strip_prefix(b"-----END ")
        .and_then(|label| memchr::memmem::find(label.get(..40).unwrap_or(label), b"-----"));
    let (mut at, mut key_end) = (0, None);
    for line in inside.split(|byte| !is_base64(byte)) {
        at += line.len() + 1;
        key_end = (line.len() >= if footer.is_some() { 12 } else { 40 })
            .then_some(at - 1)
            .or(key_end);
    }
    let end = footer.map_or(key_end?, |label| {
        inside.len() + "-----END ".len() + label + 5
    });
    Some(start..before.len() + opening + end)
}

fn run(text: &[u8], alphabet: impl Fn(&u8) -> bool, most: usize) -> usize {
    text.iter()
        .take(most)
        .take_while(|byte| alphabet(byte))
        .count()
}

fn is_url_safe(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}
