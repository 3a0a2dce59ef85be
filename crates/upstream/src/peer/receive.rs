//! Reading a server's messages, and giving each response to the call that it answers.

use std::sync::Arc;

use byleave_wire::frames::{Frame, outline_of, parse};
use byleave_wire::rpc::{Answer, INVALID_REQUEST};
use byleave_wire::{Json, JsonError, Message, RpcError};

use super::{Peer, Question, read_call_id};
use crate::error::Fault;
use crate::http::ResponseStream;

/// Output that is not MCP is quoted in the diagnostics only up to this size.
const MAX_QUOTED_BYTES: usize = 4096;

/// The call whose HTTP response is being read. Its answer goes straight to it.
struct PostedCall {
    id: u64,
    stream: ResponseStream,
    outcome: Option<Result<Answer, Fault>>,
}

/// Gives the messages of one frame to their calls.
struct Router<'a> {
    peer: &'a Arc<Peer>,
    /// `None` on a stream that all calls share.
    posted: Option<&'a mut PostedCall>,
}

impl Peer {
    /// Takes a frame from a stream that all calls share.
    pub(super) fn receive(self: &Arc<Self>, frame: Frame) {
        Router {
            peer: self,
            posted: None,
        }
        .read(&frame);
    }

    /// Takes a frame from the HTTP response to the call `id`, and returns its answer if this is it.
    pub(super) fn receive_in_response(
        self: &Arc<Self>,
        frame: Frame,
        id: u64,
        stream: ResponseStream,
    ) -> Result<Option<Answer>, Fault> {
        let mut posted = PostedCall {
            id,
            stream,
            outcome: None,
        };

        Router {
            peer: self,
            posted: Some(&mut posted),
        }
        .read(&frame);
        posted.outcome.transpose()
    }
}

impl Router<'_> {
    /// The call that every message on this stream belongs to, if there is one.
    fn owner(&self) -> Option<u64> {
        match &self.posted {
            Some(posted) if posted.stream == ResponseStream::Original => Some(posted.id),
            _ => None,
        }
    }

    fn read(&mut self, frame: &Frame) {
        match parse(frame) {
            Ok(batch) if batch.items().any(|item| item.has("jsonrpc")) => {
                for message in batch.items() {
                    self.route(&message);
                }
            }
            Ok(message) => self.route(&message),
            // The key is the server's own text, which an error must not carry past the filters.
            Err(JsonError::DuplicateKey(_)) => {
                self.reject(frame, "a key appears twice in one object")
            }
            Err(error) => self.reject(frame, &error.to_string()),
        }
    }

    fn route(&mut self, message: &Json) {
        let owner = self.owner();

        match Message::read(message) {
            Ok(Message::Response { id, answer }) => {
                let call = if id.is_null() {
                    owner.or_else(|| self.peer.calls.lock().only_waiting_call())
                } else {
                    read_call_id(&id)
                };
                self.settle(call, Ok(answer));
            }
            Ok(Message::Notification { method, params }) => {
                self.peer.receive_notification(method, params, owner);
            }
            Ok(Message::Request { id, method, params }) => {
                self.peer
                    .receive_request(Question { id, method, params }, owner);
            }
            Err(_) => self.reject(&Ok(message.to_bytes()), "it is not valid JSON-RPC"),
        }
    }

    /// Fails the one call that an unreadable message was meant for, or else reports the message.
    fn reject(&mut self, frame: &Frame, why: &str) {
        let outline = outline_of(frame).unwrap_or_default();

        // A server may print any JSON. An `id` counts only if the rest looks like the protocol.
        let is_protocol = outline.has("jsonrpc") || outline.has("result");
        let id = if is_protocol { outline.get("id") } else { None };

        if outline.has("method") {
            if let Some(id) = id {
                self.peer
                    .respond(id, Err(RpcError::new(INVALID_REQUEST, why)));
                return;
            }
        } else if let Some(call) = self.owner().or_else(|| read_call_id(id.as_ref()?)) {
            self.settle(Some(call), Err(Fault::Malformed(why.into())));
            return;
        }

        match frame {
            Ok(output) if !is_protocol && output.len() <= MAX_QUOTED_BYTES => {
                let output = String::from_utf8_lossy(output);
                self.peer
                    .report(&format!("skipped output that is not MCP: {output}"));
            }
            _ => self.peer.report(&format!("skipped a message: {why}")),
        }
    }

    fn settle(&mut self, call: Option<u64>, outcome: Result<Answer, Fault>) {
        if let Some(posted) = &mut self.posted {
            if call == Some(posted.id) {
                posted.outcome = Some(outcome);
                return;
            }

            // The response to one request must never answer another.
            if posted.stream == ResponseStream::Original {
                posted.outcome = Some(Err(Fault::Malformed("it has another request's id".into())));
                return;
            }
        }

        if let Some(call) = call {
            self.peer.calls.lock().settle(call, outcome);
        }
    }
}
