//! One request, from its sending until its answer. Dropping it earlier cancels it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use byleave_wire::rpc::{Answer, INTERNAL_ERROR};
use byleave_wire::{Json, Message, ObjectWriter, RpcError, object};
use futures_util::future::BoxFuture;

use super::calls::{Audience, Question, Slot, Task};
use super::{Link, Peer};
use crate::error::Fault;
use crate::http::Post;

pub struct Call {
    peer: Arc<Peer>,
    id: u64,
    /// Over HTTP, the caller's own task posts the request and reads the reply.
    delivery: Option<BoxFuture<'static, Result<Option<Answer>, Fault>>>,
    /// Whether the server may be working on it.
    is_running: bool,
}

pub enum Step {
    Answered(Answer),
    /// The server waits for these to be answered.
    Asked(Vec<Question>),
}

impl Peer {
    /// Takes an id for a request, which [`Call::send`] then sends.
    pub fn call(self: &Arc<Self>, audience: Audience) -> Result<Call, Fault> {
        let mut calls = self.calls.lock();
        if let Some(why) = self.ended.get() {
            return Err(Fault::Expired(why.clone()));
        }
        Ok(Call {
            peer: Arc::clone(self),
            id: calls.open(audience)?,
            delivery: None,
            is_running: false,
        })
    }
}

impl Call {
    pub fn id(&self) -> u64 {
        self.id
    }

    /// `post` holds what HTTP needs besides the body.
    pub fn send(&mut self, method: &str, params: &Json, post: Post) -> Result<(), Fault> {
        self.send_written(method, |writer| writer.members_of(params, &[]), post)
    }

    /// The params are written straight into the message, so that large arguments are copied once.
    pub fn send_written(
        &mut self,
        method: &str,
        params: impl FnOnce(ObjectWriter) -> ObjectWriter,
        post: Post,
    ) -> Result<(), Fault> {
        let envelope = ObjectWriter::new()
            .member("jsonrpc", "2.0")
            .member("id", &self.id)
            .member("method", method);
        let mut line = envelope.object("params", params).into_line();
        line.push(b'\n');
        match &self.peer.link {
            Link::Pipe(outbox) => outbox.push_request(self.id, line, post.origin)?,
            Link::Http(_) => {
                let post = Post {
                    body: line.into(),
                    ..post
                };
                self.delivery = Some(Box::pin(Arc::clone(&self.peer).deliver(self.id, post)));
            }
        }
        self.is_running = true;
        Ok(())
    }

    pub async fn step(&mut self) -> Result<Step, Fault> {
        let step = poll_fn(|context| self.poll(context)).await;
        self.is_running = matches!(step, Ok(Step::Asked(_)) | Err(Fault::Lost(_)));
        step
    }

    /// The answer to a call whose audience answers no questions.
    pub async fn answer(&mut self) -> Result<Answer, Fault> {
        loop {
            if let Step::Answered(answer) = self.step().await? {
                return Ok(answer);
            }
        }
    }

    /// Drops the call without telling the server, as a handshake requires.
    pub fn forget(mut self) {
        self.is_running = false;
    }

    /// Takes the request back if it still waits for a pipe, and says whether it did.
    pub fn take_back(&self) -> bool {
        match &self.peer.link {
            Link::Pipe(outbox) => outbox.take_back(self.id),
            Link::Http(_) => false,
        }
    }

    pub fn wait_for_task(&self, task: Task) {
        self.change(|slot| slot.task = Some(task));
    }

    /// Until it is resumed, the call has nobody to notify. `questions` are refused if that never happens.
    pub fn park(&self, questions: Vec<Question>) {
        self.change(|slot| {
            (slot.is_parked, slot.audience.events) = (true, None);
            slot.questions.splice(..0, questions);
        });
    }

    /// Returns the questions that have been answered. The others still wait.
    pub fn resume(
        &self,
        audience: Audience,
        is_answered: impl Fn(&Question) -> bool,
    ) -> Vec<Question> {
        let mut answered = Vec::new();
        self.change(|slot| {
            (slot.is_parked, slot.audience) = (false, audience);
            answered.extend(
                slot.questions
                    .extract_if(.., |question| is_answered(question)),
            );
        });
        answered
    }

    fn change(&self, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = self.peer.calls.lock().slot(self.id) {
            change(slot);
        }
    }

    fn poll(&mut self, context: &mut Context) -> Poll<Result<Step, Fault>> {
        if let Some(delivery) = &mut self.delivery
            && let Poll::Ready(delivered) = delivery.as_mut().poll(context)
        {
            self.delivery = None;
            if let Some(outcome) = delivered.transpose() {
                return Poll::Ready(outcome.map(Step::Answered));
            }
        }
        let mut step = Poll::Pending;
        self.change(|slot| match slot.outcome.take() {
            Some(outcome) => step = Poll::Ready(outcome.map(Step::Answered)),
            None if slot.questions.is_empty() => slot.waker = Some(context.waker().clone()),
            None => step = Poll::Ready(Ok(Step::Asked(std::mem::take(&mut slot.questions)))),
        });
        step
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let peer = &self.peer;
        let is_abandoned = self.is_running && !self.take_back();
        let Some(slot) = peer.calls.lock().close(self.id, is_abandoned) else {
            return;
        };
        // In the stateless revision, closing the connection says it.
        if is_abandoned && peer.is_open() && !(peer.is_stateless() && peer.conversation().is_some())
        {
            let params = object! { "requestId" => self.id };
            peer.post(Message::Notification {
                method: "notifications/cancelled".into(),
                params,
            });
            if let Some(task) = slot.task {
                peer.post_request("tasks/cancel", object! { "taskId" => task.id });
            }
        }
        for question in slot.questions {
            peer.respond(
                question.id,
                Err(RpcError::new(
                    INTERNAL_ERROR,
                    "The call ended before this was answered",
                )),
            );
        }
    }
}
