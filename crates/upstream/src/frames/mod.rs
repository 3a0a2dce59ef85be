//! Cutting a stream of bytes into messages, in bounded memory. No I/O.

mod events;
mod lines;
mod outline;

use byleave_wire::rpc::{INVALID_REQUEST, PARSE_ERROR};
use byleave_wire::{Json, JsonError, Kind, RpcError};
use bytes::Bytes;

pub use events::{Event, EventKind, Events};
pub use lines::Lines;
use outline::Outline;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// The most that is reserved on a guess.
const LARGEST_GUESS: usize = 4 << 20;

/// The bytes of one message.
pub type Frame = Result<Bytes, Oversized>;

/// A message past the limit, of which only the outline was kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Oversized {
    outline: Vec<u8>,
}

pub fn parse(frame: &Frame) -> Result<Json, JsonError> {
    frame
        .clone()
        .map_err(|_| JsonError::TooLarge)
        .and_then(Json::parse)
}

/// The top level of a message that cannot be read whole, with each nested or long value replaced.
/// That is enough to tell whose message it is.
pub fn outline_of(frame: &Frame) -> Option<Json> {
    let outline = match frame {
        Ok(bytes) => Outline::of(bytes).finish(),
        Err(oversized) => oversized.outline.clone(),
    };
    Json::parse(outline).ok()
}

/// What a client is told of a message that cannot be parsed.
pub fn refusal_of(problem: &JsonError) -> RpcError {
    let is_garbled = matches!(problem, JsonError::Syntax(_) | JsonError::NotUtf8);
    RpcError::new(
        if is_garbled {
            PARSE_ERROR
        } else {
            INVALID_REQUEST
        },
        format!("Refused: {problem}"),
    )
}

/// The id under which a client's unreadable message is refused.
pub fn id_to_refuse(message: &Json) -> Option<Json> {
    // The id of an answer is ours. An error under it would fail whichever request of the client's has the same.
    let is_answer = !message.has("method") && (message.has("result") || message.has("error"));
    message
        .get("id")
        .filter(|id| !is_answer && matches!(id.kind(), Kind::String | Kind::Number))
}

/// Joins the pieces of one message after another. A message that comes in one piece is not copied.
pub struct Collector {
    limit: usize,
    /// The likely size of the next message that comes in several pieces.
    expected: usize,
    collected: Collected,
}

enum Collected {
    One(Bytes),
    Several(Vec<u8>),
    TooMuch(Outline),
}

impl Collector {
    pub fn new(limit: usize, expected: usize) -> Self {
        Self {
            limit,
            expected: expected.min(limit),
            collected: Collected::One(Bytes::new()),
        }
    }

    pub fn push(&mut self, piece: Bytes) {
        match &mut self.collected {
            _ if piece.is_empty() => {}
            Collected::TooMuch(outline) => outline.push(&piece),
            Collected::One(first) if first.len() + piece.len() > self.limit => {
                self.collected = Collected::too_much(first, &piece);
            }
            Collected::Several(joined) if joined.len() + piece.len() > self.limit => {
                self.collected = Collected::too_much(joined, &piece);
            }
            Collected::One(first) if first.is_empty() => *first = piece,
            Collected::One(first) => {
                let mut joined = Vec::with_capacity(self.expected.max(first.len() + piece.len()));
                joined.extend_from_slice(first);
                joined.extend_from_slice(&piece);
                self.collected = Collected::Several(joined);
            }
            Collected::Several(joined) => joined.extend_from_slice(&piece),
        }
    }

    pub fn is_oversized(&self) -> bool {
        matches!(self.collected, Collected::TooMuch(_))
    }

    pub fn take(&mut self) -> Frame {
        let bytes = match std::mem::replace(&mut self.collected, Collected::One(Bytes::new())) {
            Collected::One(bytes) => bytes,
            Collected::Several(joined) => {
                self.expected = (joined.len() + joined.len() / 16).min(LARGEST_GUESS);
                joined.into()
            }
            Collected::TooMuch(outline) => {
                return Err(Oversized {
                    outline: outline.finish(),
                });
            }
        };
        Ok(if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.slice(BYTE_ORDER_MARK.len()..)
        } else {
            bytes
        })
    }
}

impl Collected {
    fn too_much(start: &[u8], next: &[u8]) -> Self {
        let mut outline = Outline::of(start);
        outline.push(next);
        Self::TooMuch(outline)
    }
}
