//! What servers do to the text of a path before they open it.

use std::borrow::Cow;
use std::ffi::OsString;

use url::Url;

use super::{Base, add_new};
use crate::kinds::url::is_scheme;
use crate::kinds::{Message, Problem};

/// Variables that nearly every process has.
const USUAL_VARIABLES: [&str; 12] = [
    "_", "LANG", "LOGNAME", "OLDPWD", "PATH", "SHELL", "TEMP", "TERM", "TMP", "TMPDIR", "TZ",
    "USER",
];

/// The text as given, and as servers that clean up their input see it.
pub(super) fn variants(spelling: &str) -> Result<Vec<Cow<'_, str>>, Problem> {
    let trimmed = spelling.trim_matches(is_padding);

    if is_url(trimmed) {
        let Some(path) = path_of_file_url(trimmed) else {
            let message = Message::new()
                .quote(spelling)
                .say(" is an address, not a path");
            return Err(Problem::Refused(message));
        };

        return Ok(vec![path.into(), spelling.into()]);
    }

    let mut texts = vec![Cow::Borrowed(spelling)];
    add_new(&mut texts, trimmed.into());

    if cfg!(unix) && trimmed.contains('\\') {
        texts.push(trimmed.replace('\\', "/").into());
    }

    Ok(texts)
}

/// The text with `~`, `$HOME` and `$PWD` filled in, or `None` if it has none of them.
///
/// Anything else that a server might fill in is noted in `unknown`.
pub(super) fn expand(text: &str, base: &Base, unknown: &mut Vec<Message>) -> Option<OsString> {
    let mut expanded = OsString::new();
    let mut has_changed = false;
    let mut rest = text;

    if let Some(after_tilde) = text.strip_prefix('~') {
        let (user, _) = after_tilde
            .split_once(std::path::is_separator)
            .unwrap_or((after_tilde, ""));

        if user.is_empty() {
            expanded.push(base.home);
            has_changed = true;
            rest = after_tilde;
        } else if is_user_name(user) {
            let message = Message::new()
                .quote(text)
                .say(" may mean another user's home folder");
            add_new(unknown, message);
        }
    }

    while let Some((before, after_dollar)) = rest.split_once('$') {
        expanded.push(before);
        let (name, after_name) = split_variable(after_dollar);

        if let Some(value) = known_value(name, base) {
            expanded.push(value);
            has_changed = true;
            rest = after_name;
            continue;
        }

        let starts_path = expanded.is_empty();

        if is_likely_variable(name) || (starts_path && is_in_capitals(name)) {
            let message = Message::new()
                .say("a server may replace ")
                .quote(&format!("${name}"))
                .say(" in ")
                .quote(text);
            add_new(unknown, message);
        }

        expanded.push("$");
        rest = after_dollar;
    }

    if !has_changed {
        return None;
    }

    expanded.push(rest);
    Some(expanded)
}

fn is_padding(character: char) -> bool {
    character.is_whitespace() || matches!(character, '"' | '\'' | '\u{feff}')
}

fn is_url(text: &str) -> bool {
    let Some((scheme, _)) = text.split_once(':') else {
        return false;
    };

    scheme.eq_ignore_ascii_case("file") || (text.contains("://") && is_scheme(scheme))
}

fn path_of_file_url(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;

    if url.scheme() != "file" {
        return None;
    }

    let path = url.to_file_path().ok()?;
    path.into_os_string().into_string().ok()
}

/// A shell also reads `~+` and `~-` as folders, so those count as well.
fn is_user_name(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-+".contains(&byte))
}

/// Splits what follows a `$` into a variable's name and the rest.
fn split_variable(text: &str) -> (&str, &str) {
    if let Some(after_brace) = text.strip_prefix('{')
        && let Some(name_and_rest) = after_brace.split_once('}')
    {
        return name_and_rest;
    }

    let length = text
        .bytes()
        .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count();

    text.split_at(length)
}

fn known_value<'a>(name: &str, base: &Base<'a>) -> Option<&'a std::path::Path> {
    match name {
        "HOME" => Some(base.home),
        "PWD" => Some(base.folder),
        _ => None,
    }
}

/// Servers leave unset variables alone, so `Outer$Inner.class` and `routes/$id.tsx` are ordinary
/// names. Only a name that looks like an environment variable is suspect.
fn is_likely_variable(name: &str) -> bool {
    USUAL_VARIABLES.contains(&name) || (is_in_capitals(name) && name.contains('_'))
}

fn is_in_capitals(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains(char::is_lowercase)
}
