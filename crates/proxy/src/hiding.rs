//! Taking what is hidden out of text that no row describes.

use byleave_gate::View;
use byleave_wire::{Json, JsonError, object};

/// The value with the names of hidden collections taken out of every string.
pub fn without_hidden_names(view: &View, server: &str, value: &Json) -> Result<Json, JsonError> {
    value.map_strings(|string| {
        let text = string.as_str()?;
        let redacted = view.policy().redact_hidden(&view.caller, server, &text);

        if redacted == text {
            return None;
        }

        Some(redacted.into_owned())
    })
}

/// An error, a notification or a task's status, without hidden collections or hidden properties.
/// It is `None` if they cannot be taken out.
pub fn without_hidden(view: &View, server: &str, value: &Json) -> Option<Json> {
    let value = without_hidden_names(view, server, value).ok()?;

    // The policy's filter takes results, so the value is wrapped as one.
    let as_result = object! { "text" => value.get("message"), "structuredContent" => value };
    let filtered = view
        .policy()
        .filter_content(&view.caller, server, as_result);

    filtered.ok()?.get("structuredContent")
}
