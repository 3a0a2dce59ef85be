//! The questions that a server may ask a client, and the capabilities that they rely on.
//!
//! A question is a request for elicitation, sampling or roots.

use crate::{Json, object};

/// The method by which a server asks the client's user something.
pub const ELICIT: &str = "elicitation/create";

/// The capability that a question needs. `None` for a method that is no question.
pub fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        ELICIT => Some("elicitation"),
        "sampling/createMessage" => Some("sampling"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

/// What a client lacks to be asked this question, in the shape of `requiredCapabilities`.
///
/// `None` if the capabilities that it has `declared` are enough.
pub fn missing_capability(declared: &Json, method: &str, params: &Json) -> Option<Json> {
    let name = capability_for(method)?;
    let capability = declared.get(name);
    let feature = required_feature(name, capability.as_ref(), params);

    if let Some(capability) = capability
        && feature.is_none_or(|feature| capability.has(feature))
    {
        return None;
    }

    let features = match feature {
        Some(feature) => object! { feature => Json::default() },
        None => Json::default(),
    };
    Some(object! { name => features })
}

/// The key that the capability must hold for a question with these params, if any.
fn required_feature(name: &str, declared: Option<&Json>, params: &Json) -> Option<&'static str> {
    match name {
        "elicitation" if params.get_str("mode").as_deref() == Some("url") => Some("url"),
        // A client that names no mode takes forms. One that names `url` must name `form` too.
        "elicitation" if declared.is_some_and(|modes| modes.has("url")) => Some("form"),
        "sampling" if params.has("tools") || params.has("toolChoice") => Some("tools"),
        _ => None,
    }
}
