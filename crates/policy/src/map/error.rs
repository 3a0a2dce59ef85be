//! Mistakes in a map. None quotes its line, which may hold a secret.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::source::{Lines, Origin};
use crate::text::{joined, nearest};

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
    pub(crate) fn of(mut errors: Vec<MapError>) -> Option<Self> {
        errors.sort();
        errors.dedup();
        (!errors.is_empty()).then_some(Self(errors))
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

pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, lines: &Lines) -> Result<T, MapError> {
    let origin = |error: &toml::de::Error| lines.origin(error.span().map_or(0, |span| span.start));
    let document = toml::Deserializer::parse(text).map_err(|error| {
        let line = text
            .split('\n')
            .nth(origin(&error).line - 1)
            .unwrap_or_default();
        let advice = match line.trim_end_matches('\r') {
            line if line.contains('\r') => {
                "its lines end in a bare carriage return: save it with LF or CRLF"
            }
            line if line.contains(['\u{a0}', '“', '”', '‘', '’']) => {
                "retype the line's non-breaking spaces or curly quotes"
            }
            _ => {
                "this is not TOML: look for a missing quote, bracket or comma, or a key given twice"
            }
        };
        MapError::new(&origin(&error), error.message().trim(), advice)
    })?;
    T::deserialize(document).map_err(|error| {
        let (cause, suggestion) = reword(error.message().trim());
        MapError::new(&origin(&error), cause, suggestion)
    })
}

/// Turns one of serde's messages into a cause and a suggestion.
fn reword(message: &str) -> (String, String) {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")];
    if let Some((name, what)) = unknown
        .iter()
        .find_map(|(start, what)| Some((found.strip_prefix(start)?, what)))
    {
        let name = name.split('`').next().unwrap_or_default();
        let others = || {
            if expected.is_empty() {
                "remove it".into()
            } else {
                format!("write {expected}")
            }
        };
        return (
            format!("unknown {what} `{name}`"),
            nearest(name, expected.split('`').skip(1).step_by(2)).unwrap_or_else(others),
        );
    }
    if let Some(value) = found
        .strip_prefix("invalid type: ")
        .or_else(|| found.strip_prefix("invalid value: "))
    {
        let plain = |text: &str| text.replace("sequence", "list").replace("map", "table");
        let kind = value.split(['"', '`']).next().unwrap_or_default().trim();
        let expected = if expected.starts_with("struct ") {
            "a table".into()
        } else {
            plain(expected)
        };
        return (
            format!("this {} does not fit here", plain(kind)),
            format!("write {expected}"),
        );
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return (
            format!("the key {key} is missing"),
            format!("add {key} to this table"),
        );
    }
    let (cause, suggestion) = message
        .split_once("; ")
        .unwrap_or((message, "`byleave schema` prints what each key takes"));
    (cause.into(), suggestion.into())
}
