//! Lets `null` through wherever a schema shows that its server takes it.
//!
//! Generators write `{"type": "string", "default": null}` for an optional argument, and OpenAPI's
//! write `"nullable": true`. Read strictly, both refuse the very value that they announce.

use serde_json::{Map, Value, json};

use super::nodes;

/// Widens each subschema that has a `null` default, or is marked as nullable.
pub(super) fn admit_announced_nulls(root: &mut Value) {
    for node in nodes::all(root) {
        // The arguments as a whole are always an object.
        if node.pointer.is_empty() || node.negated_by.is_some() {
            continue;
        }

        if let Some(Value::Object(schema)) = root.pointer_mut(&node.pointer)
            && announces_null(schema)
        {
            admit_null(schema);
        }
    }
}

fn announces_null(schema: &Map<String, Value>) -> bool {
    schema.get("default") == Some(&Value::Null)
        || schema.get("nullable") == Some(&Value::Bool(true))
}

/// Adds `null` to each keyword that could refuse it. No subschema moves, since a `$ref` may point
/// to one.
fn admit_null(schema: &mut Map<String, Value>) {
    let null_schema = json!({ "type": "null" });

    if let Some(types) = schema.get_mut("type") {
        if types.is_string() {
            *types = json!([types.take()]);
        }
        push_if_new(types, json!("null"));
    }

    if !schema.contains_key("enum")
        && let Some(only) = schema.remove("const")
    {
        schema.insert("enum".into(), json!([only]));
    }

    if let Some(choices) = schema.get_mut("enum") {
        push_if_new(choices, Value::Null);
    }

    if !schema.contains_key("anyOf")
        && let Some(reference) = schema.remove("$ref")
    {
        schema.insert("anyOf".into(), json!([{ "$ref": reference }]));
    }

    if let Some(branches) = schema.get_mut("anyOf") {
        push_if_new(branches, null_schema.clone());
    }

    // Exactly one of these must fit, so a second branch for `null` would refuse it.
    if let Some(Value::Array(branches)) = schema.get_mut("oneOf")
        && !branches.iter().any(names_null)
    {
        branches.push(null_schema);
    }

    if let Some(Value::Array(branches)) = schema.get_mut("allOf") {
        for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
            admit_null(branch);
        }
    }
}

/// Whether a schema lists `null` among its types or values.
fn names_null(schema: &Value) -> bool {
    let lists = |keyword: &str, wanted: &Value| match schema.get(keyword) {
        Some(Value::Array(list)) => list.contains(wanted),
        single => single == Some(wanted),
    };

    lists("type", &json!("null")) || lists("enum", &Value::Null) || lists("const", &Value::Null)
}

fn push_if_new(list: &mut Value, item: Value) {
    if let Value::Array(items) = list
        && !items.contains(&item)
    {
        items.push(item);
    }
}
