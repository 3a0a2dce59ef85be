//! Editing TOML, in which Codex keeps its settings.

use serde_json::Value;
use toml_edit::{Decor, DocumentMut, InlineTable, Item, RawString, TableLike, TomlError};

use super::ConfigError;
use super::edit::Edit;

/// The file's content.
pub fn read(text: &str) -> Result<Value, ConfigError> {
    // The tree is built here, because deserialising a `Value` gives some keys a meaning.
    let table = parse(text)?.into_table().into_inline_table();
    Ok(to_json(&table.into()))
}

/// Makes the edits inside the table at `within`, and loses none of its comments.
pub fn change(text: &str, within: &[String], edits: &[Edit]) -> Result<String, ConfigError> {
    let mut document = parse(text)?;
    let table = descend(document.as_table_mut(), within)?;

    let mut lost_comments = String::new();
    for edit in edits {
        let Some((key, parent_keys)) = edit.keys.split_last() else {
            continue;
        };
        let parent = descend(table, parent_keys)?;

        lost_comments += &match &edit.value {
            Some(value) => set(parent, key, value),
            None => remove(parent, key),
        };
    }

    if !lost_comments.is_empty()
        && let Some(mut command) = table.key_mut("command")
    {
        let decor = command.leaf_decor_mut();
        let prefix = decor.prefix().and_then(RawString::as_str);
        decor.set_prefix(lost_comments + prefix.unwrap_or_default());
    }

    Ok(with_line_endings_of(text, &document))
}

/// Replaces the item at `keys` by that of `original`, with its comments and layout.
pub fn restore(text: &str, original: &str, keys: &[String]) -> Result<String, ConfigError> {
    let missing = || ConfigError::MissingKey(keys.to_vec());
    let mut document = parse(text)?;
    let original = parse(original)?;

    let mut item = document.as_item_mut();
    let mut original_item = original.as_item();
    for key in keys {
        item = item.get_mut(key).ok_or_else(missing)?;
        original_item = original_item.get(key).ok_or_else(missing)?;
    }
    *item = original_item.clone();

    Ok(with_line_endings_of(text, &document))
}

/// The parser's own message would quote the line, which may hold a secret. This gives its number.
fn parse(text: &str) -> Result<DocumentMut, ConfigError> {
    text.parse().map_err(|error: TomlError| {
        let offset = error.span().map_or(0, |span| span.start);
        let before = text.bytes().take(offset);
        let line = before.filter(|&byte| byte == b'\n').count() + 1;

        ConfigError::Syntax(format!("{} on line {line}", error.message().trim_end()))
    })
}

/// Sets a key, and returns the comments that were inside its old value.
fn set(table: &mut dyn TableLike, key: &str, value: &Value) -> String {
    let mut new = to_toml(value);

    let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) else {
        table.insert(key, Item::Value(new));
        return String::new();
    };

    let lost_comments = comments_inside(old);
    *new.decor_mut() = old.decor().clone();
    *old = new;
    lost_comments
}

/// Removes a key, and returns the comments that went with it.
fn remove(table: &mut dyn TableLike, key: &str) -> String {
    let lost_comments = comments_of_member(table, key);

    table.remove(key);
    lost_comments
}

fn to_json(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(truth) => (*truth.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(items) => items.iter().map(to_json).collect(),
        toml_edit::Value::InlineTable(table) => {
            let members = table.iter();
            members.map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}

/// Edits set only booleans, text and lists of text.
fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// The library writes line feeds, whatever the file had.
fn with_line_endings_of(original: &str, document: &DocumentMut) -> String {
    let text = document.to_string();
    if !original.contains("\r\n") {
        return text;
    }

    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// The table at these keys, which is created if it is missing.
fn descend<'a>(
    mut table: &'a mut dyn TableLike,
    keys: &[String],
) -> Result<&'a mut dyn TableLike, ConfigError> {
    for key in keys {
        let empty = Item::Value(InlineTable::new().into());
        let inner = table.entry(key).or_insert(empty).as_table_like_mut();
        table = inner.ok_or_else(|| ConfigError::NotATable(key.clone()))?;
    }

    Ok(table)
}

/// The comments on a key and anywhere in its item, each ending in a line feed.
fn comments_of_member(table: &dyn TableLike, key: &str) -> String {
    let Some((key, item)) = table.get_key_value(key) else {
        return String::new();
    };
    let mut comments = comments_around(key.leaf_decor());

    match item {
        Item::Value(value) => {
            comments += &comments_around(value.decor());
            comments += &comments_inside(value);
        }
        Item::Table(inner) => {
            comments += &comments_around(inner.decor());
            for (inner_key, _) in inner.iter() {
                comments += &comments_of_member(inner, inner_key);
            }
        }
        Item::ArrayOfTables(_) | Item::None => {}
    }

    comments
}

/// The comments between the items of a list.
fn comments_inside(value: &toml_edit::Value) -> String {
    let Some(array) = value.as_array() else {
        return String::new();
    };

    let mut comments = String::new();
    for item in array {
        comments += &comments_around(item.decor());
    }
    comments + &comments_in(array.trailing())
}

fn comments_around(decor: &Decor) -> String {
    let sides = [decor.prefix(), decor.suffix()];
    sides.into_iter().flatten().map(comments_in).collect()
}

/// The comments in a stretch of white space.
fn comments_in(space: &RawString) -> String {
    let mut comments = String::new();

    for line in space.as_str().unwrap_or_default().lines() {
        let line = line.trim();
        if line.starts_with('#') {
            comments += line;
            comments.push('\n');
        }
    }

    comments
}
