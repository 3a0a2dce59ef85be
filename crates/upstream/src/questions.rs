//! Which of a client's capabilities a server's question relies on.

use byleave_wire::{Json, object};

pub(crate) const ELICIT: &str = "elicitation/create";

/// `None` for a method that is no question.
pub(crate) fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        ELICIT => Some("elicitation"),
        "sampling/createMessage" => Some("sampling"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

/// What a client would have had to declare to be asked this, in the shape of `requiredCapabilities`.
pub fn missing_capability(declared: &Json, method: &str, params: &Json) -> Option<Json> {
    let name = capability_for(method)?;
    let declared = declared.get(name);
    let part = match name {
        "elicitation" if params.get_str("mode").as_deref() == Some("url") => Some("url"),
        // A client that names no mode takes forms.
        "elicitation" if declared.as_ref().is_some_and(|modes| modes.has("url")) => Some("form"),
        "sampling" if params.has("tools") || params.has("toolChoice") => Some("tools"),
        _ => None,
    };
    let is_declared = declared.is_some_and(|declared| part.is_none_or(|part| declared.has(part)));
    (!is_declared).then(|| object! { name => part.map(|part| object! { part => Json::default() }).unwrap_or_default() })
}
