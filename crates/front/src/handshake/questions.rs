//! Requests that the gateway makes of a client, and their answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use byleave_wire::rpc::{Answer, REFUSED};
use byleave_wire::{Json, Message, RpcError, object};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::frame::Frame;
use crate::link::Link;

const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Questions {
    open: Mutex<HashMap<i64, oneshot::Sender<Answer>>>,
    asked: AtomicI64,
}

/// Withdraws the question if it is still open when its asker stops waiting.
struct Asked<'a> {
    questions: &'a Questions,
    link: &'a Link,
    id: i64,
}

impl Questions {
    /// The outer error means that the client gave no answer. The inner one is its answer.
    pub async fn ask(&self, link: &Link, method: String, params: Json) -> Result<Answer, RpcError> {
        let unanswered = RpcError::new(
            REFUSED,
            format!("The client did not answer the request {method}"),
        );
        let id = self.asked.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answer) = oneshot::channel();
        self.open.lock().insert(id, sender);
        let _asked = Asked {
            questions: self,
            link,
            id,
        };
        if !link.outbox.send(Frame::of(&Message::Request {
            id: Json::of(&id),
            method,
            params,
        })) {
            return Err(unanswered);
        }
        tokio::select! {
            // An answer must not carry on a call whose caller has left.
            biased;
            () = link.connection.gone.cancelled() => Err(unanswered),
            answer = tokio::time::timeout(PATIENCE, answer) => answer.ok().and_then(Result::ok).ok_or(unanswered),
        }
    }

    /// An answer to no open question is dropped.
    pub fn settle(&self, id: &Json, answer: Answer) {
        if let Some(asker) = id.as_i64().and_then(|id| self.open.lock().remove(&id)) {
            let _ = asker.send(answer);
        }
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.questions.open.lock().remove(&self.id).is_some() {
            self.link.outbox.notify(
                "notifications/cancelled",
                object! { "requestId" => self.id },
            );
        }
    }
}
