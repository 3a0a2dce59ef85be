//! Mistakes in a map. No message quotes its line, because that may hold a secret.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::source::{Lines, Origin};
use crate::text::{joined, nearest};

/// One mistake: where it is, what is wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct MapError {
    #[serde(flatten)]
    pub origin: Origin,
    pub cause: String,
    pub suggestion: String,
}

/// At least one mistake, in the order of files and lines.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", joined(.0, "\n"))]
pub struct MapErrors(pub Vec<MapError>);

impl MapError {
    pub(crate) fn new(
        origin: &Origin,
        cause: impl Into<String>,
        suggestion: impl Into<String>,
    ) -> Self {
        Self {
            origin: origin.clone(),
            cause: cause.into(),
            suggestion: suggestion.into(),
        }
    }
}

impl MapErrors {
    /// Sorts the mistakes and drops repeats. `None` when there are none.
    pub(crate) fn of(mut errors: Vec<MapError>) -> Option<Self> {
        if errors.is_empty() {
            return None;
        }

        errors.sort();
        errors.dedup();
        Some(Self(errors))
    }
}

impl fmt::Display for MapError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}: {}\n  help: {}",
            self.origin, self.cause, self.suggestion
        )
    }
}

/// Reads a TOML file into `T`, and words any failure for the person who typed the file.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, lines: &Lines) -> Result<T, MapError> {
    let origin_of = |error: &toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        lines.origin(offset)
    };

    let document = toml::Deserializer::parse(text).map_err(|error| {
        let origin = origin_of(&error);
        let line = text.split('\n').nth(origin.line - 1).unwrap_or("");
        MapError::new(&origin, error.message().trim(), advice_on_syntax(line))
    })?;

    T::deserialize(document).map_err(|error| reword(&origin_of(&error), error.message().trim()))
}

/// Looks for the mistakes that an editor makes and a person cannot see.
fn advice_on_syntax(line: &str) -> &'static str {
    if line.trim_end_matches('\r').contains('\r') {
        "its lines end in a bare carriage return: save it with LF or CRLF"
    } else if line.contains(['\u{a0}', '“', '”', '‘', '’']) {
        "retype the line's non-breaking spaces or curly quotes"
    } else {
        "this is not TOML: look for a missing quote, bracket or comma, or a key given twice"
    }
}

/// Turns one of serde's messages into a cause and a suggestion. A serde error carries nothing but
/// its text, and that text may quote a value.
fn reword(origin: &Origin, message: &str) -> MapError {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));

    for (start, what) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some(rest) = found.strip_prefix(start) {
            let name = rest.split('`').next().unwrap_or(rest);
            let cause = format!("unknown {what} `{name}`");
            return MapError::new(origin, cause, advice_on_unknown(name, expected));
        }
    }

    for start in ["invalid type: ", "invalid value: "] {
        if let Some(rest) = found.strip_prefix(start) {
            // The value's type comes first. The value follows in quotes, and is left out.
            let type_name = rest.split(['"', '`']).next().unwrap_or("").trim();
            let cause = format!("this {} does not fit here", in_toml_terms(type_name));
            return MapError::new(origin, cause, format!("write {}", in_toml_terms(expected)));
        }
    }

    if let Some(key) = message.strip_prefix("missing field ") {
        let cause = format!("the key {key} is missing");
        return MapError::new(origin, cause, format!("add {key} to this table"));
    }

    // This crate's own deserialisers put their suggestion after a semicolon.
    match message.split_once("; ") {
        Some((cause, suggestion)) => MapError::new(origin, cause, suggestion),
        None => MapError::new(
            origin,
            message,
            "`byleave schema` prints what each key takes",
        ),
    }
}

/// `expected` lists the known names in backticks.
fn advice_on_unknown(name: &str, expected: &str) -> String {
    if expected.is_empty() {
        return "remove it".into();
    }

    let known_names = expected.split('`').skip(1).step_by(2);
    nearest(name, known_names).unwrap_or_else(|| format!("write {expected}"))
}

fn in_toml_terms(serde_terms: &str) -> String {
    if serde_terms.starts_with("struct ") {
        return "a table".into();
    }

    serde_terms
        .replace("sequence", "list")
        .replace("map", "table")
}
