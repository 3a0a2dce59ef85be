//! Lists every subschema of a JSON Schema, for the passes that rewrite one before it is compiled.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The keywords that hold one subschema, or a list of them.
const HOLD_SCHEMAS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// The keywords that hold subschemas by name.
const HOLD_NAMED_SCHEMAS: [&str; 6] = [
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
];

/// One subschema that is an object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node {
    /// Where it is in the whole schema, as a JSON Pointer.
    pub pointer: String,
    /// The outermost schema whose `not` or `if` leads here. Beneath those, a subschema that
    /// refuses more can make the whole accept more.
    pub negated_by: Option<String>,
}

/// The root and all its subschemas, also those that only a `$ref` leads to. Parents come first.
pub(super) fn all(root: &Value) -> BTreeSet<Node> {
    let mut found = BTreeSet::new();
    let mut pending = vec![Node {
        pointer: String::new(),
        negated_by: None,
    }];

    while let Some(node) = pending.pop() {
        let Some(Value::Object(schema)) = root.pointer(&node.pointer) else {
            continue;
        };

        if !found.insert(node.clone()) {
            continue;
        }

        for (keyword, value) in schema {
            let mut negated_by = node.negated_by.clone();

            if negated_by.is_none() && matches!(keyword.as_str(), "not" | "if") {
                negated_by = Some(node.pointer.clone());
            }

            for pointer in children(&node.pointer, keyword, value) {
                let negated_by = negated_by.clone();
                pending.push(Node {
                    pointer,
                    negated_by,
                });
            }
        }
    }

    found
}

/// The pointers of the subschemas that one keyword holds or refers to.
pub(super) fn children(parent: &str, keyword: &str, value: &Value) -> Vec<String> {
    let here = format!("{parent}/{keyword}");

    if keyword == "$ref" {
        return Vec::from_iter(target_of(value));
    }

    if HOLD_SCHEMAS.contains(&keyword) {
        return match value {
            Value::Array(list) => (0..list.len())
                .map(|index| format!("{here}/{index}"))
                .collect(),
            _ => vec![here],
        };
    }

    if HOLD_NAMED_SCHEMAS.contains(&keyword)
        && let Value::Object(named) = value
    {
        let escaped = named
            .keys()
            .map(|name| name.replace('~', "~0").replace('/', "~1"));
        return escaped.map(|name| format!("{here}/{name}")).collect();
    }

    Vec::new()
}

/// The JSON Pointer in a reference such as `#/$defs/a`. `None` for any other form of reference.
pub(super) fn target_of(reference: &Value) -> Option<String> {
    let fragment = reference.as_str()?.strip_prefix('#')?;
    let pointer = percent_decode_str(fragment).decode_utf8().ok()?;

    if !pointer.is_empty() && !pointer.starts_with('/') {
        return None;
    }

    Some(pointer.into_owned())
}
