//! From a client's bytes to its messages, or to the reason why they are refused.

use byleave_upstream::frames::{Frame, outline_of};
use byleave_wire::rpc::{INVALID_REQUEST, PARSE_ERROR};
use byleave_wire::{Json, JsonError, Kind, Message, RpcError};

const MAX_BATCH: usize = 1_000;

/// The contents of one line or one HTTP body.
pub enum Parcel {
    One(Result<Message, Refusal>),
    Batch(Vec<Result<Message, Refusal>>),
}

/// A message that is turned away before it reaches the gateway.
pub struct Refusal {
    pub id: Option<Json>,
    /// Empty when it could not be read.
    pub method: String,
    pub error: RpcError,
}

impl Parcel {
    pub fn read(received: &Frame) -> Self {
        match received.clone().map_or(Err(JsonError::TooLarge), Json::parse) {
            Err(problem) => {
                let is_garbled = matches!(problem, JsonError::Syntax(_) | JsonError::NotUtf8);
                let code = if is_garbled { PARSE_ERROR } else { INVALID_REQUEST };
                let error = RpcError::new(code, format!("Refused: {problem}"));
                Self::One(Err(Refusal::of_unreadable(&outline_of(received).unwrap_or_default(), error)))
            }
            Ok(json) if json.kind() != Kind::Array => Self::One(read_message(&json)),
            Ok(batch) if (1..=MAX_BATCH).contains(&batch.items().count()) => {
                Self::Batch(batch.items().map(|member| read_message(&member)).collect())
            }
            Ok(_) => Self::One(Err(Refusal::invalid(format!("A batch holds from 1 to {MAX_BATCH} messages")))),
        }
    }

    /// Turns all of it away.
    pub fn refusal(self, error: RpcError) -> Refusal {
        match self {
            Self::One(Ok(Message::Request { id, method, .. })) => Refusal { id: Some(id), method, error },
            Self::One(Ok(Message::Notification { method, .. })) => Refusal { id: None, method, error },
            Self::One(Err(refusal)) => refusal,
            Self::One(Ok(Message::Response { .. })) | Self::Batch(_) => Refusal::of_whole(error),
        }
    }
}

impl Refusal {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::of_whole(RpcError::new(INVALID_REQUEST, why))
    }

    /// One that is about no message in particular.
    pub fn of_whole(error: RpcError) -> Self {
        Self { id: None, method: String::new(), error }
    }

    fn of_unreadable(message: &Json, error: RpcError) -> Self {
        // The id of an answer is ours. An error under it would fail whichever request of the client's has the same.
        let is_answer = !message.has("method") && (message.has("result") || message.has("error"));
        let id = message.get("id").filter(|id| !is_answer && matches!(id.kind(), Kind::String | Kind::Number));
        Self { id, method: message.get_str("method").unwrap_or_default().into(), error }
    }
}

fn read_message(json: &Json) -> Result<Message, Refusal> {
    Message::read(json).map_err(|error| Refusal::of_unreadable(json, error))
}
