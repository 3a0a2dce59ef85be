//! The requests that byleave makes of a client on a server's behalf, and the client's answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use byleave_wire::rpc::{Answer, REFUSED};
use byleave_wire::{Json, Message, RpcError, object};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::link::Link;
use crate::outbound::Outbound;

const ANSWER_TIMEOUT: Duration = Duration::from_mins(10);

/// The questions of one session that wait for an answer.
#[derive(Default)]
pub struct OpenQuestions {
    by_id: Mutex<HashMap<i64, oneshot::Sender<Answer>>>,
    last_id: AtomicI64,
}

/// Withdraws a question if it is still open when its asker stops waiting.
struct WithdrawOnDrop<'a> {
    questions: &'a OpenQuestions,
    link: &'a Link,
    id: i64,
}

impl OpenQuestions {
    /// Sends the client a request, and waits for its answer, which may itself be an error.
    ///
    /// The outer error means that the client gave no answer.
    pub async fn ask(&self, link: &Link, method: &str, params: Json) -> Result<Answer, RpcError> {
        let unanswered = || {
            let message = format!("The client did not answer the request {method}");
            RpcError::new(REFUSED, message)
        };

        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answer) = oneshot::channel();
        self.by_id.lock().insert(id, sender);
        let _guard = WithdrawOnDrop {
            questions: self,
            link,
            id,
        };

        let request = Message::Request {
            id: Json::of(&id),
            method: method.into(),
            params,
        };
        if !link.outbox.send(Outbound::of(&request)) {
            return Err(unanswered());
        }

        tokio::select! {
            // An answer must not continue a call whose caller has left, so that is checked first.
            biased;
            () = link.connection.client.gone.cancelled() => Err(unanswered()),
            answer = timeout(ANSWER_TIMEOUT, answer) => match answer {
                Ok(Ok(answer)) => Ok(answer),
                Ok(Err(_)) | Err(_) => Err(unanswered()),
            },
        }
    }

    /// Hands an answer to whoever asked. An answer to no open question is dropped.
    pub fn receive_answer(&self, id: &Json, answer: Answer) {
        if let Some(id) = id.as_i64()
            && let Some(asker) = self.by_id.lock().remove(&id)
        {
            // The asker may have stopped waiting just now.
            let _ = asker.send(answer);
        }
    }
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let was_open = self.questions.by_id.lock().remove(&self.id).is_some();
        if was_open {
            let params = object! { "requestId" => self.id };
            self.link.outbox.notify("notifications/cancelled", params);
        }
    }
}
