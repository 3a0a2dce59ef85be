//! The records that wait for the next commit, and the thread that commits them when no caller can.

use std::mem;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::IfAbandoned;
use crate::admission::{self, PendingCall, PendingOutcome};
use crate::database::Database;
use crate::sql::{Begin, Transaction};
use crate::{CallId, RecordError, StoreError};

/// How long an outcome waits to share a commit with a call. Starting `byleave log` takes longer.
const LINGER: Duration = Duration::from_millis(2);

/// How long outcomes wait after a failed commit.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Committing a larger group on a caller's thread would hold up the runtime.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// While commits fail, no more records of unsent calls are queued beyond this size.
const MAX_BACKLOG_BYTES: usize = 64 << 20;

/// Roughly what a commit writes besides its records.
const COMMIT_OVERHEAD_BYTES: usize = 10 << 10;

/// How much may be written before the database's write-ahead file is emptied.
const MAINTENANCE_AFTER_BYTES: usize = 6 << 20;

type CallResult = Result<CallId, RecordError>;

pub(super) struct Queue {
    database: Arc<Database>,
    state: Mutex<State>,
    wake_writer: Condvar,
}

#[derive(Default)]
struct State {
    /// What the next commit will write.
    next: Group,
    /// Whether someone is waiting for the writer thread to commit `next`.
    is_handed_over: bool,
    /// The groups that have been taken from the queue, and whose commits have not ended.
    commits_in_progress: usize,
    /// The flushes that found nothing queued, and wait only for those commits.
    flushes_in_progress: Vec<oneshot::Sender<()>>,
    /// How many groups callers have committed on their own threads.
    inline_commits: u64,
    writer: Option<JoinHandle<()>>,
    writer_activity: Activity,
    bytes_since_maintenance: usize,
    is_failing: bool,
    is_closing: bool,
}

impl State {
    fn writer_may_wait(&self) -> bool {
        !self.is_handed_over && !self.is_closing
    }

    fn take_group(&mut self) -> Group {
        self.commits_in_progress += 1;
        mem::take(&mut self.next)
    }
}

/// What the writer thread is doing.
#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    /// It does nothing until it is woken.
    #[default]
    Asleep,
    /// It will look at the queue again by itself.
    Lingering,
    Writing,
}

/// What one transaction writes, and who waits for it.
#[derive(Default)]
struct Group {
    calls: Vec<PendingCall>,
    /// One for each call.
    callers: Vec<oneshot::Sender<CallResult>>,
    outcomes: Vec<PendingOutcome>,
    flushes: Vec<oneshot::Sender<()>>,
    needs_sync: bool,
    bytes: usize,
}

impl Group {
    fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.outcomes.is_empty()
    }

    fn add_outcome(&mut self, outcome: PendingOutcome) {
        self.bytes += outcome.draft.body.len();
        self.outcomes.push(outcome);
    }
}

impl Queue {
    pub fn new(database: Arc<Database>) -> Self {
        Self {
            database,
            state: Mutex::default(),
            wake_writer: Condvar::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.database.clock.now()
    }

    pub fn is_failing(&self) -> bool {
        self.state.lock().is_failing
    }

    pub fn note_recovery(&self) {
        self.state.lock().is_failing = false;
    }

    /// Queues a call. The caller must see to its commit.
    pub fn push_call(&self, call: PendingCall) -> oneshot::Receiver<CallResult> {
        let (caller, receiver) = oneshot::channel();

        let next = &mut self.state.lock().next;
        next.needs_sync |= call.admission.sync;
        next.bytes += call.draft.body.len();
        next.calls.push(call);
        next.callers.push(caller);

        receiver
    }

    /// Queues an outcome, which is retried until it is written.
    pub fn push_outcome(self: &Arc<Self>, outcome: PendingOutcome) {
        let mut state = self.state.lock();
        state.next.add_outcome(outcome);
        self.schedule_commit(&mut state);
    }

    /// Queues a call that was never sent. Unlike endings, these keep coming while the store is
    /// down, so their backlog needs a limit.
    pub fn push_unsent(self: &Arc<Self>, call: PendingOutcome) {
        let mut state = self.state.lock();
        if state.is_failing && state.next.bytes > MAX_BACKLOG_BYTES {
            tracing::error!("a call that was not sent goes unrecorded: the log cannot be written");
            return;
        }

        state.next.add_outcome(call);
        self.schedule_commit(&mut state);
    }

    /// Asks to be told when all that was queued so far has had one attempt to be written. Gives
    /// `None` if there is nothing to wait for.
    pub fn push_flush(&self) -> Option<oneshot::Receiver<()>> {
        let mut state = self.state.lock();
        let flushes = if !state.next.is_empty() {
            &mut state.next.flushes
        } else if state.commits_in_progress > 0 {
            &mut state.flushes_in_progress
        } else {
            return None;
        };

        let (flush, receiver) = oneshot::channel();
        flushes.push(flush);
        Some(receiver)
    }

    /// Commits what is queued: on this thread if that is quick, and otherwise on the writer's.
    pub fn commit_now(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.is_handed_over || state.next.is_empty() {
            return;
        }

        let is_quick = !state.next.needs_sync
            && state.next.bytes < MAX_INLINE_BYTES
            && state.bytes_since_maintenance < MAINTENANCE_AFTER_BYTES;
        if is_quick
            && state.commits_in_progress == 0
            && let Some(mut connection) = self.database.writer_if_free()
            && let Ok(transaction) = connection.begin(Begin::WriteIfFree)
        {
            let group = state.take_group();
            state.inline_commits += 1;
            drop(state);

            let committed = self.commit(&group, transaction);
            self.finish(group, committed);
            return;
        }

        state.is_handed_over = true;
        self.wake_or_start_writer(&mut state);
    }

    /// Sees to it that what is queued is committed within a few milliseconds.
    pub fn commit_soon(self: &Arc<Self>) {
        self.schedule_commit(&mut self.state.lock());
    }

    /// Lets the writer thread write what is left, and waits for it to end.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closing = true;
        let writer = state.writer.take();
        drop(state);

        self.wake_writer.notify_one();
        if let Some(writer) = writer {
            // A panic on that thread has been reported already.
            let _ = writer.join();
        }
    }

    fn schedule_commit(self: &Arc<Self>, state: &mut State) {
        if state.writer_activity == Activity::Asleep && !state.next.is_empty() {
            state.writer_activity = Activity::Lingering;
            self.wake_or_start_writer(state);
        }
    }

    /// The thread starts on first use, since a process that logs one call has no need of it.
    fn wake_or_start_writer(self: &Arc<Self>, state: &mut State) {
        if state.writer.is_some() || state.is_closing {
            self.wake_writer.notify_one();
            return;
        }

        let queue = Arc::clone(self);
        let thread = std::thread::Builder::new().name("log".to_owned());
        match thread.spawn(move || queue.write_until_closed()) {
            Ok(writer) => state.writer = Some(writer),
            Err(error) => {
                tracing::error!("cannot start the log's writer: {error}");

                // Only the outcomes stay queued. Dropping the callers' channels refuses the calls.
                for outcome in mem::take(&mut state.next).outcomes {
                    state.next.add_outcome(outcome);
                }
                state.is_handed_over = false;
                state.writer_activity = Activity::Asleep;
            }
        }
    }

    /// The writer thread.
    fn write_until_closed(self: &Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            self.wait_for_work(&mut state);

            let was_closing = state.is_closing;
            state.is_handed_over = false;
            state.writer_activity = Activity::Writing;

            if !state.next.is_empty() {
                let group = state.take_group();
                MutexGuard::unlocked(&mut state, || self.write(group));
            }

            if state.bytes_since_maintenance >= MAINTENANCE_AFTER_BYTES {
                state.bytes_since_maintenance = 0;
                MutexGuard::unlocked(&mut state, || self.maintain());
            }

            if was_closing && (state.next.is_empty() || state.is_failing) {
                return;
            }
        }
    }

    /// Waits until a group is handed over, outcomes have lingered long enough, or the store closes.
    fn wait_for_work(&self, state: &mut MutexGuard<State>) {
        loop {
            if state.next.is_empty() {
                state.writer_activity = Activity::Asleep;
                self.wake_writer.wait_while(state, |state| {
                    state.writer_may_wait() && state.writer_activity == Activity::Asleep
                });
            }

            state.writer_activity = Activity::Lingering;
            let delay = if state.is_failing {
                RETRY_DELAY
            } else {
                LINGER
            };
            let inline_commits = state.inline_commits;
            self.wake_writer
                .wait_while_for(state, |state| state.writer_may_wait(), delay);

            // If a caller has committed meanwhile, what is queued now has only just arrived.
            let has_lingered = state.inline_commits == inline_commits;
            if has_lingered || !state.writer_may_wait() {
                return;
            }
        }
    }

    /// Commits a group, waiting for the locks that this takes.
    fn write(self: &Arc<Self>, group: Group) {
        let begin = Begin::Write {
            sync: group.needs_sync,
        };
        let committed = self.database.writer().and_then(|mut connection| {
            let transaction = connection.begin(begin)?;
            self.commit(&group, transaction)
        });

        self.finish(group, committed);
    }

    fn commit(
        &self,
        group: &Group,
        mut transaction: Transaction,
    ) -> Result<Vec<CallResult>, StoreError> {
        let sql = transaction.connection();
        let results = admission::write_group(sql, &group.outcomes, &group.calls, self.now())?;

        transaction.commit()?;
        Ok(results)
    }

    fn maintain(&self) {
        let writer = self.database.writer();
        if let Err(error) = writer.and_then(|mut connection| connection.maintain()) {
            tracing::debug!("cannot empty the store's write-ahead file: {error}");
        }
    }

    /// Answers those who wait for a group, and queues the outcomes that are still to be written.
    fn finish(self: &Arc<Self>, group: Group, committed: Result<Vec<CallResult>, StoreError>) {
        // The lock is held while callers are answered, so that one who flushes next finds the
        // queue as this commit leaves it.
        let mut state = self.state.lock();
        state.commits_in_progress -= 1;
        state.bytes_since_maintenance += group.bytes + COMMIT_OVERHEAD_BYTES;

        let was_failing = mem::replace(&mut state.is_failing, committed.is_err());
        let results = match committed {
            Ok(results) => results,
            Err(error) => {
                if !was_failing {
                    tracing::error!("calls are refused until the log can be written: {error}");
                }
                for outcome in group.outcomes {
                    state.next.add_outcome(outcome);
                }
                vec![Err(RecordError::Store(error)); group.calls.len()]
            }
        };

        let waiting = group.calls.iter().zip(group.callers);
        for ((call, caller), result) in waiting.zip(results) {
            if let Err(Ok(abandoned)) = caller.send(result)
                && let Some(ending) = IfAbandoned::of(call).ending(abandoned)
            {
                state
                    .next
                    .add_outcome(PendingOutcome::ending(&ending, self.now()));
            }
        }

        let mut flushes = group.flushes;
        if state.commits_in_progress == 0 {
            flushes.append(&mut state.flushes_in_progress);
        }
        for flush in flushes {
            // Whoever asked for it may have stopped waiting.
            let _ = flush.send(());
        }

        self.schedule_commit(&mut state);
    }
}
