//! Checking that a result has the shape which its filters expect.

use byleave_wire::mcp::{META, META_DECISION};
use byleave_wire::rpc::case_variant;
use byleave_wire::{Json, Kind};

use super::rejection::ResultRejection;

/// A client that ignores case would take a look-alike for one of `keys`, and so would read
/// something that no check has seen.
pub fn check_spelling(result: &Json, keys: &[&str]) -> Result<(), ResultRejection> {
    match case_variant(result, keys) {
        Some(key) => Err(ResultRejection::unusable(format!(
            "its key {key:?} differs from a protocol key only in case"
        ))),
        None => Ok(()),
    }
}

/// A tool's result, if it has the shape of one, and without any claim to speak for byleave.
pub fn tool_result(result: Json) -> Result<Json, ResultRejection> {
    let has_content = match result.get("content") {
        Some(content) => content.kind() == Kind::Array,
        None => result.has("structuredContent"),
    };
    if !has_content {
        return Err(ResultRejection::unusable(
            "its result has no list of content",
        ));
    }

    match result.get(META) {
        Some(meta) if meta.has(META_DECISION) => {
            Ok(result.with(META, &meta.without(&[META_DECISION])))
        }
        _ => Ok(result),
    }
}
