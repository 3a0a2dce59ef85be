//! Makes a schema that does not compile usable for the calls that stay clear of its flaws.
//!
//! A slip whose meaning is plain is mended. A subschema with any other flaw is replaced by one that
//! refuses every value, so that nothing passes unchecked.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use super::nodes;
use super::validation::{Unusable, build_for_draft};

/// Keywords that say nothing about which values are valid. In a schema that needs repair they are
/// dropped, whatever they hold.
const ANNOTATIONS: [&str; 15] = [
    "$anchor",
    "$comment",
    "$id",
    "$schema",
    "contentEncoding",
    "contentMediaType",
    "default",
    "deprecated",
    "description",
    "examples",
    "format",
    "id",
    "readOnly",
    "title",
    "writeOnly",
];

/// A subschema that cannot check a value.
#[derive(Clone, Debug)]
pub(crate) struct Flaw {
    /// Where it is in the whole schema, as a JSON Pointer.
    pub pointer: String,
    pub why: Unusable,
}

/// The subschema whose negation stands in place of a flawed one. It fits every value, and the
/// validator's error repeats it, by which the error is recognised.
pub(super) fn flaw_marker() -> Value {
    json!({ "title": "a flawed part of the schema" })
}

/// Mends the slips whose meaning is plain.
pub(super) fn mend_slips(root: &mut Value) {
    for node in nodes::all(root) {
        if let Some(Value::Object(schema)) = root.pointer_mut(&node.pointer) {
            mend(schema);
        }
    }
}

/// The flaws that a schema has under one draft.
pub(super) fn find_flaws(root: &Value, draft: Draft) -> Vec<Flaw> {
    let mut flaws = Vec::new();

    for node in nodes::all(root) {
        let Some(schema) = root.pointer(&node.pointer) else {
            continue;
        };

        if let Err(why) = check_alone(schema, root, draft) {
            let pointer = node.negated_by.unwrap_or(node.pointer);
            flaws.push(Flaw { pointer, why });
        }
    }

    flaws
}

/// Makes each flawed subschema refuse every value.
pub(super) fn close_flaws(root: &mut Value, flaws: &[Flaw]) {
    let refusal = json!({ "not": flaw_marker() });

    for flaw in flaws {
        if let Some(schema) = root.pointer_mut(&flaw.pointer) {
            *schema = refusal.clone();
        }
    }
}

fn mend(schema: &mut Map<String, Value>) {
    // Go's generators write `null` for a list or a map that is empty.
    schema.retain(|keyword, value| {
        !ANNOTATIONS.contains(&keyword.as_str()) && (!value.is_null() || keyword == "const")
    });

    // Draft 3 put `"required": true` on the property itself.
    if schema.get("required").is_some_and(Value::is_boolean) {
        schema.remove("required");
    }

    // Draft 4 put the bound in `minimum`, and only a flag in `exclusiveMinimum`.
    for (bound, flag) in [
        ("minimum", "exclusiveMinimum"),
        ("maximum", "exclusiveMaximum"),
    ] {
        if let Some(&Value::Bool(is_exclusive)) = schema.get(flag) {
            schema.remove(flag);

            if is_exclusive && let Some(limit) = schema.remove(bound) {
                schema.insert(flag.into(), limit);
            }
        }
    }

    for keyword in ["required", "type"] {
        if let Some(Value::Array(names)) = schema.get_mut(keyword) {
            names.sort_by_key(Value::to_string);
            names.dedup();
        }
    }

    if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
        *pattern = escape_literal_hyphens(pattern);
    }

    // A property that is described by anything but a schema, such as the bare word `"string"`,
    // becomes a flawed schema of its own, so that the flaw is not its parent's.
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            if !property.is_object() && !property.is_boolean() {
                *property = json!({ "allOf": [property.take()] });
            }
        }
    }
}

/// JavaScript reads the hyphen in `[\w-.]` as itself, since a class cannot start a range. Rust's
/// engines refuse the pattern unless that hyphen is escaped.
fn escape_literal_hyphens(pattern: &str) -> String {
    const CLASSES: [&str; 6] = ["\\w", "\\W", "\\d", "\\D", "\\s", "\\S"];

    let mut escaped = String::new();
    let mut follows_class = false;
    let mut rest = pattern;

    while let Some(first) = rest.chars().next() {
        // An escape is taken whole, so that `\\w` is not mistaken for a class.
        let characters = if first == '\\' { 2 } else { 1 };
        let length = rest.chars().take(characters).map(char::len_utf8).sum();
        let (unit, after) = rest.split_at(length);

        let precedes_class = CLASSES.iter().any(|class| after.starts_with(class));

        // Outside brackets, `\-` means the same as `-`.
        if unit == "-" && (follows_class || precedes_class) {
            escaped.push('\\');
        }

        escaped.push_str(unit);
        follows_class = CLASSES.contains(&unit);
        rest = after;
    }

    escaped
}

/// Compiles one subschema with an empty schema in place of each of its own subschemas.
fn check_alone(schema: &Value, root: &Value, draft: Draft) -> Result<(), Unusable> {
    let mut alone = schema.clone();

    if let Value::Object(keywords) = &mut alone
        && let Some(reference) = keywords.remove("$ref")
    {
        let target = nodes::target_of(&reference).and_then(|pointer| root.pointer(&pointer));

        if !matches!(target, Some(Value::Object(_) | Value::Bool(_))) {
            return Err(Unusable::DanglingReference);
        }
    }

    for (keyword, value) in schema.as_object().into_iter().flatten() {
        if keyword == "$ref" {
            continue;
        }

        for pointer in nodes::children("", keyword, value) {
            if let Some(child @ Value::Object(_)) = alone.pointer_mut(&pointer) {
                *child = json!({});
            }
        }
    }

    build_for_draft(&alone, draft)?;
    Ok(())
}
