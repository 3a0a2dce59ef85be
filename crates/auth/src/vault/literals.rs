//! Finding the secrets that are written out in a server's settings, so that they can be masked.

use byleave_wire::Secret;
use url::Url;

/// The fewest bytes that a written-out value needs to count as a secret.
///
/// A setting such as `AUTH_MODE=none` is no secret, and masking every "none" would spoil results.
pub const SHORTEST_SECRET: usize = 8;

const AUTHORIZATION_SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

/// A name that holds one of these anywhere suggests a credential.
const SECRET_FRAGMENTS: [&str; 10] = [
    "token",
    "secret",
    "passw",
    "passphrase",
    "cookie",
    "credential",
    "bearer",
    "authorization",
    "apikey",
    "webhook",
];

/// These count only as whole words, since they are also in `keyboard`, `path` and `author`.
const SECRET_WORDS: [&str; 9] = [
    "key",
    "keys",
    "pass",
    "auth",
    "pat",
    "dsn",
    "jwt",
    "pw",
    "signature",
];

/// A name that ends in one of these says where a credential is, as `TOKEN_FILE` does.
const LOCATION_WORDS: [&str; 4] = ["file", "path", "dir", "sock"];

/// Whether the name of a variable or header suggests that its value is a credential.
///
/// Other values, such as folders and regions, are common in honest results, which masking them
/// would spoil.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<&str> = name
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();

    if words
        .last()
        .is_some_and(|last| LOCATION_WORDS.contains(last))
    {
        return false;
    }

    let has_fragment = SECRET_FRAGMENTS
        .iter()
        .any(|fragment| name.contains(fragment));
    let has_word = words
        .iter()
        .any(|word| SECRET_WORDS.contains(word) || word.ends_with("key"));
    has_fragment || has_word
}

/// Pairs each word of a command line with the flag before it, or with "" if it follows no flag.
pub fn flagged<'a>(
    words: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = (&'a str, &'a String)> {
    let mut previous_flag = "";

    words.into_iter().map(move |word| {
        let pair = (previous_flag, word);
        let awaits_value = word.starts_with('-') && !word.contains('=');
        previous_flag = if awaits_value { word } else { "" };
        pair
    })
}

/// The secrets in the value of a variable, header or flag.
///
/// The whole value is one if its name suggests a credential. So are a URL's password and those of
/// its query parameters whose names suggest one.
pub fn literal_secrets(name: &str, value: &str) -> Vec<Secret> {
    let (name, value) = match value.split_once('=') {
        Some((flag, flag_value)) if flag.starts_with("--") => (flag, flag_value),
        _ => (name, value),
    };

    let mut found = Vec::new();
    let is_path_or_flag = value.starts_with(['/', '-']);
    if looks_secret(name) && !is_path_or_flag {
        found.push(Secret::new(without_scheme(value)));
    }

    if let Ok(url) = Url::parse(value) {
        if let Some(password) = url.password() {
            found.push(Secret::new(password));
        }
        for (parameter, parameter_value) in url.query_pairs() {
            if looks_secret(&parameter) {
                found.push(Secret::new(parameter_value));
            }
        }
    }

    found.retain(|secret| !secret.expose().is_empty());
    found
}

/// In a value such as `Bearer abc`, only the token is secret.
fn without_scheme(value: &str) -> &str {
    let Some((scheme, token)) = value.split_once(' ') else {
        return value;
    };

    if AUTHORIZATION_SCHEMES.contains(&scheme.to_lowercase().as_str()) {
        token
    } else {
        value
    }
}
