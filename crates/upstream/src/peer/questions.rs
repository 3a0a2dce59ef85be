//! Requests from an older server: pings, and questions for the client of a running call.

use std::sync::Arc;

use byleave_wire::mcp::{META, META_RELATED_TASK};
use byleave_wire::questions::capability_for;
use byleave_wire::rpc::METHOD_NOT_FOUND;
use byleave_wire::{Json, RpcError};

use super::{Peer, without_meta};

/// A request that an older server makes of the client: for elicitation, sampling or roots.
pub struct Question {
    pub id: Json,
    pub method: String,
    pub params: Json,
}

/// Why a question does not reach a client.
#[derive(Debug, thiserror::Error)]
pub enum QuestionRefusal {
    #[error("the session is not open to requests")]
    Stateless,
    #[error("the method is unknown")]
    UnknownMethod,
    #[error("the map does not list it in this server's `may_request`")]
    NotGranted,
    #[error("no call is waiting")]
    NoCall,
    #[error("several agents are using this server, and it does not say whose call asks")]
    Ambiguous,
    #[error("this kind of request has no way to ask")]
    CallCannotAsk,
    #[error("too many questions are waiting")]
    TooMany,
    #[error("the client does not support it")]
    Unsupported,
}

impl Peer {
    /// Answers a question with an error that says why it goes no further.
    pub fn refuse_question(self: &Arc<Self>, id: Json, refusal: QuestionRefusal) {
        let message = format!("byleave cannot pass this on: {refusal}");
        self.respond(id, Err(RpcError::new(METHOD_NOT_FOUND, message)));
    }

    /// `owner` is the call in whose own HTTP response the request came.
    pub(super) fn receive_request(self: &Arc<Self>, request: Question, owner: Option<u64>) {
        let id = request.id.clone();

        if request.method == "ping" {
            self.respond(id, Ok(Json::default()));
        } else if let Err(refusal) = self.pass_on(request, owner) {
            self.refuse_question(id, refusal);
        }
    }

    fn pass_on(&self, mut question: Question, owner: Option<u64>) -> Result<(), QuestionRefusal> {
        if self.is_stateless() {
            return Err(QuestionRefusal::Stateless);
        }
        let capability = capability_for(&question.method).ok_or(QuestionRefusal::UnknownMethod)?;
        if !self.context.capabilities.has(capability) {
            return Err(QuestionRefusal::NotGranted);
        }

        let mut calls = self.calls.lock();
        let call_id = if let Some(task_id) = related_task(&question.params) {
            calls
                .call_awaiting_task(&task_id)
                .ok_or(QuestionRefusal::NoCall)?
        } else if let Some(owner) = owner {
            owner
        } else {
            calls.call_for_question()?
        };
        let entry = calls.entry(call_id).ok_or(QuestionRefusal::CallCannotAsk)?;

        // The caller never learns that its call ran as a task.
        question.params = without_meta(&question.params, META_RELATED_TASK);
        entry.ask(question)
    }
}

fn related_task(params: &Json) -> Option<Json> {
    params.get(META)?.get(META_RELATED_TASK)?.get("taskId")
}
