//! Group commit: the path of every call.
//!
//! A caller queues its record and yields once, so that the tasks that are already runnable can join. The first to
//! resume commits for all, on its own thread when that cannot block. Otherwise the writer thread does.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::thread::JoinHandle;
use std::time::Duration;

use byleave_wire::Json;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::chain;
use super::record::Draft;
use crate::database::Database;
use crate::sql::{Begin, Transaction};
use crate::{CallId, CallRecord, RecordError, StoreError};

/// How long an outcome waits for a call to ride with. Starting `byleave log` takes longer.
const LINGER: Duration = Duration::from_millis(2);
const RETRY: Duration = Duration::from_millis(500);
/// A larger group would hold up the runtime.
const MAX_INLINE_BYTES: usize = 256 << 10;
/// Roughly what a commit writes beside its records, and how much may be written between tidyings.
const COMMIT_BYTES: usize = 6 << 10;
const TIDY_AFTER_BYTES: usize = 6 << 20;

const NOT_SENT: &str = "not_sent";

type Reply = Result<CallId, RecordError>;

pub(crate) struct Recorder(Arc<Shared>);

struct Shared {
    database: Arc<Database>,
    state: Mutex<State>,
    wake_writer: Condvar,
}

#[derive(Default)]
struct State {
    next: Group,
    /// Someone waits for the writer thread to take `next`.
    handed_over: bool,
    activity: Activity,
    writer: Option<JoinHandle<()>>,
    untidy_bytes: usize,
    /// Groups that callers have taken.
    taken: u64,
    is_failing: bool,
    closing: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    #[default]
    Asleep,
    /// It will look at the queue again by itself.
    Lingering,
    Committing,
}

#[derive(Default)]
struct Group {
    calls: Vec<Waiting>,
    outcomes: Vec<Draft>,
    flushes: Vec<oneshot::Sender<()>>,
    sync: bool,
    bytes: usize,
}

struct Waiting {
    draft: Draft,
    epoch: i64,
    to_be_sent: bool,
    reply: oneshot::Sender<Reply>,
}

impl Group {
    fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.outcomes.is_empty() && self.flushes.is_empty()
    }

    /// Gives the first call's number and the epoch that calls had to match.
    fn commit(&self, transaction: Transaction) -> Result<(i64, Option<i64>), StoreError> {
        let (head, epoch) = chain::head_and_epoch(transaction.0)?;
        if epoch.is_none() {
            return Err(StoreError::Altered("every record is gone".to_owned()));
        }
        // INVARIANT: the epoch is read in the transaction that records the call, so no revocation slips between.
        let current = self
            .calls
            .iter()
            .filter(|call| Some(call.epoch) == epoch)
            .map(|call| &call.draft);
        chain::append(
            transaction.0,
            head,
            &self.outcomes.iter().chain(current).collect::<Vec<_>>(),
        )?;
        transaction.commit()?;
        Ok((head.seq + 1 + self.outcomes.len() as i64, epoch))
    }
}

impl Recorder {
    pub fn new(database: Arc<Database>) -> Self {
        Self(Arc::new(Shared {
            database,
            state: Mutex::default(),
            wake_writer: Condvar::new(),
        }))
    }

    pub async fn record(&self, epoch: i64, call: &CallRecord<'_>, sync: bool) -> Reply {
        let (draft, to_be_sent, (reply, receiver)) = (
            Draft::call(call, self.0.database.clock.now()),
            call.outcome.is_none(),
            oneshot::channel(),
        );
        {
            let next = &mut self.0.state.lock().next;
            next.sync |= sync;
            next.bytes += draft.body.len();
            next.calls.push(Waiting {
                draft,
                epoch,
                to_be_sent,
                reply,
            });
        }
        let mut ticket = Ticket {
            recorder: self,
            receiver,
            to_be_sent,
        };
        let_others_run().await;
        if ticket.receiver.is_empty() {
            self.0.commit_or_hand_over();
        }
        (&mut ticket.receiver)
            .await
            .unwrap_or_else(|_| Err(StoreError::Database("its writer ended".to_owned()).into()))
    }

    pub fn record_outcome(&self, call: CallId, outcome: &str, result: Option<&Json>) {
        let draft = Draft::outcome(call, outcome, result, self.0.database.clock.now());
        let mut state = self.0.state.lock();
        state.next.bytes += draft.body.len();
        state.next.outcomes.push(draft);
        self.0.commit_soon(&mut state);
    }

    pub async fn flush(&self) {
        let (flushed, receiver) = oneshot::channel();
        {
            let mut state = self.0.state.lock();
            if state.next.is_empty() && state.activity != Activity::Committing {
                return;
            }
            state.next.flushes.push(flushed);
        }
        self.0.commit_or_hand_over();
        // The sender is dropped when its group is settled.
        let _ = receiver.await;
    }

    pub fn is_failing(&self) -> bool {
        self.0.state.lock().is_failing
    }

    pub fn note_recovery(&self) {
        self.0.state.lock().is_failing = false;
    }
}

/// Unlike tokio's `yield_now`, it does not poll the sockets first, which a lone call would pay for.
async fn let_others_run() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let writer = {
            let mut state = self.0.state.lock();
            state.closing = true;
            state.writer.take()
        };
        self.0.wake_writer.notify_one();
        // A panic there has been reported already.
        let _ = writer.map(JoinHandle::join);
    }
}

/// Sees to it that a call whose caller has gone does not look as if it had been sent.
struct Ticket<'a> {
    recorder: &'a Recorder,
    receiver: oneshot::Receiver<Reply>,
    to_be_sent: bool,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if self.receiver.is_terminated() {
            return;
        }
        self.receiver.close();
        match self.receiver.try_recv() {
            Ok(Ok(call)) if self.to_be_sent => self.recorder.record_outcome(call, NOT_SENT, None),
            Ok(_) => {}
            Err(_) => self
                .recorder
                .0
                .commit_soon(&mut self.recorder.0.state.lock()),
        }
    }
}

impl Shared {
    fn commit_or_hand_over(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.handed_over || state.next.is_empty() {
            return;
        }
        let is_quick = !state.next.sync
            && state.next.bytes < MAX_INLINE_BYTES
            && state.untidy_bytes < TIDY_AFTER_BYTES;
        if is_quick
            && state.activity != Activity::Committing
            && let Some(mut connection) = self.database.writer_if_free()
            && let Ok(transaction) = connection.begin(Begin::WriteNow)
        {
            let group = std::mem::take(&mut state.next);
            state.taken += 1;
            drop(state);
            let committed = group.commit(transaction);
            return self.settle(group, committed);
        }
        state.handed_over = true;
        self.rouse_writer(&mut state);
    }

    fn commit_soon(self: &Arc<Self>, state: &mut State) {
        if state.activity == Activity::Asleep && !state.next.is_empty() {
            state.activity = Activity::Lingering;
            self.rouse_writer(state);
        }
    }

    /// The thread starts on first use: a process that logs one call has no need of it.
    fn rouse_writer(self: &Arc<Self>, state: &mut State) {
        if state.writer.is_some() || state.closing {
            self.wake_writer.notify_one();
            return;
        }
        let shared = Arc::clone(self);
        match std::thread::Builder::new()
            .name("log".to_owned())
            .spawn(move || shared.write_until_closed())
        {
            Ok(writer) => state.writer = Some(writer),
            Err(error) => {
                tracing::error!("cannot start the log's writer: {error}");
                // Dropping their replies refuses the calls.
                state.next = Group {
                    outcomes: std::mem::take(&mut state.next.outcomes),
                    ..Group::default()
                };
                (state.handed_over, state.activity) = (false, Activity::Asleep);
            }
        }
    }

    fn write_until_closed(self: &Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            let is_idle = |state: &mut State| !state.handed_over && !state.closing;
            if state.next.is_empty() {
                state.activity = Activity::Asleep;
                self.wake_writer.wait_while(&mut state, |state| {
                    is_idle(state) && state.activity == Activity::Asleep
                });
            }
            state.activity = Activity::Lingering;
            let linger = if state.is_failing { RETRY } else { LINGER };
            let taken = state.taken;
            self.wake_writer.wait_while_for(&mut state, is_idle, linger);
            if is_idle(&mut state) && state.taken != taken {
                // What was waiting has had its ride.
                continue;
            }

            let (group, closing) = (std::mem::take(&mut state.next), state.closing);
            let tidy = state.untidy_bytes >= TIDY_AFTER_BYTES;
            if tidy {
                state.untidy_bytes = 0;
            }
            (state.handed_over, state.activity) = (false, Activity::Committing);
            MutexGuard::unlocked(&mut state, || self.write(group, tidy));
            if closing && (state.next.is_empty() || state.is_failing) {
                return;
            }
        }
    }

    fn write(self: &Arc<Self>, group: Group, tidy: bool) {
        if !group.is_empty() {
            let begin = Begin::Write { sync: group.sync };
            let committed = self
                .database
                .writer()
                .and_then(|mut connection| group.commit(connection.begin(begin)?));
            self.settle(group, committed);
        }
        if tidy
            && let Err(error) = self
                .database
                .writer()
                .and_then(|mut connection| connection.tidy())
        {
            tracing::debug!("cannot tidy the store: {error}");
        }
    }

    /// Answers a group's callers, and queues again the outcomes that are still to be written.
    fn settle(self: &Arc<Self>, group: Group, committed: Result<(i64, Option<i64>), StoreError>) {
        let mut outcomes = if committed.is_ok() {
            Vec::new()
        } else {
            group.outcomes
        };
        let mut numbers = committed.as_ref().map(|&(first, epoch)| (first.., epoch));
        for call in group.calls {
            let reply = match &mut numbers {
                Ok((free, epoch)) if *epoch == Some(call.epoch) => {
                    free.next().map(CallId).ok_or(RecordError::Stale)
                }
                Ok(_) => Err(RecordError::Stale),
                Err(error) => Err(RecordError::Store((*error).clone())),
            };
            if let Err(Ok(abandoned)) = call.reply.send(reply)
                && call.to_be_sent
            {
                outcomes.push(Draft::outcome(
                    abandoned,
                    NOT_SENT,
                    None,
                    self.database.clock.now(),
                ));
            }
        }
        let mut state = self.state.lock();
        if let (Err(error), false) = (&committed, state.is_failing) {
            tracing::error!("calls are refused until the log can be written: {error}");
        }
        state.is_failing = committed.is_err();
        state.untidy_bytes += group.bytes + COMMIT_BYTES;
        state.next.outcomes.append(&mut outcomes);
        self.commit_soon(&mut state);
    }
}
