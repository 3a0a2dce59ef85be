//! Where in one value of a launch its secrets stand.
//!
//! A value can hold settings of its own: `API_KEY=…` for `docker -e`, a header for `mcp-remote`, a
//! JSON object, an address or a shell line.

use std::ops::Range;

use byleave_policy::Sanitiser;

use super::literals::looks_secret;

const AUTHORIZATION_SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

/// A flag that starts like this is a switch, whatever follows: the next word is not its value.
const SWITCH_PREFIXES: [&str; 5] = ["--no-", "--skip-", "--use-", "--enable-", "--disable-"];

const QUOTES: [char; 2] = ['"', '\''];

/// What ends a value that has no quotes around it, besides white space.
const VALUE_ENDS: &str = "\"'\\;&,}#|)";

/// One secret inside a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretPlace {
    pub range: Range<usize>,
    /// The name that it stands under. It is empty if there is none.
    pub label: String,
    pub sign: SecretSign,
}

/// What shows that a text is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretSign {
    /// The name that it stands under.
    Label,
    /// It is the password of an address.
    Password,
    /// It has the prefix and length of a well-known issuer's keys.
    Shape,
    /// It is a run of random characters.
    Randomness,
}

/// The secrets in the value of the variable, header or flag `name`. One may lie inside another.
pub fn secret_places(name: &str, value: &str) -> Vec<SecretPlace> {
    let mut places = labelled_places(name, value);

    for range in Sanitiser::credentials_in(value) {
        places.push(SecretPlace::new(range, name, SecretSign::Shape));
    }

    // A reference is filled in later, and holds no secret itself.
    places.retain(|place| !value[place.range.clone()].contains("${"));
    places
}

/// Those secrets that a name or an address marks.
pub(super) fn labelled_places(name: &str, value: &str) -> Vec<SecretPlace> {
    let mut places = Vec::from_iter(whole_value(name, value));
    places.extend(labelled_inside(value));
    places.extend(passwords(name, value));

    places.retain(|place| !place.range.is_empty());
    places
}

impl SecretPlace {
    pub fn new(range: Range<usize>, label: &str, sign: SecretSign) -> Self {
        let label = label.trim_start_matches('-').to_owned();
        Self { range, label, sign }
    }
}

/// All of the value, or all that follows `--flag=` or `VARIABLE=`.
fn whole_value(name: &str, value: &str) -> Option<SecretPlace> {
    let (label, start) = match value.split_once('=') {
        Some((flag, _)) if flag.starts_with("--") && is_name(flag) => (flag, flag.len() + 1),
        Some((variable, _)) if !looks_secret(name) && is_assignment(variable, value) => {
            (variable, variable.len() + 1)
        }
        _ => (name, 0),
    };

    labelled(label, value, start..value.len())
}

fn is_assignment(variable: &str, value: &str) -> bool {
    let is_in_capitals = !variable.contains(char::is_lowercase);

    is_name(variable) && is_in_capitals && !value.contains(char::is_whitespace)
}

/// The place of a value whose label suggests a credential. In `Bearer abc`, that is the token.
fn labelled(label: &str, text: &str, mut range: Range<usize>) -> Option<SecretPlace> {
    let is_switch = SWITCH_PREFIXES.iter().any(|start| label.starts_with(start));
    let is_path_or_flag = text[range.clone()].starts_with(['/', '-']);
    if !looks_secret(label) || is_switch || is_path_or_flag {
        return None;
    }

    range.start += scheme_length(&text[range.clone()]);
    Some(SecretPlace::new(range, label, SecretSign::Label))
}

fn scheme_length(value: &str) -> usize {
    let starts_value = |scheme: &&str| {
        let start = value.get(..scheme.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };

    let scheme = AUTHORIZATION_SCHEMES.into_iter().find(starts_value);
    scheme.map_or(0, str::len)
}

/// Each `name=value`, `"name": "value"`, `Header: value` and `--flag value` in the text.
fn labelled_inside(text: &str) -> Vec<SecretPlace> {
    let mut places = Vec::new();
    let mut position = 0;

    while let Some(offset) = text[position..].find(is_in_name) {
        let name_start = position + offset;
        let rest = text[name_start..].trim_start_matches(is_in_name);
        position = text.len() - rest.len();

        let name = &text[name_start..position];
        if looks_secret(name)
            && let Some(value) = after_separator(name, rest)
            && let Some(place) = labelled(name, text, value_range(text, value))
        {
            position = place.range.end;
            places.push(place);
        }
    }

    places
}

/// What follows the separator after a name, if there is one. `rest` starts where the name ends.
fn after_separator<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    if let Some(after_quote) = rest.trim_start_matches('\\').strip_prefix(QUOTES) {
        let value = after_quote
            .trim_start()
            .strip_prefix([':', '='])?
            .trim_start();
        return starts_quoted(value).then_some(value);
    }

    if let Some(value) = rest.strip_prefix('=') {
        return Some(value);
    }

    // As in TOML. Without the quotes, `TOKEN = word` could be a command with its arguments.
    if let Some(value) = rest.strip_prefix(" = ") {
        return starts_quoted(value).then_some(value);
    }

    // Other names before a colon are hosts with a port, and images with a tag.
    let is_header = name.starts_with(char::is_uppercase)
        || name.starts_with("x-")
        || matches!(name, "authorization" | "api-key" | "apikey");
    if is_header && let Some(value) = rest.strip_prefix(':') {
        return Some(value.trim_start_matches(' '));
    }

    rest.strip_prefix(' ').filter(|_| name.starts_with("--"))
}

fn starts_quoted(value: &str) -> bool {
    value.trim_start_matches('\\').starts_with(QUOTES)
}

/// Where the value is with which `rest`, the end of `text`, starts.
fn value_range(text: &str, rest: &str) -> Range<usize> {
    if !starts_quoted(rest) {
        let start = text.len() - rest.len();
        let token = &rest[scheme_length(rest)..];

        let is_end = |character: char| character.is_whitespace() || VALUE_ENDS.contains(character);
        let after = token.trim_start_matches(|character| !is_end(character));
        return start..text.len() - after.len();
    }

    // JSON inside a JSON string has a backslash before each quote.
    let backslashes = rest.len() - rest.trim_start_matches('\\').len();
    let (quote, inside) = rest.split_at(backslashes + 1);
    let start = text.len() - inside.len();

    let mut closings = inside.match_indices(quote).map(|(offset, _)| offset);
    let length = closings.find(|&offset| !inside[..offset].ends_with('\\'));
    start..start + length.unwrap_or(0)
}

/// The password of each `scheme://user:password@host` in the text.
fn passwords(name: &str, text: &str) -> Vec<SecretPlace> {
    let mut starts: Vec<usize> = text.match_indices("://").map(|(at, _)| at + 3).collect();
    // The MySQL driver for Go has no scheme.
    if text.contains("@tcp(") {
        starts.push(0);
    }

    let mut places = Vec::new();
    for start in starts {
        let is_end = |character: char| character.is_whitespace() || "/\"".contains(character);
        let authority = text[start..].split(is_end).next().unwrap_or_default();

        if let Some((user_info, _host)) = authority.rsplit_once('@')
            && let Some((user, _password)) = user_info.split_once(':')
            && !user.contains("${")
        {
            let range = start + user.len() + 1..start + user_info.len();
            places.push(SecretPlace::new(range, name, SecretSign::Password));
        }
    }

    places
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_name)
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
        let places = secret_places(name, value).into_iter();
        let mut texts: Vec<_> = places.map(|place| &value[place.range]).collect();

        texts.dedup();
        texts
    }

    #[test]
    fn a_secret_is_found_inside_other_settings() {
        for value in [
            "API_KEY=s3cret-value",
            "--env=API_KEY=s3cret-value",
            "--api-key=s3cret-value",
            "Authorization: Bearer s3cret-value",
            "Authorization:Bearer s3cret-value",
            "x-api-key:s3cret-value",
            r#"{"Authorization": "Bearer s3cret-value", "Version": "2022-06-28"}"#,
            r#"{"é": {"apiKey":"s3cret-value"}}"#,
            r#""{\"apiKey\":\"s3cret-value\"}""#,
            "{'token': 's3cret-value'}",
            "cd app && API_KEY=s3cret-value node server.js",
            "export TOKEN='s3cret-value'; run",
            "npx server --token s3cret-value --port 80",
            "Server=db;Password=s3cret-value;Database=app",
            "https://example.com/mcp?page=2&api_key=s3cret-value&x=y",
            "postgres://app:s3cret-value@one:5432,two:5432/app",
            "app:s3cret-value@tcp(db:3306)/app",
        ] {
            assert_eq!(found("", value), ["s3cret-value"], "{value}");
        }
    }

    #[test]
    fn other_settings_hold_none() {
        for value in [
            "ghcr.io/acme/secret-server:1.2.3-alpine",
            "https://auth.example.com:8443/token",
            "LOG_LEVEL=verbose-mode",
            "TOKEN_FILE=secrets/token.txt",
            "--key=/etc/ssl/private.pem",
            "server --no-auth some-package",
            "Authorization: Bearer ${env:TOKEN}",
            "postgres://${env:USER}:${env:PASSWORD}@db/app",
            r#"{"maxTokens": 100000000, "keyboard": "international"}"#,
            "TOKEN= some-command",
            "key",
            r#"{"token": "never closed"#,
        ] {
            assert_eq!(found("", value), [""; 0], "{value}");
        }
    }
}
