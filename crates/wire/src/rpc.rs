//! JSON-RPC 2.0 messages, read so that every parser would agree on what they say.

use crate::{Json, Kind, ObjectWriter, object};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// Before 2026-07-28 only.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
/// 2025-11-25 only.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
/// byleave's own code, for a refused request that has no `isError` result.
pub const REFUSED: i64 = -31001;

const ENVELOPE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// What a request is answered with.
pub type Answer = Result<Json, RpcError>;

#[derive(Clone, Debug)]
pub enum Message {
    /// `id` is a string or a number, as it was spelled. Absent `params` read as `{}`.
    Request {
        id: Json,
        method: String,
        params: Json,
    },
    Notification {
        method: String,
        params: Json,
    },
    /// `id` is `null` when the peer could not read the request's.
    Response {
        id: Json,
        answer: Answer,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} ({code})")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Json>,
}

impl Message {
    pub fn read(message: &Json) -> Result<Self, RpcError> {
        let invalid =
            |problem: &str| RpcError::new(INVALID_REQUEST, format!("Invalid message: {problem}"));
        if message.get_str("jsonrpc").as_deref() != Some("2.0") {
            return Err(invalid("it must be an object with \"jsonrpc\": \"2.0\""));
        }
        if let Some(key) = case_variant(message, &ENVELOPE_KEYS) {
            return Err(invalid(&format!(
                "the key {key:?} differs from a protocol key only in case"
            )));
        }
        let id = message.get("id");
        match (
            message.get("method"),
            message.get("result"),
            message.get("error"),
        ) {
            (Some(method), None, None) => {
                let method = method
                    .as_str()
                    .ok_or_else(|| invalid("the method must be a string"))?
                    .into_owned();
                let params = message
                    .get("params")
                    .filter(|params| !params.is_null())
                    .unwrap_or_default();
                match id {
                    _ if !params.is_object() => Err(invalid("params must be an object")),
                    None => Ok(Self::Notification { method, params }),
                    Some(id) if is_id(&id) => Ok(Self::Request { id, method, params }),
                    Some(_) => Err(invalid("the id must be a string or a number")),
                }
            }
            (None, Some(result), None) => Ok(Self::Response {
                id: id.ok_or_else(|| invalid("a result needs an id"))?,
                answer: Ok(result),
            }),
            (None, None, Some(error)) => {
                let error = RpcError::read(&error)
                    .ok_or_else(|| invalid("an error needs a code and a message"))?;
                Ok(Self::Response {
                    id: id.unwrap_or_else(|| Json::of(&())),
                    answer: Err(error),
                })
            }
            _ => Err(invalid(
                "it must have exactly one of method, result and error",
            )),
        }
    }

    pub fn to_json(&self) -> Json {
        let envelope = ObjectWriter::new().member("jsonrpc", "2.0");
        match self {
            Self::Request { id, method, params } => envelope
                .member("id", id)
                .member("method", method)
                .member("params", params),
            Self::Notification { method, params } => {
                envelope.member("method", method).member("params", params)
            }
            Self::Response {
                id,
                answer: Ok(result),
            } => envelope.member("id", id).member("result", result),
            Self::Response {
                id,
                answer: Err(error),
            } => envelope.member("id", id).member("error", &error.to_json()),
        }
        .finish()
    }
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn method_not_found() -> Self {
        Self::new(METHOD_NOT_FOUND, "Method not found")
    }

    #[must_use]
    pub fn with_data(self, data: Json) -> Self {
        Self {
            data: Some(data),
            ..self
        }
    }

    pub fn read(error: &Json) -> Option<Self> {
        Some(Self {
            code: error.get("code")?.as_i64()?,
            message: error.get_str("message")?.into(),
            data: error.get("data"),
        })
    }

    pub fn to_json(&self) -> Json {
        object! { "code" => self.code, "message" => self.message, "data" => self.data }
    }
}

/// A key of `object` that is not one of `keys`, but that a parser which ignores case would take for one.
pub fn case_variant(object: &Json, keys: &[&str]) -> Option<String> {
    // Through upper case first, so that the long s and the Kelvin sign fold as Go's decoder folds them.
    let fold = |text: &str| text.to_uppercase().to_lowercase();
    let resembles = |name: &str, key: &str| {
        if name.is_ascii() && key.is_ascii() {
            name.eq_ignore_ascii_case(key)
        } else {
            fold(name) == fold(key)
        }
    };
    let mut names = object.keys();
    names
        .find(|name| !keys.contains(&name.as_ref()) && keys.iter().any(|key| resembles(name, key)))
        .map(Into::into)
}

fn is_id(id: &Json) -> bool {
    matches!(id.kind(), Kind::String | Kind::Number)
}
