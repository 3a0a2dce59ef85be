//! What travels beside a message's own data: its `_meta`, and the client's log level.

use std::sync::Arc;

use byleave_wire::mcp::{LOG_LEVELS, META, severity};
use byleave_wire::{Json, ObjectWriter, RpcError, ToJson};

const RESERVED_PREFIX: &str = "io.modelcontextprotocol/";

/// The log level that a client names, or an error that lists the valid ones.
pub fn read_log_level(level: &Json) -> Result<Arc<str>, RpcError> {
    if let Some(level) = level.as_str()
        && severity(&level).is_some()
    {
        return Ok(level.into());
    }

    let message = format!("The log level must be one of: {}", LOG_LEVELS.join(", "));
    Err(RpcError::invalid_params(message))
}

/// `object` with one more key in its `_meta`.
pub fn with_meta(object: &Json, key: &str, value: &impl ToJson) -> Json {
    let meta = object.get(META).unwrap_or_default();
    object.with(META, &meta.with(key, value))
}

/// `object` without the protocol's own `_meta` keys, which each side of byleave writes for itself.
///
/// If no other key is left, `_meta` goes too.
pub fn without_reserved_meta(object: Json) -> Json {
    let Some(meta) = object.get(META) else {
        return object;
    };

    let is_reserved = |key: &str| key.starts_with(RESERVED_PREFIX);
    if !meta.members().any(|(key, _)| is_reserved(&key)) {
        return object;
    }
    if meta.members().all(|(key, _)| is_reserved(&key)) {
        return object.without(&[META]);
    }

    let mut kept = ObjectWriter::new();
    for (key, value) in meta.members() {
        if !is_reserved(&key) {
            kept = kept.member(&key, &value);
        }
    }
    object.with(META, &kept.finish())
}
