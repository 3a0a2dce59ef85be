//! Reading and changing a file in either syntax, leaving every other byte as it was.

use serde_json::Value;

use super::{Client, ConfigError, ConfigFile, json, toml};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Sets the value at `keys` within an object, or removes it.
pub struct Edit {
    pub keys: Vec<String>,
    pub value: Option<Value>,
}

impl Edit {
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::remove(keys)
        }
    }

    pub fn remove(keys: &[&str]) -> Self {
        Self {
            keys: keys.iter().map(|key| (*key).to_owned()).collect(),
            value: None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Toml,
}

impl ConfigFile {
    pub(super) fn syntax(&self) -> Syntax {
        let is_json = self.path.extension().is_some_and(|ending| ending == "json");
        if self.client == Client::Codex && !is_json {
            Syntax::Toml
        } else {
            Syntax::Json
        }
    }
}

impl Syntax {
    pub fn read(self, text: &str) -> Result<Value, ConfigError> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        match self {
            Self::Json => json::read(text),
            Self::Toml => toml::read(text),
        }
    }

    /// Makes the edits inside the object at `within`. Comments on what is replaced move to the top of that object.
    pub fn change(
        self,
        text: &str,
        within: &[String],
        edits: &[Edit],
    ) -> Result<String, ConfigError> {
        keeping_mark(text, |text| match self {
            Self::Json => json::change(text, within, edits),
            Self::Toml => toml::change(text, within, edits),
        })
    }

    /// Puts the value at `keys` back exactly as `original` has it.
    pub fn put_back(
        self,
        text: &str,
        original: &str,
        keys: &[String],
    ) -> Result<String, ConfigError> {
        let original = original.trim_start_matches(BYTE_ORDER_MARK);
        keeping_mark(text, |text| match self {
            Self::Json => json::put_back(text, original, keys),
            Self::Toml => toml::put_back(text, original, keys),
        })
    }
}

/// The items of the JSON list at `keys`.
pub fn list(text: &str, [within, key]: [&str; 2]) -> Result<Vec<Value>, ConfigError> {
    Ok(Syntax::Json.read(text)?[within][key]
        .as_array()
        .cloned()
        .unwrap_or_default())
}

/// Adds items to, and takes items from, the JSON list at `keys`.
pub fn change_list(
    text: &str,
    keys: [&str; 2],
    add: &[Value],
    remove: &[Value],
) -> Result<String, ConfigError> {
    if add.is_empty() && remove.is_empty() {
        return Ok(text.to_owned());
    }
    keeping_mark(text, |text| json::change_list(text, keys, add, remove))
}

fn keeping_mark(
    text: &str,
    change: impl FnOnce(&str) -> Result<String, ConfigError>,
) -> Result<String, ConfigError> {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    Ok(text[..text.len() - body.len()].to_owned() + &change(body)?)
}
