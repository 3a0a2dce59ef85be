//! Finding the secrets that are written out in a server's settings, so that they can be masked.

use byleave_wire::Secret;
use url::Url;

use super::looks_secret;

/// The fewest bytes that a written-out value needs to count as a secret.
///
/// A setting such as `AUTH_MODE=none` is no secret, and masking every "none" would spoil results.
pub const SHORTEST_SECRET: usize = 8;

const AUTHORIZATION_SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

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
