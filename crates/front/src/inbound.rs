//! From a client's bytes to its messages, or to the reason why they are refused.

use byleave_wire::frames::{Frame, id_to_refuse, outline_of, parse, refusal_of};
use byleave_wire::rpc::INVALID_REQUEST;
use byleave_wire::{Json, Kind, Message, RpcError};

const MAX_BATCH_LENGTH: usize = 1_000;

/// The contents of one line or one HTTP body.
pub enum Inbound {
    One(Result<Message, Refusal>),
    Batch(Vec<Result<Message, Refusal>>),
}

/// A message that is turned away before it reaches the proxy.
pub struct Refusal {
    /// `None` when the message has no id under which it can be answered.
    pub id: Option<Json>,
    /// Empty when it could not be read.
    pub method: String,
    pub error: RpcError,
}

impl Inbound {
    /// Reads a frame. What cannot be read becomes a refusal.
    pub fn read(frame: &Frame) -> Self {
        let json = match parse(frame) {
            Ok(json) => json,
            Err(problem) => {
                let outline = outline_of(frame).unwrap_or_default();
                return Self::One(Err(Refusal::of_unreadable(&outline, refusal_of(&problem))));
            }
        };

        if json.kind() != Kind::Array {
            return Self::One(read_message(&json));
        }

        if !(1..=MAX_BATCH_LENGTH).contains(&json.items().count()) {
            let why = format!("A batch holds from 1 to {MAX_BATCH_LENGTH} messages");
            return Self::One(Err(Refusal::invalid(why)));
        }
        Self::Batch(json.items().map(|member| read_message(&member)).collect())
    }

    /// Turns all of it away with this error, unless it was unreadable already.
    pub fn into_refusal(self, error: RpcError) -> Refusal {
        match self {
            Self::One(Ok(Message::Request { id, method, .. })) => Refusal {
                id: Some(id),
                method,
                error,
            },
            Self::One(Ok(Message::Notification { method, .. })) => Refusal {
                id: None,
                method,
                error,
            },
            Self::One(Err(refusal)) => refusal,
            Self::One(Ok(Message::Response { .. })) | Self::Batch(_) => Refusal::general(error),
        }
    }
}

impl Refusal {
    /// An "invalid request" error that is about no message in particular.
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::general(RpcError::new(INVALID_REQUEST, why))
    }

    /// A refusal that is about no message in particular.
    pub fn general(error: RpcError) -> Self {
        Self {
            id: None,
            method: String::new(),
            error,
        }
    }

    fn of_unreadable(message: &Json, error: RpcError) -> Self {
        Self {
            id: id_to_refuse(message),
            method: message.get_str("method").unwrap_or_default().into(),
            error,
        }
    }
}

fn read_message(json: &Json) -> Result<Message, Refusal> {
    Message::read(json).map_err(|error| Refusal::of_unreadable(json, error))
}
