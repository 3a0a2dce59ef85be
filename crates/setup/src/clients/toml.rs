//! TOML, as Codex keeps its settings.

use serde_json::Value;
use toml_edit::{Decor, DocumentMut, InlineTable, Item, RawString, TableLike};

use super::ConfigError;
use super::edit::Edit;

pub fn read(text: &str) -> Result<Value, ConfigError> {
    parse(text)?;
    toml::from_str(text).map_err(|error| ConfigError(error.message().to_owned()))
}

pub fn change(text: &str, within: &[String], edits: &[Edit]) -> Result<String, ConfigError> {
    let mut document = parse(text)?;
    let table = descend(document.as_table_mut(), within)?;
    let mut lost = String::new();
    for Edit { keys, value } in edits {
        let Some((key, parents)) = keys.split_last() else {
            continue;
        };
        let parent = descend(table, parents)?;
        match (
            parent.get_mut(key).and_then(Item::as_value_mut),
            value.as_ref().map(converted),
        ) {
            (Some(old), Some(mut new)) => {
                *new.decor_mut() = old.decor().clone();
                lost += &comments_inside(&std::mem::replace(old, new));
            }
            (None, Some(new)) => drop(parent.insert(key, Item::Value(new))),
            (_, None) => {
                lost += &parent
                    .get_key_value(key)
                    .map(|(key, item)| comments_around(key.leaf_decor()) + &comments_of(item))
                    .unwrap_or_default();
                parent.remove(key);
            }
        }
    }
    if let Some(mut key) = table.key_mut("command").filter(|_| !lost.is_empty()) {
        let prefix = key
            .leaf_decor()
            .prefix()
            .and_then(RawString::as_str)
            .unwrap_or_default()
            .to_owned();
        key.leaf_decor_mut().set_prefix(lost + &prefix);
    }
    Ok(written_like(&document, text))
}

pub fn put_back(text: &str, original: &str, keys: &[String]) -> Result<String, ConfigError> {
    let (mut document, original) = (parse(text)?, parse(original)?);
    let then = keys
        .iter()
        .try_fold(original.as_item(), |item, key| item.get(key));
    let now = keys
        .iter()
        .try_fold(document.as_item_mut(), |item, key| item.get_mut(key));
    let (then, now) = then
        .zip(now)
        .ok_or_else(|| ConfigError(format!("it has no {}", keys.join("."))))?;
    *now = then.clone();
    Ok(written_like(&document, text))
}

/// The parser's own message would quote the line, which may hold a secret.
fn parse(text: &str) -> Result<DocumentMut, ConfigError> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        ConfigError(format!("{} on line {line}", error.message().trim_end()))
    })
}

/// Edits set only flags, text and lists of text.
fn converted(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Array(items) => items.iter().map(converted).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// The library writes line feeds.
fn written_like(document: &DocumentMut, original: &str) -> String {
    let text = document.to_string();
    if original.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text
    }
}

fn descend<'a>(
    table: &'a mut dyn TableLike,
    keys: &[String],
) -> Result<&'a mut dyn TableLike, ConfigError> {
    keys.iter().try_fold(table, |table, key| {
        let inner = table
            .entry(key)
            .or_insert(Item::Value(InlineTable::new().into()));
        inner
            .as_table_like_mut()
            .ok_or_else(|| ConfigError(format!("{key} is not a table")))
    })
}

fn comments_of(item: &Item) -> String {
    match item {
        Item::Value(value) => comments_around(value.decor()) + &comments_inside(value),
        Item::Table(table) => {
            let members = table.iter().filter_map(|(key, _)| table.get_key_value(key));
            comments_around(table.decor())
                + &members
                    .map(|(key, item)| comments_around(key.leaf_decor()) + &comments_of(item))
                    .collect::<String>()
        }
        _ => String::new(),
    }
}

fn comments_inside(value: &toml_edit::Value) -> String {
    let Some(array) = value.as_array() else {
        return String::new();
    };
    array
        .iter()
        .map(|item| comments_around(item.decor()))
        .chain([comments_in(array.trailing())])
        .collect()
}

fn comments_around(decor: &Decor) -> String {
    [decor.prefix(), decor.suffix()]
        .into_iter()
        .flatten()
        .map(comments_in)
        .collect()
}

fn comments_in(space: &RawString) -> String {
    space
        .as_str()
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('#'))
        .map(|line| format!("{line}\n"))
        .collect()
}
