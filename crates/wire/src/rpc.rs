//! JSON-RPC 2.0 messages, read so that every parser would agree on what they say.

use crate::{Json, Kind, ObjectWriter, object};

/// The message is not JSON.
pub const PARSE_ERROR: i64 = -32700;
/// The message is not a valid request.
pub const INVALID_REQUEST: i64 = -32600;
/// There is no such method.
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The params do not fit the method.
pub const INVALID_PARAMS: i64 = -32602;
/// The receiver failed.
pub const INTERNAL_ERROR: i64 = -32603;
/// There is no such resource. Used only before 2026-07-28.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// An HTTP header disagrees with the message that it came with.
pub const HEADER_MISMATCH: i64 = -32020;
/// The request needs a capability that the client did not declare.
pub const MISSING_CAPABILITY: i64 = -32021;
/// The receiver does not speak the request's revision.
pub const UNSUPPORTED_VERSION: i64 = -32022;
/// The user must first visit a URL. Used only in 2025-11-25.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
/// byleave's own code, for a refused request that has no `isError` result.
pub const REFUSED: i64 = -31001;

const ENVELOPE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// What a request is answered with.
pub type Answer = Result<Json, RpcError>;

/// One JSON-RPC message.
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

/// The error that a response carries.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} ({code})")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Json>,
}

impl Message {
    /// Reads a message. The error is the one to answer it with.
    pub fn read(message: &Json) -> Result<Self, RpcError> {
        if message.get_str("jsonrpc").as_deref() != Some("2.0") {
            return Err(invalid(r#"it must be an object with "jsonrpc": "2.0""#));
        }
        if let Some(key) = case_variant(message, &ENVELOPE_KEYS) {
            let problem = format!("the key {key:?} differs from a protocol key only in case");
            return Err(invalid(&problem));
        }

        let id = message.get("id");
        let method = message.get("method");
        let result = message.get("result");
        let error = message.get("error");

        match (method, result, error) {
            (Some(method), None, None) => Self::read_request(id, &method, message.get("params")),
            (None, Some(result), None) => Self::read_result(id, result),
            (None, None, Some(error)) => Self::read_error(id, &error),
            _ => Err(invalid(
                "it must have exactly one of method, result and error",
            )),
        }
    }

    /// Reads a request, or a notification if there is no id.
    fn read_request(
        id: Option<Json>,
        method: &Json,
        params: Option<Json>,
    ) -> Result<Self, RpcError> {
        let Some(method) = method.as_str() else {
            return Err(invalid("the method must be a string"));
        };
        let method = method.into_owned();

        let params = match params {
            Some(params) if !params.is_null() => params,
            _ => Json::default(),
        };
        if !params.is_object() {
            return Err(invalid("params must be an object"));
        }

        let Some(id) = id else {
            return Ok(Self::Notification { method, params });
        };
        if !matches!(id.kind(), Kind::String | Kind::Number) {
            return Err(invalid("the id must be a string or a number"));
        }
        Ok(Self::Request { id, method, params })
    }

    fn read_result(id: Option<Json>, result: Json) -> Result<Self, RpcError> {
        let Some(id) = id else {
            return Err(invalid("a result needs an id"));
        };

        Ok(Self::Response {
            id,
            answer: Ok(result),
        })
    }

    fn read_error(id: Option<Json>, error: &Json) -> Result<Self, RpcError> {
        let Some(error) = RpcError::read(error) else {
            return Err(invalid("an error needs a code and a message"));
        };

        Ok(Self::Response {
            id: id.unwrap_or_else(|| Json::of(&())),
            answer: Err(error),
        })
    }

    /// The message as it is sent.
    pub fn to_json(&self) -> Json {
        let envelope = ObjectWriter::new().member("jsonrpc", "2.0");

        let message = match self {
            Self::Request { id, method, params } => envelope
                .member("id", id)
                .member("method", method)
                .member("params", params),
            Self::Notification { method, params } => {
                envelope.member("method", method).member("params", params)
            }
            Self::Response { id, answer } => match answer {
                Ok(result) => envelope.member("id", id).member("result", result),
                Err(error) => envelope.member("id", id).member("error", &error.to_json()),
            },
        };
        message.finish()
    }
}

fn invalid(problem: &str) -> RpcError {
    RpcError::new(INVALID_REQUEST, format!("Invalid message: {problem}"))
}

impl RpcError {
    /// An error with no data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// The error for params that do not fit the method.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    /// The error for an unknown method.
    pub fn method_not_found() -> Self {
        Self::new(METHOD_NOT_FOUND, "Method not found")
    }

    /// The same error with this `data` member.
    #[must_use]
    pub fn with_data(self, data: Json) -> Self {
        Self {
            data: Some(data),
            ..self
        }
    }

    /// Reads the `error` member of a response. It needs an integer code and a message.
    pub fn read(error: &Json) -> Option<Self> {
        Some(Self {
            code: error.get("code")?.as_i64()?,
            message: error.get_str("message")?.into(),
            data: error.get("data"),
        })
    }

    /// The `error` member of a response.
    pub fn to_json(&self) -> Json {
        object! { "code" => self.code, "message" => self.message, "data" => self.data }
    }
}

/// Finds a key of `object` that is not one of `keys`, but that a parser which ignores case would
/// take for one.
pub fn case_variant(object: &Json, keys: &[&str]) -> Option<String> {
    for name in object.keys() {
        let is_exact = keys.contains(&name.as_ref());
        if !is_exact && keys.iter().any(|key| equal_ignoring_case(&name, key)) {
            return Some(name.into_owned());
        }
    }
    None
}

fn equal_ignoring_case(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }

    // Going through upper case folds the long s and the Kelvin sign as Go's decoder does.
    left.to_uppercase().to_lowercase() == right.to_uppercase().to_lowercase()
}
