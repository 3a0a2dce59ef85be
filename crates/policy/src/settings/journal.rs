//! How much the journal keeps.

use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error as _};

use crate::Period;

/// Each unit in lower case, with its number of bytes.
const UNITS: [(&str, u64); 9] = [
    ("b", 1),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("tb", 1_000_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("tib", 1 << 40),
];

/// The `[journal]` table.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalSettings {
    /// How long after its last change a session can be undone. 14 days by default.
    pub retention: Period,
    /// How much the journal may hold, such as `"500MB"`. 20 GB by default.
    #[schemars(with = "String")]
    pub size: Size,
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Default for JournalSettings {
    fn default() -> Self {
        Self {
            retention: Period(Duration::from_hours(14 * 24)),
            size: Size(20_000_000_000),
        }
    }
}

impl Size {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);

        let number: f64 = number.trim().parse().ok()?;
        let (_, bytes) = UNITS.iter().find(|(name, _)| *name == unit)?;
        (number >= 0.0).then_some(Self((number * *bytes as f64) as u64))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let size = value.as_str().and_then(Self::parse);

        let message = r#"this is not a size; write one like "500MB" or "20GB""#;
        size.ok_or_else(|| D::Error::custom(message))
    }
}
