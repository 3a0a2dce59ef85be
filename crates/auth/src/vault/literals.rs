//! Finding the secrets that are written out in a server's settings, so that they can be masked.

use byleave_wire::Secret;
use url::Url;

use super::places::labelled_places;

/// The fewest bytes that a written-out value needs to count as a secret.
///
/// A setting such as `AUTH_MODE=none` is no secret, and masking every "none" would spoil results.
pub const SHORTEST_SECRET: usize = 8;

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

/// A name that ends in one of these is that of an account or a database.
const ACCOUNT_WORDS: [&str; 5] = ["user", "username", "db", "dbname", "database"];

const LONGEST_ACCOUNT_NAME: usize = 16;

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

/// The secrets that a name or an address marks in the value of a variable, header or flag.
pub fn literal_secrets(name: &str, value: &str) -> Vec<Secret> {
    let places = labelled_places(name, value).into_iter();
    let mut found: Vec<_> = places
        .map(|place| Secret::new(&value[place.range]))
        .collect();

    // A server may repeat a parameter of its address in decoded form.
    if let Ok(url) = Url::parse(value) {
        for (parameter, decoded) in url.query_pairs() {
            if looks_secret(&parameter) && !decoded.is_empty() {
                found.push(Secret::new(decoded));
            }
        }
    }

    found
}

/// The names of accounts and databases in a value. Results are full of these, even when one is
/// the password too.
pub fn account_names(name: &str, value: &str) -> Vec<String> {
    let mut names = account_candidates(name, value);

    // Some services take a key in the place of the user's name.
    let is_in_word = |character: char| character.is_ascii_lowercase() || character == '_';
    names.retain(|name| name.len() <= LONGEST_ACCOUNT_NAME && name.chars().all(is_in_word));
    names
}

fn account_candidates(name: &str, value: &str) -> Vec<String> {
    let (name, value) = match value.split_once('=') {
        Some((inner, rest)) if !inner.contains("://") => (inner, rest),
        _ => (name, value),
    };

    if let Ok(url) = Url::parse(value)
        && url.password().is_some()
    {
        let database = url.path().trim_start_matches('/');
        return vec![url.username().to_owned(), database.to_owned()];
    }

    let lower_case = name.to_lowercase();
    let is_for_account = ACCOUNT_WORDS.iter().any(|word| lower_case.ends_with(word));
    if is_for_account && !looks_secret(name) {
        return vec![value.to_owned()];
    }
    Vec::new()
}
