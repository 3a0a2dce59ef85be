//! JSON with comments and trailing commas.

use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::Value;

use super::ConfigError;
use super::edit::Edit;

pub fn read(text: &str) -> Result<Value, ConfigError> {
    Ok(parse(text)?
        .value()
        .and_then(|value| value.to_serde_value())
        .unwrap_or_default())
}

pub fn change(text: &str, within: &[String], edits: &[Edit]) -> Result<String, ConfigError> {
    let root = parse(text)?;
    let object = descend(root.object_value_or_set(), within);
    let mut lost = comments(&object.children());
    for Edit { keys, value } in edits {
        let Some((key, parents)) = keys.split_last() else {
            continue;
        };
        let parent = descend(object.clone(), parents);
        match (parent.get(key), value) {
            (Some(member), Some(value)) => member.set_value(input(value)),
            (None, Some(value)) => drop(parent.append(key, input(value))),
            (Some(member), None) => member.remove(),
            (None, None) => {}
        }
    }
    for kept in comments(&object.children()) {
        lost.iter()
            .position(|comment| *comment == kept)
            .map(|position| lost.remove(position));
    }
    let mut changed = root.to_string();
    if !lost.is_empty() {
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let indent = object
            .properties()
            .first()
            .and_then(|member| member.indent_text())
            .unwrap_or_default();
        let opening = span(&changed, within)?.start + 1;
        let rest_of_line_is_blank = changed[opening..]
            .lines()
            .next()
            .is_some_and(|rest| rest.trim().is_empty());
        let moved: String = lost
            .iter()
            .map(|comment| format!("{newline}{indent}{comment}"))
            .collect();
        changed.insert_str(
            opening,
            &if rest_of_line_is_blank {
                moved
            } else {
                moved + newline
            },
        );
    }
    Ok(changed)
}

pub fn put_back(text: &str, original: &str, keys: &[String]) -> Result<String, ConfigError> {
    let mut restored = text.to_owned();
    restored.replace_range(span(text, keys)?, &original[span(original, keys)?]);
    Ok(restored)
}

pub fn change_list(
    text: &str,
    [within, key]: [&str; 2],
    add: &[Value],
    remove: &[Value],
) -> Result<String, ConfigError> {
    let root = parse(text)?;
    let list = root
        .object_value_or_set()
        .object_value_or_set(within)
        .array_value_or_set(key);
    let is_removed = |item: &CstNode| {
        item.to_serde_value()
            .is_some_and(|item| remove.contains(&item))
    };
    list.elements()
        .into_iter()
        .filter(is_removed)
        .for_each(CstNode::remove);
    add.iter().for_each(|item| drop(list.append(input(item))));
    Ok(root.to_string())
}

fn parse(text: &str) -> Result<CstRootNode, ConfigError> {
    CstRootNode::parse(text, &ParseOptions::default())
        .map_err(|error| ConfigError(error.to_string()))
}

fn descend(object: CstObject, keys: &[String]) -> CstObject {
    keys.iter()
        .fold(object, |object, key| object.object_value_or_set(key))
}

fn span(text: &str, keys: &[String]) -> Result<Range<usize>, ConfigError> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .map_err(|error| ConfigError(error.to_string()))?;
    let found = parsed.value.as_ref().and_then(|root| {
        keys.iter()
            .try_fold(root, |value, key| Some(&value.as_object()?.get(key)?.value))
    });
    found
        .map(|value| value.start()..value.end())
        .ok_or_else(|| ConfigError(format!("it has no {}", keys.join("."))))
}

fn comments(nodes: &[CstNode]) -> Vec<String> {
    nodes
        .iter()
        .flat_map(|node| {
            if node.is_comment() {
                vec![node.to_string()]
            } else {
                comments(&node.children())
            }
        })
        .collect()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}
