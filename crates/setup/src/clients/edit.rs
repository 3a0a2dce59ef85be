//! Reading and changing a file in either syntax, leaving every other byte as it was.

use serde_json::Value;

use super::{Client, ConfigError, json, toml};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Sets the value at `keys` within an object, or removes it.
pub struct Edit {
    pub keys: Vec<String>,
    pub value: Option<Value>,
}

impl Edit {
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), ..Self::remove(keys) }
    }

    pub fn remove(keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), value: None }
    }
}

pub fn read(client: Client, text: &str) -> Result<Value, ConfigError> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    if client == Client::Codex { toml::read(text) } else { json::read(text) }
}

/// Makes the edits inside the object at `within`. Comments on what is replaced move to the top of that object.
pub fn change(client: Client, text: &str, within: &[String], edits: &[Edit]) -> Result<String, ConfigError> {
    keeping_mark(text, |text| {
        if client == Client::Codex { toml::change(text, within, edits) } else { json::change(text, within, edits) }
    })
}

/// Puts the value at `keys` back exactly as `original` has it.
pub fn put_back(client: Client, text: &str, original: &str, keys: &[String]) -> Result<String, ConfigError> {
    let original = original.trim_start_matches(BYTE_ORDER_MARK);
    keeping_mark(text, |text| {
        if client == Client::Codex {
            toml::put_back(text, original, keys)
        } else {
            json::put_back(text, original, keys)
        }
    })
}

fn keeping_mark(text: &str, change: impl FnOnce(&str) -> Result<String, ConfigError>) -> Result<String, ConfigError> {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    Ok(text[..text.len() - body.len()].to_owned() + &change(body)?)
}

/// Adds strings to, and takes strings from, the JSON list at `keys`.
pub fn change_list(
    text: &str,
    [within, key]: &[&str; 2],
    add: &[String],
    remove: &[String],
) -> Result<String, ConfigError> {
    if add.is_empty() && remove.is_empty() {
        return Ok(text.to_owned());
    }
    keeping_mark(text, |text| json::change_list(text, within, key, add, remove))
}
