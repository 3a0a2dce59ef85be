//! Headers that repeat part of the body. A proxy may have routed by them, so they must say what the body says.

use byleave_wire::mcp::{META, decode_header_value};
use byleave_wire::mirrored::mirrored_parameters;
use byleave_wire::rpc::HEADER_MISMATCH;
use byleave_wire::{Json, Message, Method, RpcError};
use http::{HeaderMap, HeaderName};

use crate::inbound::Parcel;
use crate::link::Link;
use crate::stateless;

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// In the stateless revision every such header is required, and so is the metadata.
pub fn check_stateless(
    link: &Link,
    headers: &HeaderMap,
    method: &str,
    params: &Json,
) -> Result<(), RpcError> {
    let mirror = Mirror {
        headers,
        is_required: true,
    };
    if let Some(revision) = stateless::claimed_revision(params) {
        mirror.expect(&VERSION, revision.as_str().as_deref(), str::eq)?;
    }
    stateless::required_meta(&params.get(META).unwrap_or_default())?;
    mirror.check_request(link, method, params)
}

/// In the handshake era none is required, but one that is sent must be true.
pub fn check_handshake(link: &Link, headers: &HeaderMap, parcel: &Parcel) -> Result<(), RpcError> {
    let members = match parcel {
        _ if !headers.keys().any(is_mirroring) => return Ok(()),
        Parcel::One(message) => std::slice::from_ref(message),
        Parcel::Batch(members) => members,
    };
    members.iter().try_for_each(|member| match member {
        Ok(Message::Request { method, params, .. } | Message::Notification { method, params }) => {
            Mirror {
                headers,
                is_required: false,
            }
            .check_request(link, method, params)
        }
        _ => Ok(()),
    })
}

fn is_mirroring(name: &HeaderName) -> bool {
    name == METHOD || name == NAME || name.as_str().starts_with("mcp-param-")
}

struct Mirror<'a> {
    headers: &'a HeaderMap,
    is_required: bool,
}

impl Mirror<'_> {
    fn check_request(&self, link: &Link, method: &str, params: &Json) -> Result<(), RpcError> {
        self.expect(&METHOD, Some(method), str::eq)?;
        let method = Method::parse(method);
        let Some(key) = method.and_then(Method::named_by) else {
            return Ok(());
        };
        let name = params.get_str(key);
        self.expect(&NAME, name.as_deref(), decodes_to)?;
        let tool = name.filter(|_| method == Some(Method::CallTool));
        let schema = tool.and_then(|tool| link.gateway.input_schema(&link.connection, &tool));
        for parameter in schema
            .and_then(|schema| mirrored_parameters(&schema).ok())
            .unwrap_or_default()
        {
            let value = params
                .get("arguments")
                .and_then(|arguments| parameter.value(&arguments));
            let agrees = |header: &str, value: &str| {
                decodes_to(header, value) || is_same_integer(header, value)
            };
            self.expect(&parameter.header, value.as_deref(), agrees)?;
        }
        Ok(())
    }

    fn expect(
        &self,
        name: &HeaderName,
        body: Option<&str>,
        agrees: impl Fn(&str, &str) -> bool,
    ) -> Result<(), RpcError> {
        let mut sent = self.headers.get_all(name).iter();
        let problem = match (sent.next(), sent.next(), body) {
            (None, _, Some(_)) if self.is_required => "is missing",
            (None, ..) => return Ok(()),
            (Some(header), None, Some(body))
                if header.to_str().is_ok_and(|header| agrees(header, body)) =>
            {
                return Ok(());
            }
            (Some(_), None, _) => "does not match the body",
            (Some(_), Some(_), _) => "is repeated",
        };
        Err(RpcError::new(
            HEADER_MISMATCH,
            format!("Header mismatch: {name} {problem}"),
        ))
    }
}

fn decodes_to(header: &str, value: &str) -> bool {
    decode_header_value(header).is_some_and(|decoded| decoded == value)
}

/// `42` and `42.0`. Compared as text, because floating point takes different large integers for the same.
fn is_same_integer(header: &str, value: &str) -> bool {
    let integer = |text: &str| match text.split_once('.') {
        Some((whole, fraction)) => whole
            .parse::<i64>()
            .ok()
            .filter(|_| fraction.bytes().all(|digit| digit == b'0')),
        None => text.parse().ok(),
    };
    (header.contains('.') || value.contains('.'))
        && integer(header).is_some_and(|header| Some(header) == integer(value))
}
