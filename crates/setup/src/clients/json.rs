//! Editing JSON that may have comments and trailing commas.

use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::errors::ParseError;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::Value;

use super::ConfigError;
use super::edit::{Edit, ListPath};

/// The file's content. That of an empty file is null.
pub fn read(text: &str) -> Result<Value, ConfigError> {
    let root = parse(text)?;
    let content = root.value().and_then(|node| node.to_serde_value());

    Ok(content.unwrap_or(Value::Null))
}

/// Makes the edits inside the object at `within`, and loses none of its comments.
pub fn change(text: &str, within: &[String], edits: &[Edit]) -> Result<String, ConfigError> {
    let root = parse(text)?;
    let object = descend(root.object_value_or_set(), within);

    let comments_before = comments(&object.children());
    for edit in edits {
        apply(&object, edit);
    }
    let lost = missing_from(comments_before, &comments(&object.children()));

    let mut changed = root.to_string();
    if !lost.is_empty() {
        let after_brace = span(&changed, within)?.start + 1;
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };

        let block = comment_block(&lost, &object, newline, &changed[after_brace..]);
        changed.insert_str(after_brace, &block);
    }

    Ok(changed)
}

/// Replaces the text of the value at `keys` by that which it has in `original`.
pub fn restore(text: &str, original: &str, keys: &[String]) -> Result<String, ConfigError> {
    let place = span(text, keys)?;
    let original_value = &original[span(original, keys)?];

    let mut restored = text.to_owned();
    restored.replace_range(place, original_value);
    Ok(restored)
}

/// Appends items to a list, and creates the list if need be.
pub fn append_items(text: &str, path: ListPath, items: &[Value]) -> Result<String, ConfigError> {
    let root = parse(text)?;

    let list = list_at(&root, path);
    for item in items {
        list.append(to_input(item));
    }

    Ok(root.to_string())
}

/// Removes from a list every item that equals one of these.
pub fn remove_items(text: &str, path: ListPath, items: &[Value]) -> Result<String, ConfigError> {
    let root = parse(text)?;

    for element in list_at(&root, path).elements() {
        let value = element.to_serde_value();
        if value.is_some_and(|value| items.contains(&value)) {
            element.remove();
        }
    }

    Ok(root.to_string())
}

fn parse(text: &str) -> Result<CstRootNode, ConfigError> {
    CstRootNode::parse(text, &ParseOptions::default()).map_err(syntax_error)
}

fn syntax_error(error: ParseError) -> ConfigError {
    ConfigError::Syntax(error.to_string())
}

fn apply(object: &CstObject, edit: &Edit) {
    let Some((key, parent_keys)) = edit.keys.split_last() else {
        return;
    };
    let parent = descend(object.clone(), parent_keys);

    match (parent.get(key), &edit.value) {
        (Some(member), Some(value)) => member.set_value(to_input(value)),
        (Some(member), None) => member.remove(),
        (None, Some(value)) => {
            parent.append(key, to_input(value));
        }
        (None, None) => {}
    }
}

/// The object at these keys, which is created if it is missing.
fn descend(mut object: CstObject, keys: &[String]) -> CstObject {
    for key in keys {
        object = object.object_value_or_set(key);
    }
    object
}

/// The list at this path, which is created if it is missing.
fn list_at(root: &CstRootNode, path: ListPath) -> CstArray {
    let parent = root.object_value_or_set().object_value_or_set(path.parent);
    parent.array_value_or_set(path.key)
}

/// The bytes of the text that spell the value at these keys.
fn span(text: &str, keys: &[String]) -> Result<Range<usize>, ConfigError> {
    let missing = || ConfigError::MissingKey(keys.to_vec());
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .map_err(syntax_error)?;

    let mut value = parsed.value.as_ref().ok_or_else(missing)?;
    for key in keys {
        let member = value.as_object().and_then(|object| object.get(key));
        value = &member.ok_or_else(missing)?.value;
    }

    Ok(value.start()..value.end())
}

/// Every comment in these nodes, at any depth.
fn comments(nodes: &[CstNode]) -> Vec<String> {
    let mut found = Vec::new();

    for node in nodes {
        if node.is_comment() {
            found.push(node.to_string());
        } else {
            found.extend(comments(&node.children()));
        }
    }

    found
}

/// The comments of `before` that are not in `after`. Equal ones are counted, not merged.
fn missing_from(mut before: Vec<String>, after: &[String]) -> Vec<String> {
    for kept in after {
        if let Some(position) = before.iter().position(|comment| comment == kept) {
            before.remove(position);
        }
    }

    before
}

/// The comments on lines of their own, to stand between an object's opening brace and `rest`.
fn comment_block(comments: &[String], object: &CstObject, newline: &str, rest: &str) -> String {
    let properties = object.properties();
    let indent = properties.first().and_then(|first| first.indent_text());
    let indent = indent.unwrap_or_default();

    let mut block = String::new();
    for comment in comments {
        block += &format!("{newline}{indent}{comment}");
    }

    // A `//` comment would swallow whatever else stands on the line of the brace.
    let rest_of_line = rest.lines().next().unwrap_or_default();
    if !rest_of_line.trim().is_empty() {
        block += newline;
    }

    block
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| (key.clone(), to_input(value)));
            CstInputValue::Object(members.collect())
        }
    }
}
