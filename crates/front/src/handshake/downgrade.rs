//! Rewriting the parts of a result that the client's revision cannot express.
//!
//! Whatever that revision can express, or would ignore, keeps its bytes.

use std::collections::HashSet;

use byleave_wire::{Json, Method, Revision, object};
use parking_lot::Mutex;

use super::HandshakeSession;
use crate::meta::without_reserved_meta;
use crate::stateless::RESULT_KEYS;

/// Before 2026-07-28 structured output must be an object, so any other is put under this key.
const WRAPPER_KEY: &str = "result";

/// Whether a tool's output schema was wrapped in an object when the client listed it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputSchema {
    Unchanged,
    Wrapped,
}

/// The latest tool list, downgraded. The proxy hands out the same bytes until the list changes.
#[derive(Default)]
pub struct ToolListCache(Mutex<Option<ToolList>>);

struct ToolList {
    original: Json,
    downgraded: Json,
    /// The names of the tools whose output schema was wrapped.
    wrapped: HashSet<String>,
}

impl HandshakeSession {
    /// The result of the request with this method and these params, in the client's revision.
    pub(super) fn downgrade(&self, method: Method, params: &Json, result: Json) -> Json {
        match method {
            Method::ListTools => {
                let offers_tasks = self.tasks.are_offered();
                self.tool_list.downgrade(result, offers_tasks)
            }
            Method::CallTool => {
                let schema = self.tool_list.output_schema(params);
                downgrade_tool_result(self.revision, schema, result)
            }
            Method::GetPrompt => downgrade_prompt(self.revision, result),
            _ => without_newer_keys(result),
        }
    }
}

impl ToolListCache {
    /// How the output schema was listed for the tool that a call with these params names.
    pub fn output_schema(&self, params: &Json) -> OutputSchema {
        if let Some(list) = &*self.0.lock()
            && let Some(name) = params.get_str("name")
            && list.wrapped.contains(&*name)
        {
            return OutputSchema::Wrapped;
        }
        OutputSchema::Unchanged
    }

    fn downgrade(&self, original: Json, offers_tasks: bool) -> Json {
        let mut latest = self.0.lock();
        if let Some(list) = &*latest
            && std::ptr::eq(list.original.bytes(), original.bytes())
        {
            return list.downgraded.clone();
        }

        let mut downgraded = original.clone();
        if offers_tasks {
            downgraded = rewrite_items(downgraded, "tools", with_task_support);
        }

        let mut wrapped = HashSet::new();
        downgraded = rewrite_items(downgraded, "tools", |tool| {
            let rewritten = with_wrapped_schema(tool)?;
            if let Some(name) = tool.get_str("name") {
                wrapped.insert(name.into_owned());
            }
            Some(rewritten)
        });
        downgraded = without_newer_keys(downgraded);

        *latest = Some(ToolList {
            original,
            downgraded: downgraded.clone(),
            wrapped,
        });
        downgraded
    }
}

/// A tool's result in `revision`.
pub fn downgrade_tool_result(revision: Revision, schema: OutputSchema, result: Json) -> Json {
    let mut result = downgrade_structured_content(revision, schema, result);

    if revision < Revision::V2025_06_18 {
        result = rewrite_items(result, "content", |block| {
            replacement_block(revision, block)
        });
    }
    without_newer_keys(result)
}

fn downgrade_structured_content(
    revision: Revision,
    schema: OutputSchema,
    mut result: Json,
) -> Json {
    let Some(structured) = result.get("structuredContent") else {
        return result;
    };

    // Some servers write `null` to mean "none". If that were wrapped, many clients would show it
    // in place of the content.
    if structured.is_null() && schema == OutputSchema::Unchanged {
        return result.without(&["structuredContent"]);
    }

    // Before 2025-06-18 a client reads only `content`.
    if revision < Revision::V2025_06_18 && !has_content(&result) {
        result = result.with("content", &[text_block(structured.text())]);
    }

    if schema == OutputSchema::Wrapped || !structured.is_object() {
        result = result.with("structuredContent", &object! { WRAPPER_KEY => structured });
    }
    result
}

fn has_content(result: &Json) -> bool {
    result
        .get("content")
        .is_some_and(|blocks| blocks.items().next().is_some())
}

fn downgrade_prompt(revision: Revision, result: Json) -> Json {
    let result = rewrite_items(result, "messages", |message| {
        let replacement = replacement_block(revision, &message.get("content")?)?;
        Some(message.with("content", &replacement))
    });
    without_newer_keys(result)
}

/// In 2025-11-25 a client may ask for a task only where the tool says so.
fn with_task_support(tool: &Json) -> Option<Json> {
    if tool.has("execution") {
        return None;
    }
    Some(tool.with("execution", &object! { "taskSupport" => "optional" }))
}

/// `None` for a tool whose output schema describes an object already, or that has none.
fn with_wrapped_schema(tool: &Json) -> Option<Json> {
    let schema = tool.get("outputSchema")?;
    if !schema.is_object() || schema.get_str("type").as_deref() == Some("object") {
        return None;
    }
    Some(tool.with("outputSchema", &wrap_schema(&schema)))
}

fn without_newer_keys(result: Json) -> Json {
    // A result without them came from an older server, and its `_meta` suits the client as it is.
    let has_newer_keys = RESULT_KEYS.iter().any(|key| result.has(key));
    if !has_newer_keys {
        return result;
    }
    without_reserved_meta(result).without(&RESULT_KEYS)
}

/// What takes the place of a content block, if `revision` does not have its kind.
fn replacement_block(revision: Revision, block: &Json) -> Option<Json> {
    let replacement = match &*block.get_str("type")? {
        "resource_link" if revision < Revision::V2025_06_18 => text_block(block.text()),
        "audio" if revision < Revision::V2025_03_26 => {
            let resource = object! {
                "uri" => "byleave:audio",
                "mimeType" => block.get("mimeType"),
                "blob" => block.get("data"),
            };
            object! { "type" => "resource", "resource" => resource }
        }
        _ => return None,
    };

    Some(replacement.with("annotations", &block.get("annotations")))
}

fn text_block(text: &str) -> Json {
    object! { "type" => "text", "text" => text }
}

/// The schema of an object whose one property is described by `schema`.
fn wrap_schema(schema: &Json) -> Json {
    let mut inner = schema.without(&["$schema"]);

    // A schema with `$id` is a root of its own, so its references stay right wherever it is.
    if !schema.has("$id") {
        inner = with_moved_references(&inner).unwrap_or_else(|| schema.clone());
    }

    object! {
        "$schema" => schema.get("$schema"),
        "type" => "object",
        "properties" => object! { WRAPPER_KEY => inner },
        "required" => [WRAPPER_KEY],
    }
}

/// Points each reference into the schema at its new place beneath the wrapper.
fn with_moved_references(schema: &Json) -> Option<Json> {
    // Keys and values are visited in order, so a reference is the string after the key `$ref`.
    let mut previous_was_ref = false;

    let moved = schema.map_strings(|string| {
        let string = string.as_str()?;
        let is_reference = previous_was_ref;
        previous_was_ref = string == "$ref";

        let pointer = string.strip_prefix('#')?;
        let is_pointer = pointer.is_empty() || pointer.starts_with('/');
        if !is_reference || !is_pointer {
            return None;
        }
        Some(format!("#/properties/{WRAPPER_KEY}{pointer}"))
    });
    moved.ok()
}

/// Replaces each item of the array `key` for which `rewrite` has a replacement.
///
/// If it has none, the object is not copied.
fn rewrite_items(object: Json, key: &str, mut rewrite: impl FnMut(&Json) -> Option<Json>) -> Json {
    let Some(array) = object.get(key) else {
        return object;
    };

    let mut items = Vec::new();
    let mut is_changed = false;
    for item in array.items() {
        let replacement = rewrite(&item);
        is_changed |= replacement.is_some();
        items.push(replacement.unwrap_or(item));
    }

    if is_changed {
        object.with(key, &items)
    } else {
        object
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_follow_a_wrapped_schema() {
        let schema = r##"{
            "$schema": "s", "type": "array", "title": "#/x",
            "items": {"$ref": "#/$defs/a"},
            "$defs": {"a": {"$ref": "#"}}
        }"##;
        let wrapped = r##"{
            "$schema": "s", "type": "object", "required": ["result"],
            "properties": {"result": {
                "type": "array", "title": "#/x",
                "items": {"$ref": "#/properties/result/$defs/a"},
                "$defs": {"a": {"$ref": "#/properties/result"}}
            }}
        }"##;

        assert_eq!(
            wrap_schema(&schema.parse().unwrap()),
            wrapped.parse().unwrap()
        );
    }

    #[test]
    fn a_listing_that_needs_no_change_is_not_copied() {
        let text = r#"{"tools":[{"name":"a","outputSchema":{"type":"object"}}]}"#;
        let listing: Json = text.parse().unwrap();
        let offers_tasks = false;

        let downgraded = ToolListCache::default().downgrade(listing.clone(), offers_tasks);
        assert!(std::ptr::eq(downgraded.bytes(), listing.bytes()));
    }
}
