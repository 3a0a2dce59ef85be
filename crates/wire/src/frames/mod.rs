//! Cutting a stream of bytes into messages, in bounded memory.
//!
//! [`LineDecoder`] reads one message a line, [`EventDecoder`] reads server-sent events, and
//! [`Collector`] joins the pieces of a body. Each gives [`Frame`]s. A message past the size limit
//! is not kept, but its outline is, so that the request that it belongs to can be failed alone.

mod collector;
mod events;
mod lines;
mod outline;
#[cfg(feature = "line-reader")]
mod reader;

use bytes::Bytes;

pub use collector::Collector;
pub use events::{Event, EventDecoder, EventKind};
pub use lines::LineDecoder;
use outline::Outline;
#[cfg(feature = "line-reader")]
pub use reader::LineReader;

use crate::rpc::{INVALID_REQUEST, PARSE_ERROR};
use crate::{Json, JsonError, Kind, RpcError};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The bytes of one message, or what is left of one that was too large.
pub type Frame = Result<Bytes, Oversized>;

/// A message past the limit, of which only the outline was kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Oversized {
    outline: Vec<u8>,
}

/// Reads a frame as strict JSON.
pub fn parse(frame: &Frame) -> Result<Json, JsonError> {
    match frame {
        Ok(bytes) => Json::parse(bytes.clone()),
        Err(_oversized) => Err(JsonError::TooLarge),
    }
}

/// The top level of a message that cannot be read whole, without its nested or long values.
///
/// That is enough to find its id and method.
pub fn outline_of(frame: &Frame) -> Option<Json> {
    let outline = match frame {
        Ok(bytes) => Outline::of(bytes).finish(),
        Err(oversized) => oversized.outline.clone(),
    };
    Json::parse(outline).ok()
}

/// The error that a client gets for a message that cannot be parsed.
pub fn refusal_of(problem: &JsonError) -> RpcError {
    let code = match problem {
        JsonError::Syntax(_) | JsonError::NotUtf8 => PARSE_ERROR,
        _ => INVALID_REQUEST,
    };
    RpcError::new(code, format!("Refused: {problem}"))
}

/// The id under which a client's unreadable message is refused, if it has a usable one.
pub fn id_to_refuse(message: &Json) -> Option<Json> {
    // The id of a response was chosen by byleave. An error under that id would fail whichever
    // request of the client's happens to have the same one.
    let is_response = !message.has("method") && (message.has("result") || message.has("error"));
    if is_response {
        return None;
    }

    let id = message.get("id")?;
    matches!(id.kind(), Kind::String | Kind::Number).then_some(id)
}

/// Whether nothing at all was received. An oversized frame is not empty.
fn is_empty(frame: &Frame) -> bool {
    frame.as_ref().is_ok_and(Bytes::is_empty)
}
