//! An older server asks in the middle of a call. The call is parked, and the question returned as `input_required`.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use byleave_wire::rpc::Answer;
use byleave_wire::{Digest, Json, Message, ObjectWriter, RpcError, object, random_id};
use parking_lot::Mutex;

use super::{Session, audience_of};
use crate::Outgoing;
use crate::error::Fault;
use crate::peer::{Call, Caller, Question};

pub const REQUEST_STATE: &str = "requestState";
pub const INPUT_RESPONSES: &str = "inputResponses";

/// By request state. Parked calls count as calls in flight, which bounds them.
#[derive(Default)]
pub struct Lot(Mutex<HashMap<String, Parked>>);

struct Parked {
    call: Call,
    caller: Caller,
    since: Instant,
}

impl Lot {
    pub fn park(&self, call: Call, questions: Vec<Question>, request: &Outgoing) -> Json {
        let by_key: BTreeMap<_, _> = questions
            .iter()
            .map(|question| (key_of(question), question))
            .collect();
        let requests = by_key
            .into_iter()
            .fold(ObjectWriter::new(), |requests, (key, question)| {
                requests.member(
                    &key,
                    &object! { "method" => question.method, "params" => question.params },
                )
            });
        call.park(questions);
        let state = random_id();
        let result = input_required(requests, &state);
        self.0.lock().insert(
            state,
            Parked {
                call,
                caller: Caller::named(request.caller),
                since: Instant::now(),
            },
        );
        result
    }

    fn take(&self, state: &str, caller: Caller) -> Option<Call> {
        let mut parked = self.0.lock();
        parked.get(state).filter(|parked| parked.caller == caller)?;
        parked.remove(state).map(|parked| parked.call)
    }
}

impl Session {
    pub fn abandon(&self, state: &str) {
        self.parked.0.lock().remove(state);
    }

    pub fn abandon_older_than(&self, age: Duration) {
        self.parked
            .0
            .lock()
            .retain(|_, parked| parked.since.elapsed() < age);
    }

    /// Gives the server its answers. A question that has none is asked again.
    pub(super) async fn resume(&self, state: &str, request: &Outgoing<'_>) -> Result<Call, Fault> {
        let call = self.parked.take(state, Caller::named(request.caller));
        let call =
            call.ok_or_else(|| Fault::Lost("the server no longer waits for this answer".into()))?;
        let responses = request.params.get(INPUT_RESPONSES).unwrap_or_default();
        let is_answered = |question: &Question| responses.has(&key_of(question));
        let mut answered = call.resume(audience_of(request), is_answered);

        let mut has_begun = false;
        while let Some(question) = answered.first() {
            let response = Message::Response {
                id: question.id.clone(),
                answer: answer_in(responses.get(&key_of(question)).unwrap_or_default()),
            };

            if let Err(fault) = self.peer.tell(&response, request.origin()).await {
                // Dropping the call cancels it, and refuses the questions that are put back here.
                call.park(answered);
                return match fault {
                    Fault::Withdrawn if !has_begun => Err(Fault::Withdrawn),
                    fault => Err(fault.after_start()),
                };
            }

            has_begun = true;
            answered.remove(0);
        }
        Ok(call)
    }
}

/// An older client may refuse a question with an error, which stands in `inputResponses` as `{"error": …}`.
pub fn answer_in(response: Json) -> Answer {
    response
        .get("error")
        .and_then(|error| RpcError::read(&error))
        .map_or(Ok(response), Err)
}

pub fn input_required(requests: ObjectWriter, state: &str) -> Json {
    object! { "resultType" => "input_required", "inputRequests" => requests.finish(), REQUEST_STATE => state }
}

/// The id itself is the server's own text, and may be of any length.
fn key_of(question: &Question) -> String {
    format!("{:.16}", Digest::of(question.id.bytes()))
}
