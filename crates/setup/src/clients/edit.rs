//! Reading and changing a file in either syntax, while leaving every other byte as it was.

use serde_json::Value;

use super::{Client, ConfigError, ConfigFile, json, toml};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One change inside an object.
pub struct Edit {
    /// The keys that lead to the value.
    pub keys: Vec<String>,
    /// The new value, or `None` to remove it.
    pub value: Option<Value>,
}

impl Edit {
    /// Sets the value at these keys, and creates the objects on the way to it.
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Self {
        Self {
            keys: owned(keys),
            value: Some(value.into()),
        }
    }

    /// Removes the value at these keys, if there is one.
    pub fn remove(keys: &[&str]) -> Self {
        Self {
            keys: owned(keys),
            value: None,
        }
    }
}

/// Where a list is in a JSON file: under `key`, in the top-level object `parent`.
#[derive(Clone, Copy)]
pub struct ListPath {
    pub parent: &'static str,
    pub key: &'static str,
}

impl ListPath {
    /// The list's items. A file without the list has none.
    pub fn read(self, text: &str) -> Result<Vec<Value>, ConfigError> {
        let root = Syntax::Json.read(text)?;
        let items = root[self.parent][self.key].as_array();

        Ok(items.cloned().unwrap_or_default())
    }

    /// Appends items, and creates the list if need be.
    pub fn append(self, text: &str, items: &[Value]) -> Result<String, ConfigError> {
        if items.is_empty() {
            return Ok(text.to_owned());
        }

        keeping_byte_order_mark(text, |text| json::append_items(text, self, items))
    }

    /// Removes every item that equals one of these.
    pub fn remove(self, text: &str, items: &[Value]) -> Result<String, ConfigError> {
        if items.is_empty() {
            return Ok(text.to_owned());
        }

        keeping_byte_order_mark(text, |text| json::remove_items(text, self, items))
    }
}

/// The language that a client's file is written in.
#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Toml,
}

impl ConfigFile {
    /// Only Codex uses TOML, and even it keeps its hooks in JSON.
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
    /// The file's content, without its comments and layout.
    pub fn read(self, text: &str) -> Result<Value, ConfigError> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);

        match self {
            Self::Json => json::read(text),
            Self::Toml => toml::read(text),
        }
    }

    /// Makes the edits inside the object at `within`. Comments on what is replaced or removed move
    /// to the top of that object.
    pub fn change(
        self,
        text: &str,
        within: &[String],
        edits: &[Edit],
    ) -> Result<String, ConfigError> {
        keeping_byte_order_mark(text, |text| match self {
            Self::Json => json::change(text, within, edits),
            Self::Toml => toml::change(text, within, edits),
        })
    }

    /// Puts the value at `keys` back exactly as `original` has it.
    pub fn restore(
        self,
        text: &str,
        original: &str,
        keys: &[String],
    ) -> Result<String, ConfigError> {
        let original = original.trim_start_matches(BYTE_ORDER_MARK);

        keeping_byte_order_mark(text, |text| match self {
            Self::Json => json::restore(text, original, keys),
            Self::Toml => toml::restore(text, original, keys),
        })
    }
}

/// The keys as owned strings.
pub fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|key| key.to_string()).collect()
}

/// The parsers refuse a byte order mark, so it is taken off for the change and put back after.
fn keeping_byte_order_mark(
    text: &str,
    change: impl FnOnce(&str) -> Result<String, ConfigError>,
) -> Result<String, ConfigError> {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let mark = &text[..text.len() - body.len()];

    Ok(format!("{mark}{}", change(body)?))
}
