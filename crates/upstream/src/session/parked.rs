//! Calls that wait while their caller answers an older server's questions.
//!
//! An older server asks in the middle of a call. The call is parked, and its caller gets the
//! questions in an `input_required` result. The caller's next round brings the answers.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Digest, Json, Message, ObjectWriter, RpcError, object, random_id};
use parking_lot::Mutex;

use super::{ServerSession, recipient_of};
use crate::Outgoing;
use crate::error::Fault;
use crate::peer::{CallerId, Question, RpcCall};

/// The key that ties a later round to the result that asked for it.
pub const REQUEST_STATE: &str = "requestState";
/// The key under which a later round brings its answers.
pub const INPUT_RESPONSES: &str = "inputResponses";

/// A session's parked calls, by request state. They count as calls in flight, which bounds them.
#[derive(Default)]
pub struct ParkedCalls(Mutex<HashMap<String, ParkedCall>>);

struct ParkedCall {
    call: RpcCall,
    caller: CallerId,
    since: Instant,
}

impl ParkedCalls {
    /// Keeps a call, and returns the `input_required` result that holds its questions.
    pub fn park(&self, call: RpcCall, questions: Vec<Question>, request: &Outgoing) -> Json {
        let state = random_id();
        let result = input_required(&input_requests(&questions), &state);

        call.park(questions);
        let parked = ParkedCall {
            call,
            caller: CallerId::of(request.caller),
            since: Instant::now(),
        };
        self.0.lock().insert(state, parked);

        result
    }

    /// Cancels the call that is parked under this state.
    pub fn abandon(&self, state: &str) {
        self.0.lock().remove(state);
    }

    /// Cancels the calls that have been parked for this long.
    pub fn abandon_older_than(&self, age: Duration) {
        self.0
            .lock()
            .retain(|_, parked| parked.since.elapsed() < age);
    }

    /// Only the agent whose call it is can take it.
    fn take(&self, state: &str, caller: CallerId) -> Option<RpcCall> {
        let mut calls = self.0.lock();
        if calls.get(state)?.caller != caller {
            return None;
        }

        calls.remove(state).map(|parked| parked.call)
    }
}

impl ServerSession {
    /// Gives the server the answers that this round brings. A question with none is asked again.
    pub(super) async fn resume_parked(
        &self,
        state: &str,
        request: &Outgoing<'_>,
    ) -> Result<RpcCall, Fault> {
        let Some(call) = self.parked.take(state, CallerId::of(request.caller)) else {
            return Err(Fault::Lost(
                "the server no longer waits for this answer".into(),
            ));
        };

        let responses = request.params.get(INPUT_RESPONSES).unwrap_or_default();
        let is_answered = |question: &Question| responses.has(&key_of(question));
        let mut unsent = call.resume(recipient_of(request), is_answered);

        let mut has_sent_any = false;
        while let Some(question) = unsent.first() {
            let response = Message::Response {
                id: question.id.clone(),
                answer: read_response(responses.get(&key_of(question)).unwrap_or_default()),
            };

            if let Err(fault) = self.peer.send_message(&response, request.origin()).await {
                // Dropping the call cancels it, and refuses the questions that are put back here.
                call.park(unsent);
                return match fault {
                    Fault::Withdrawn if !has_sent_any => Err(Fault::Withdrawn),
                    fault => Err(fault.after_start()),
                };
            }

            has_sent_any = true;
            unsent.remove(0);
        }
        Ok(call)
    }
}

/// Reads one entry of `inputResponses`.
///
/// An older client may refuse a question with an error, which stands there as `{"error": …}`.
pub fn read_response(response: Json) -> Answer {
    match response
        .get("error")
        .and_then(|error| RpcError::read(&error))
    {
        Some(error) => Err(error),
        None => Ok(response),
    }
}

/// A result that asks the caller these questions, and names the round by `state`.
pub fn input_required(requests: &Json, state: &str) -> Json {
    object! {
        "resultType" => "input_required",
        "inputRequests" => requests,
        REQUEST_STATE => state,
    }
}

fn input_requests(questions: &[Question]) -> Json {
    // A server may use one id twice, and an object must not have one key twice.
    let mut by_key = BTreeMap::new();
    for question in questions {
        by_key.insert(key_of(question), question);
    }

    let mut requests = ObjectWriter::new();
    for (key, question) in by_key {
        let request = object! { "method" => question.method, "params" => question.params };
        requests = requests.member(&key, &request);
    }
    requests.finish()
}

/// A question's key is a digest of its id, because the id is the server's own text, of any length.
fn key_of(question: &Question) -> String {
    format!("{:.16}", Digest::of(question.id.bytes()))
}
