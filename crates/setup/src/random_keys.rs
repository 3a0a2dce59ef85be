//! Keys that nothing marks as such, apart from being random.
//!
//! A stored secret is masked in results, and ids are random too. So this looks only where an id is
//! unlikely.

use std::ops::Range;

use byleave_auth::{SecretPlace, SecretSign};

const MIN_LENGTH: usize = 20;

/// A shorter run between separators is a word, or a part of a version or a date.
const MIN_RUN: usize = 12;

const DIGITS_OF_A_DATE: usize = 8;

/// How the keys of services start whose length is not fixed or not published.
const KEY_PREFIXES: &str = "\
    AIza ATATT BSA ctx7sk- dop_v1_ fc- figd_ ghp_ glsa_ gsk_ hf_ lin_api_ napi_ ntn_ pplx- r8_ re_ \
    sbp_ secret_ sk- sk_ sntrys_ sntryu_ tvly- xai- xox";

const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

/// A name with one of these words is that of something which is random and public.
const PUBLIC_WORDS: &str = "\
    account app base branch channel client commit database db digest doc folder from hash id ids \
    org organization package page profile project ref repo rev revision sha sheet site space \
    subscription tag team tenant uuid version with workspace zone";

/// Hosts on which a random part of a path names a commit, a document or a package.
const PUBLIC_HOSTS: [&str; 6] = [
    "github.com",
    "githubusercontent.com",
    "gitlab.com",
    "google.com",
    "notion.so",
    "pythonhosted.org",
];

/// The random keys in the value of the variable, header or flag `name`.
pub fn places(name: &str, value: &str) -> Vec<SecretPlace> {
    let (name, start) = match value.split_once('=') {
        Some((inner, rest)) if !inner.contains("://") && !rest.trim_matches('=').is_empty() => {
            (inner, inner.len() + 1)
        }
        _ => (name, 0),
    };

    let mut candidates = Vec::new();
    if value[start..].starts_with("http") && value.contains("://") {
        candidates = path_segments(value, start);
    } else if !names_something_public(name) {
        candidates.push(start..value.len());
    }

    candidates.retain(|range| is_random(&value[range.clone()]));
    let place = |range| SecretPlace::new(range, name, SecretSign::Randomness);
    candidates.into_iter().map(place).collect()
}

/// The segments of the path of the address that starts at `start`.
fn path_segments(value: &str, mut start: usize) -> Vec<Range<usize>> {
    let address = value[start..].split(['?', '#']).next().unwrap_or_default();

    let mut segments = Vec::new();
    for (index, part) in address.split('/').enumerate() {
        // The first three parts are the scheme, nothing, and the host.
        if index == 2 && PUBLIC_HOSTS.iter().any(|host| part.ends_with(host)) {
            break;
        }
        if index > 2 {
            segments.push(start..start + part.len());
        }
        start += part.len() + 1;
    }

    segments
}

fn names_something_public(name: &str) -> bool {
    let lower_case = name.to_lowercase();
    let mut words = lower_case.split(|character: char| !character.is_alphabetic());

    name.ends_with("Id") || words.any(|word| PUBLIC_WORDS.split(' ').any(|public| public == word))
}

fn is_random(text: &str) -> bool {
    let text = text.trim_end_matches('=');
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_+".contains(character);
    if text.len() < MIN_LENGTH || text.starts_with('-') || !text.chars().all(is_allowed) {
        return false;
    }

    let is_uuid = text.split('-').map(str::len).eq(UUID_GROUPS);
    let has_prefix = KEY_PREFIXES.split(' ').any(|start| text.starts_with(start));
    let has_digit = text.contains(|character: char| character.is_ascii_digit());

    is_uuid || (has_prefix && has_digit) || text.split(['-', '_', '+']).any(is_random_run)
}

/// Words with a number in them have few digits, and seldom change their kind of character.
fn is_random_run(run: &str) -> bool {
    let changes = |is_of_kind: fn(&u8) -> bool| {
        let pairs = run.as_bytes().windows(2);
        pairs
            .filter(|pair| is_of_kind(&pair[0]) != is_of_kind(&pair[1]))
            .count()
    };
    let digits = run.bytes().filter(u8::is_ascii_digit).count();

    let mixes_digits = changes(u8::is_ascii_digit) >= 3;
    let has_many_digits = digits > DIGITS_OF_A_DATE && digits + 2 < run.len();
    let mixes_cases =
        run.len() >= MIN_LENGTH && changes(u8::is_ascii_uppercase) * 5 >= run.len() * 2;

    run.len() >= MIN_RUN && (mixes_digits || has_many_digits || mixes_cases)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_names_and_paths_are_no_keys() {
        for (name, value) in [
            ("AZURE_TENANT_ID", "3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d"),
            ("", "--project-ref=a1b2c3d4e5f6g7h8i9j0"),
            ("", "nightly-backup20241022"),
            ("", "ReadWriteEverythingInTheCalendar"),
            ("MODEL", "claude-3-5-sonnet-20241022"),
            ("", "text-embedding-3-large-v2-2024"),
            ("", "image@sha256:9f86d081884c7d659a2feaa0c55ad015"),
            (
                "",
                "https://github.com/a/b/tree/9f86d081884c7d659a2feaa0c55ad015",
            ),
            ("", "data/9f86d081884c7d659a2feaa0c55ad015"),
        ] {
            assert_eq!(places(name, value), [], "{value}");
        }
    }

    #[test]
    fn random_text_is_one() {
        for key in [
            "3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d",
            "9f86d081884c7d659a2feaa0c55ad015",
            "acme-0123456789abcdef",
            "ctx7sk-abcdefghijklmn-42",
            "qVxLmPzRtKbWnYcHdFsJaEuG",
            "tvly-dev-q7Vx2LmP9zRt4KbW8nYc",
            "cTdWeDJMbVA5elJ0NEtiVzhuWQ==",
        ] {
            assert_eq!(places("", key)[0].range, 0..key.len(), "{key}");
        }
    }
}
