//! From a client's bytes to its messages, or to the reason why they are refused.

use byleave_wire::frames::{Frame, id_to_refuse, outline_of, parse, refusal_of};
use byleave_wire::rpc::INVALID_REQUEST;
use byleave_wire::{Json, Kind, Message, RpcError};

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
        match parse(received) {
            Err(problem) => Self::One(Err(Refusal::of_unreadable(
                &outline_of(received).unwrap_or_default(),
                refusal_of(&problem),
            ))),
            Ok(json) if json.kind() != Kind::Array => Self::One(read_message(&json)),
            Ok(batch) if (1..=MAX_BATCH).contains(&batch.items().count()) => {
                Self::Batch(batch.items().map(|member| read_message(&member)).collect())
            }
            Ok(_) => Self::One(Err(Refusal::invalid(format!(
                "A batch holds from 1 to {MAX_BATCH} messages"
            )))),
        }
    }

    /// Turns all of it away.
    pub fn refusal(self, error: RpcError) -> Refusal {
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
