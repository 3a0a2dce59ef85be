//! One JSON-RPC request, from its sending until its answer.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use byleave_wire::rpc::{Answer, INTERNAL_ERROR};
use byleave_wire::{Json, Message, ObjectWriter, RpcError, object};
use futures_util::future::BoxFuture;

use super::call_table::{AwaitedTask, Recipient};
use super::{Channel, Peer, Question};
use crate::error::Fault;
use crate::http::SendOptions;

/// A request to a server. Dropping it before its answer cancels it.
pub struct RpcCall {
    peer: Arc<Peer>,
    id: u64,
    /// Over HTTP, the task that waits for the call also posts it and reads the response.
    http_exchange: Option<BoxFuture<'static, Result<Option<Answer>, Fault>>>,
    /// Whether the server may be working on it.
    is_running: bool,
}

/// What the server has done with a call.
pub enum CallEvent {
    Answered(Answer),
    /// It waits for these questions to be answered.
    Asked(Vec<Question>),
}

impl Peer {
    /// Takes an id for a request, which [`RpcCall::send`] then sends.
    pub fn open_call(self: &Arc<Self>, recipient: Recipient) -> Result<RpcCall, Fault> {
        // The lock is taken first, so that `end` cannot miss this call when it fails them all.
        let mut calls = self.calls.lock();
        if let Some(why) = self.ended.get() {
            return Err(Fault::Expired(why.clone()));
        }

        Ok(RpcCall {
            peer: Arc::clone(self),
            id: calls.open(recipient)?,
            http_exchange: None,
            is_running: false,
        })
    }
}

impl RpcCall {
    /// The request's JSON-RPC id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Hands the request to the transport, which writes it once its permission has been checked.
    pub fn send(&mut self, method: &str, params: &Json, options: SendOptions) -> Result<(), Fault> {
        self.send_with(method, |writer| writer.members_of(params, &[]), options)
    }

    /// As `send`, but the params are written straight into the message.
    ///
    /// Large arguments are thus copied only once.
    pub fn send_with(
        &mut self,
        method: &str,
        write_params: impl FnOnce(ObjectWriter) -> ObjectWriter,
        options: SendOptions,
    ) -> Result<(), Fault> {
        let mut line = ObjectWriter::new()
            .member("jsonrpc", "2.0")
            .member("id", &self.id)
            .member("method", method)
            .object("params", write_params)
            .into_line();
        line.push(b'\n');

        match &self.peer.channel {
            Channel::Pipe(outbox) => outbox.push_request(self.id, line, options.origin)?,
            Channel::Http(_) => {
                let exchange = Arc::clone(&self.peer).post_request(self.id, line.into(), options);
                self.http_exchange = Some(Box::pin(exchange));
            }
        }

        self.is_running = true;
        Ok(())
    }

    /// Waits until the server answers the call, or asks something.
    pub async fn next_event(&mut self) -> Result<CallEvent, Fault> {
        let event = poll_fn(|context| self.poll_event(context)).await;
        self.is_running = matches!(event, Ok(CallEvent::Asked(_)) | Err(Fault::Lost(_)));
        event
    }

    /// Waits for the answer to a call whose recipient takes no questions.
    pub async fn answer(&mut self) -> Result<Answer, Fault> {
        loop {
            if let CallEvent::Answered(answer) = self.next_event().await? {
                return Ok(answer);
            }
        }
    }

    /// Drops the call without cancelling it. The protocol forbids cancelling a handshake.
    pub fn forget(mut self) {
        self.is_running = false;
    }

    /// Takes the request back if it still waits for a pipe, and says whether it did.
    pub fn take_back(&self) -> bool {
        match &self.peer.channel {
            Channel::Pipe(outbox) => outbox.take_back(self.id),
            Channel::Http(_) => false,
        }
    }

    /// Makes this the call that gets a task's questions and progress.
    pub fn wait_for_task(&self, task: AwaitedTask) {
        if let Some(entry) = self.peer.calls.lock().entry(self.id) {
            entry.task = Some(task);
        }
    }

    /// Sets the call aside while its caller is asked. It has nobody to notify until it is resumed.
    ///
    /// If it never is, `questions` are answered with an error.
    pub fn park(&self, questions: Vec<Question>) {
        if let Some(entry) = self.peer.calls.lock().entry(self.id) {
            entry.is_parked = true;
            entry.recipient.events = None;
            entry.questions.splice(..0, questions);
        }
    }

    /// Takes the call up again, and returns the questions that have been answered.
    ///
    /// The others still wait.
    pub fn resume(
        &self,
        recipient: Recipient,
        is_answered: impl Fn(&Question) -> bool,
    ) -> Vec<Question> {
        let mut calls = self.peer.calls.lock();
        let Some(entry) = calls.entry(self.id) else {
            return Vec::new();
        };

        entry.is_parked = false;
        entry.recipient = recipient;
        let answered = entry
            .questions
            .extract_if(.., |question| is_answered(question));
        answered.collect()
    }

    fn poll_event(&mut self, context: &mut Context) -> Poll<Result<CallEvent, Fault>> {
        if let Some(exchange) = &mut self.http_exchange
            && let Poll::Ready(outcome) = exchange.as_mut().poll(context)
        {
            self.http_exchange = None;
            if let Some(answer) = outcome? {
                return Poll::Ready(Ok(CallEvent::Answered(answer)));
            }
        }

        let mut calls = self.peer.calls.lock();
        let Some(entry) = calls.entry(self.id) else {
            return Poll::Pending;
        };

        if let Some(outcome) = entry.outcome.take() {
            return Poll::Ready(outcome.map(CallEvent::Answered));
        }
        if !entry.questions.is_empty() {
            let questions = std::mem::take(&mut entry.questions);
            return Poll::Ready(Ok(CallEvent::Asked(questions)));
        }

        entry.waker = Some(context.waker().clone());
        Poll::Pending
    }

    /// Tells the server that nobody waits for this call, or for its task.
    fn cancel(&self, task: Option<AwaitedTask>) {
        // Over stateless HTTP, closing the request's connection is the cancellation.
        if !self.peer.is_open() || self.peer.is_stateless_http() {
            return;
        }

        self.peer.send_in_background(Message::Notification {
            method: "notifications/cancelled".into(),
            params: object! { "requestId" => self.id },
        });
        if let Some(task) = task {
            self.peer
                .request_in_background("tasks/cancel", object! { "taskId" => task.id });
        }
    }
}

impl Drop for RpcCall {
    fn drop(&mut self) {
        let is_abandoned = self.is_running && !self.take_back();

        let mut calls = self.peer.calls.lock();
        let Some(entry) = calls.close(self.id) else {
            return;
        };
        if is_abandoned {
            calls.note_abandoned(&entry.recipient);
        }
        // Sending a message takes the lock again.
        drop(calls);

        if is_abandoned {
            self.cancel(entry.task);
        }
        for question in entry.questions {
            let error = RpcError::new(INTERNAL_ERROR, "The call ended before this was answered");
            self.peer.respond(question.id, Err(error));
        }
    }
}
