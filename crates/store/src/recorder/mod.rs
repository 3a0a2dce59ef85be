//! Group commit, which is on the path of every call.
//!
//! A caller queues its record and yields once, so that the tasks that are already runnable can
//! join its group. The first to resume commits for all of them. It does so on its own thread when
//! that cannot block, and otherwise hands the group over to the writer thread.

mod queue;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use byleave_wire::Digest;
use jiff::Timestamp;
use tokio::sync::oneshot;

use self::queue::Queue;
use crate::admission::{PendingCall, PendingOutcome};
use crate::database::Database;
use crate::{Admission, CallId, CallRecord, ChangeEnd, Ending, Outcome, RecordError, StoreError};

/// Writes the records of calls. Dropping it writes what is still queued.
pub(crate) struct Recorder {
    queue: Arc<Queue>,
}

impl Recorder {
    pub fn new(database: Arc<Database>) -> Self {
        Self {
            queue: Arc::new(Queue::new(database)),
        }
    }

    pub async fn record(
        &self,
        call: &CallRecord<'_>,
        admission: Admission,
    ) -> Result<CallId, RecordError> {
        let call = PendingCall::new(call, admission, self.now());
        let mut waiting = WaitingCaller {
            recorder: self,
            if_abandoned: IfAbandoned::of(&call),
            receiver: self.queue.push_call(call),
        };

        let_others_run().await;
        if waiting.receiver.is_empty() {
            self.queue.commit_now();
        }

        match (&mut waiting.receiver).await {
            Ok(result) => result,
            Err(_) => Err(StoreError::Database("its writer ended".to_owned()).into()),
        }
    }

    pub fn record_unsent(&self, call: &CallRecord) {
        self.queue
            .push_unsent(PendingOutcome::unsent(call, self.now()));
    }

    pub fn record_outcome(&self, ending: &Ending) {
        self.queue
            .push_outcome(PendingOutcome::ending(ending, self.now()));
    }

    pub async fn flush(&self) {
        let Some(mut flushed) = self.queue.push_flush() else {
            return;
        };

        let_others_run().await;
        if flushed.try_recv().is_ok() {
            return;
        }
        self.queue.commit_now();

        // An error means that the attempt could not be started, which also ends the wait.
        let _ = flushed.await;
    }

    /// Whether the last commit failed.
    pub fn is_failing(&self) -> bool {
        self.queue.is_failing()
    }

    /// Notes that another write has succeeded since the last commit failed.
    pub fn note_recovery(&self) {
        self.queue.note_recovery();
    }

    fn now(&self) -> Timestamp {
        self.queue.now()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// Yields once. Unlike tokio's `yield_now`, it does not poll the sockets before resuming, which a
/// lone call would pay for.
async fn let_others_run() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }

        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// What has to be recorded if a call is admitted after its caller has gone.
#[derive(Clone, Copy)]
struct IfAbandoned {
    will_be_sent: bool,
    claimed_key: Option<Digest>,
}

impl IfAbandoned {
    fn of(call: &PendingCall) -> Self {
        Self {
            will_be_sent: call.will_be_sent,
            claimed_key: call.admission.change.map(|claim| claim.key),
        }
    }

    /// The ending that keeps the call from looking as if it had been sent.
    fn ending(self, call: CallId) -> Option<Ending> {
        if !self.will_be_sent {
            return None;
        }

        Some(Ending {
            call,
            outcome: Outcome::NotSent,
            result: None,
            change: self.claimed_key.map(|key| (key, ChangeEnd::NotSent)),
        })
    }
}

/// A caller that waits for its record. Dropping it before the answer is taken abandons the call.
struct WaitingCaller<'a> {
    recorder: &'a Recorder,
    if_abandoned: IfAbandoned,
    receiver: oneshot::Receiver<Result<CallId, RecordError>>,
}

impl Drop for WaitingCaller<'_> {
    fn drop(&mut self) {
        if self.receiver.is_terminated() {
            return;
        }

        self.receiver.close();
        match self.receiver.try_recv() {
            Ok(Ok(call)) => {
                if let Some(ending) = self.if_abandoned.ending(call) {
                    self.recorder.record_outcome(&ending);
                }
            }
            Ok(Err(_refusal)) => {}
            // The call is still queued. Whoever commits it will find that its caller has gone.
            Err(_) => self.recorder.queue.commit_soon(),
        }
    }
}
