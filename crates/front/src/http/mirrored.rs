//! Checking the headers that repeat part of the body.
//!
//! A proxy may have routed the request by them, so they must say what the body says.

use byleave_wire::mcp::{META, decode_header_value};
use byleave_wire::mirrored::{
    METHOD_HEADER, NAME_HEADER, PARAMETER_HEADER_PREFIX, VERSION_HEADER, mirrored_parameters,
};
use byleave_wire::rpc::HEADER_MISMATCH;
use byleave_wire::{Json, Message, Method, RpcError};
use http::{HeaderMap, HeaderName};

use crate::inbound::Inbound;
use crate::link::Link;
use crate::stateless;

/// Compares a request's headers with its body.
struct HeaderCheck<'a> {
    link: &'a Link,
    headers: &'a HeaderMap,
    /// Whether a missing header is an error.
    are_required: bool,
}

/// In the stateless revision every such header is required, and so is the metadata.
pub fn check_stateless(
    link: &Link,
    headers: &HeaderMap,
    method: &str,
    params: &Json,
) -> Result<(), RpcError> {
    let check = HeaderCheck {
        link,
        headers,
        are_required: true,
    };

    if let Some(revision) = stateless::claimed_revision(params) {
        check.compare(&VERSION_HEADER, revision.as_str().as_deref(), str::eq)?;
    }
    stateless::check_meta(&params.get(META).unwrap_or_default())?;
    check.check_message(method, params)
}

/// In the revisions that have a handshake none is required, but one that is sent must be true.
pub fn check_handshake(
    link: &Link,
    headers: &HeaderMap,
    inbound: &Inbound,
) -> Result<(), RpcError> {
    if !headers.keys().any(is_mirroring) {
        return Ok(());
    }

    let check = HeaderCheck {
        link,
        headers,
        are_required: false,
    };
    let members = match inbound {
        Inbound::One(message) => std::slice::from_ref(message),
        Inbound::Batch(members) => members,
    };

    for message in members.iter().flatten() {
        if let Message::Request { method, params, .. } | Message::Notification { method, params } =
            message
        {
            check.check_message(method, params)?;
        }
    }
    Ok(())
}

fn is_mirroring(name: &HeaderName) -> bool {
    name == METHOD_HEADER
        || name == NAME_HEADER
        || name.as_str().starts_with(PARAMETER_HEADER_PREFIX)
}

impl HeaderCheck<'_> {
    fn check_message(&self, method: &str, params: &Json) -> Result<(), RpcError> {
        self.compare(&METHOD_HEADER, Some(method), str::eq)?;

        let method = Method::parse(method);
        let Some(name_key) = method.and_then(Method::named_by) else {
            return Ok(());
        };
        let name = params.get_str(name_key);
        self.compare(&NAME_HEADER, name.as_deref(), decodes_to)?;

        if method == Some(Method::CallTool)
            && let Some(tool) = name
        {
            self.check_arguments(&tool, params)?;
        }
        Ok(())
    }

    /// A tool that is unknown, or whose annotations are invalid, has no mirrored arguments.
    fn check_arguments(&self, tool: &str, params: &Json) -> Result<(), RpcError> {
        let link = self.link;
        let Some(schema) = link.proxy.input_schema(&link.connection, tool) else {
            return Ok(());
        };
        let Ok(parameters) = mirrored_parameters(&schema) else {
            return Ok(());
        };

        for parameter in parameters {
            let arguments = params.get("arguments").unwrap_or_default();
            let value = parameter.value(&arguments);
            self.compare(&parameter.header, value.as_deref(), is_same_argument)?;
        }
        Ok(())
    }

    /// Checks one header against the value in the body. `agrees` takes the two in that order.
    fn compare(
        &self,
        name: &HeaderName,
        in_body: Option<&str>,
        agrees: impl Fn(&str, &str) -> bool,
    ) -> Result<(), RpcError> {
        let mut values = self.headers.get_all(name).iter();
        let Some(header) = values.next() else {
            if self.are_required && in_body.is_some() {
                return Err(mismatch(name, "is missing"));
            }
            return Ok(());
        };
        if values.next().is_some() {
            return Err(mismatch(name, "is repeated"));
        }

        if let Ok(header) = header.to_str()
            && let Some(in_body) = in_body
            && agrees(header, in_body)
        {
            return Ok(());
        }
        Err(mismatch(name, "does not match the body"))
    }
}

fn mismatch(name: &HeaderName, problem: &str) -> RpcError {
    RpcError::new(
        HEADER_MISMATCH,
        format!("Header mismatch: {name} {problem}"),
    )
}

fn decodes_to(header: &str, value: &str) -> bool {
    decode_header_value(header).is_some_and(|decoded| decoded == value)
}

/// An argument also agrees with another spelling of the same integer, such as `42` and `42.0`.
fn is_same_argument(header: &str, value: &str) -> bool {
    if decodes_to(header, value) {
        return true;
    }

    let has_fraction = header.contains('.') || value.contains('.');
    has_fraction && read_integer(header).is_some_and(|integer| read_integer(value) == Some(integer))
}

/// Floating point is not used, because it takes different large integers for the same.
fn read_integer(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    whole.parse().ok()
}
