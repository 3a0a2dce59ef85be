//! Rewriting what an older revision cannot say. Whatever it can say, or would ignore, keeps its bytes.

use std::collections::HashSet;

use byleave_wire::{Json, Method, Revision, object};
use parking_lot::Mutex;

use super::Session;
use crate::link::without_reserved_meta;
use crate::stateless::RESULT_KEYS;

/// Before 2026-07-28 structured output is an object, so any other is put under this key.
const WRAPPER: &str = "result";

/// The latest tool list. The gateway hands out the same bytes until the list changes.
#[derive(Default)]
pub struct Tools(Mutex<Option<Listing>>);

struct Listing {
    original: Json,
    downgraded: Json,
    /// The tools whose output schema was wrapped.
    wrapped: HashSet<String>,
}

impl Session {
    pub(super) fn downgrade(&self, method: Method, params: &Json, result: Json) -> Json {
        let result = match method {
            Method::ListTools => return self.tools.listed(result, self.has_tasks()),
            Method::CallTool => {
                return self.downgrade_tool_result(self.tools.is_wrapped(params), result);
            }
            Method::GetPrompt => rewrite_items(result, "messages", |message| {
                Some(message.with(
                    "content",
                    &content(self.revision, &message.get("content")?)?,
                ))
            }),
            _ => result,
        };
        without_newer_keys(result)
    }

    pub(super) fn downgrade_tool_result(&self, is_wrapped: bool, result: Json) -> Json {
        without_newer_keys(tool_result(self.revision, is_wrapped, result))
    }
}

impl Tools {
    fn listed(&self, original: Json, offers_tasks: bool) -> Json {
        let mut latest = self.0.lock();
        if let Some(listing) = &*latest
            && std::ptr::eq(listing.original.bytes(), original.bytes())
        {
            return listing.downgraded.clone();
        }
        let mut wrapped = HashSet::new();
        let marked = if offers_tasks {
            rewrite_items(original.clone(), "tools", as_task)
        } else {
            original.clone()
        };
        let downgraded = without_newer_keys(rewrite_items(marked, "tools", |tool| {
            let schema = tool.get("outputSchema").filter(Json::is_object);
            let schema =
                schema.filter(|schema| schema.get_str("type").as_deref() != Some("object"))?;
            wrapped.extend(tool.get_str("name").map(String::from));
            Some(tool.with("outputSchema", &wrap_schema(&schema)))
        }));
        *latest = Some(Listing {
            original,
            downgraded: downgraded.clone(),
            wrapped,
        });
        downgraded
    }

    pub(super) fn is_wrapped(&self, call: &Json) -> bool {
        let latest = self.0.lock();
        latest.as_ref().is_some_and(|listing| {
            call.get_str("name")
                .is_some_and(|name| listing.wrapped.contains(&*name))
        })
    }
}

/// In 2025-11-25 a client may ask for a task only where the tool says so.
fn as_task(tool: &Json) -> Option<Json> {
    (!tool.has("execution"))
        .then(|| tool.with("execution", &object! { "taskSupport" => "optional" }))
}

fn without_newer_keys(result: Json) -> Json {
    let has_newer_keys = RESULT_KEYS.iter().any(|key| result.has(key));
    // A result without them came from a server of this era, and its `_meta` is as it should be.
    if has_newer_keys {
        without_reserved_meta(result).without(&RESULT_KEYS)
    } else {
        result
    }
}

fn tool_result(revision: Revision, is_wrapped: bool, mut result: Json) -> Json {
    if let Some(structured) = result.get("structuredContent") {
        // Some servers write `null` for "none". Wrapped, it would be what many clients show in place of the content.
        if structured.is_null() && !is_wrapped {
            return tool_result(revision, false, result.without(&["structuredContent"]));
        }
        if revision < Revision::V2025_06_18
            && result
                .get("content")
                .is_none_or(|all| all.items().next().is_none())
        {
            result = result.with("content", &[text_block(structured.text())]);
        }
        if is_wrapped || !structured.is_object() {
            result = result.with("structuredContent", &object! { WRAPPER => structured });
        }
    }
    if revision < Revision::V2025_06_18 {
        rewrite_items(result, "content", |block| content(revision, block))
    } else {
        result
    }
}

/// The stand-in for a kind of content that `revision` does not have.
fn content(revision: Revision, block: &Json) -> Option<Json> {
    let stand_in = match &*block.get_str("type")? {
        "resource_link" if revision < Revision::V2025_06_18 => text_block(block.text()),
        "audio" if revision < Revision::V2025_03_26 => object! {
            "type" => "resource",
            "resource" => object! { "uri" => "byleave:audio", "mimeType" => block.get("mimeType"), "blob" => block.get("data") },
        },
        _ => return None,
    };
    Some(stand_in.with("annotations", &block.get("annotations")))
}

fn text_block(text: &str) -> Json {
    object! { "type" => "text", "text" => text }
}

fn wrap_schema(schema: &Json) -> Json {
    // A reference into the schema must follow it to its new place, unless `$id` makes it a root of its own.
    let mut follows_ref_key = false;
    let moved = schema.without(&["$schema"]).map_strings(|string| {
        let string = string.as_str()?;
        let is_reference =
            std::mem::replace(&mut follows_ref_key, string == "$ref") && !schema.has("$id");
        let pointer = string
            .strip_prefix('#')
            .filter(|pointer| pointer.is_empty() || pointer.starts_with('/'))?;
        is_reference.then(|| format!("#/properties/{WRAPPER}{pointer}"))
    });
    object! {
        "$schema" => schema.get("$schema"),
        "type" => "object",
        "properties" => object! { WRAPPER => moved.unwrap_or_else(|_| schema.clone()) },
        "required" => [WRAPPER],
    }
}

/// Replaces the items of the array `key` for which `rewrite` has a replacement. Copies nothing if it has none.
fn rewrite_items(object: Json, key: &str, mut rewrite: impl FnMut(&Json) -> Option<Json>) -> Json {
    let mut changed = false;
    let mut replace = |item| rewrite(&item).inspect(|_| changed = true).unwrap_or(item);
    let items: Vec<_> = object
        .get(key)
        .map(|array| array.items().map(&mut replace).collect())
        .unwrap_or_default();
    if changed {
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
        let schema = r##"{"$schema":"s","type":"array","title":"#/x","items":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#"}}}"##;
        let wrapped = r##"{"$schema":"s","type":"object","required":["result"],"properties":{"result":{"type":"array",
            "title":"#/x","items":{"$ref":"#/properties/result/$defs/a"},"$defs":{"a":{"$ref":"#/properties/result"}}}}}"##;
        assert_eq!(
            wrap_schema(&schema.parse().unwrap()),
            wrapped.parse().unwrap()
        );
    }

    #[test]
    fn a_listing_that_needs_no_change_is_not_copied() {
        let listing: Json = r#"{"tools":[{"name":"a","outputSchema":{"type":"object"}}]}"#
            .parse()
            .unwrap();
        assert!(std::ptr::eq(
            Tools::default().listed(listing.clone(), false).bytes(),
            listing.bytes()
        ));
    }
}
