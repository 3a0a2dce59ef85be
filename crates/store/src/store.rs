//! The handle that the rest of byleave holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::database::{Database, MAX_READERS};
use crate::recorder::Recorder;
use crate::sql::{Location, TIMEOUT};
use crate::{
    Admission, CallId, CallRecord, Clock, Ending, RecordError, StoreError, SystemClock, Tx,
};

/// Dropping the last clone writes the outcomes that are still queued.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub home: PathBuf,
    pub database: Arc<Database>,
    recorder: Recorder,
    /// Tasks wait here for their turn, so that thousands of them do not take a thread each.
    read_turns: Arc<Semaphore>,
    write_turns: Arc<Semaphore>,
}

impl Store {
    /// Opens PostgreSQL at `url`, or else SQLite in `home`, creating what is missing. Blocks.
    pub fn open(home: &Path, url: Option<&str>) -> Result<Self, StoreError> {
        Self::open_with_clock(home, url, Arc::new(SystemClock))
    }

    /// As [`Self::open`], with a clock of the caller's.
    pub fn open_with_clock(
        home: &Path,
        url: Option<&str>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, StoreError> {
        let database = Arc::new(Database::open(Location::new(home, url)?, clock)?);
        Ok(Self(Arc::new(Shared {
            home: home.to_owned(),
            recorder: Recorder::new(Arc::clone(&database)),
            database,
            read_turns: Semaphore::new(MAX_READERS / 2).into(),
            write_turns: Semaphore::new(2).into(),
        })))
    }

    /// The clock by which entries expire and records are dated.
    pub fn clock(&self) -> &dyn Clock {
        &*self.0.database.clock
    }

    /// Reads from one snapshot. Blocks.
    pub fn read<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.database.read(work)
    }

    /// Writes while no other process does, and syncs. An error rolls back. Blocks.
    ///
    /// Every call of every replica waits meanwhile, so do slow work before it.
    pub fn write<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.database.write(work)
    }

    pub async fn read_async<T, E>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.in_turn(&self.0.read_turns, |database| database.read(work))
            .await
    }

    /// Once begun, the write runs to its end even if this future is dropped.
    pub async fn write_async<T, E>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.in_turn(&self.0.write_turns, |database| database.write(work))
            .await
    }

    /// Runs queries that block, such as those of the log, in a reader's turn.
    pub async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = self.clone();
        self.in_turn(&self.0.read_turns, move |_| work(&store))
            .await
    }

    /// The epoch as it is now.
    pub async fn epoch(&self) -> Result<i64, StoreError> {
        let database = &self.0.database;
        // Writers never keep SQLite's readers waiting, and the read costs less than a hand-over would.
        if database.location.is_local()
            && let Some(mut reader) = database.reader_if_free()
        {
            return Tx::new(reader.connection()?, false, database.clock.now()).epoch();
        }
        self.in_turn(&self.0.read_turns, |database| {
            Tx::new(
                database.reader()?.connection()?,
                false,
                database.clock.now(),
            )
            .epoch()
        })
        .await
    }

    /// Records a call if it is admitted. `Ok` means committed, and synced if the admission asks.
    ///
    /// If this future is dropped, the call is logged as `not_sent` and releases its claim, or is
    /// not logged at all.
    pub async fn record(
        &self,
        call: &CallRecord<'_>,
        admission: Admission,
    ) -> Result<CallId, RecordError> {
        self.0.recorder.record(call, admission).await
    }

    /// Queues the record of a call that was never sent, and so already has its outcome. Nothing is
    /// checked. It is written as [`Self::record_outcome`] describes.
    pub fn record_unsent(&self, call: &CallRecord<'_>) {
        self.0.recorder.record_unsent(call);
    }

    /// Queues how a call ended. It is written with the next commit or within a few milliseconds,
    /// and is retried if that fails. This never waits, so it can be called from `Drop`.
    pub fn record_outcome(&self, ending: Ending) {
        self.0.recorder.record_outcome(&ending);
    }

    /// Commits what is queued at once, and waits for that one attempt.
    pub async fn flush(&self) {
        self.0.recorder.flush().await;
    }

    /// Whether a call could be recorded now. It writes only after a failure, to learn whether that has passed.
    pub async fn check_health(&self) -> Result<(), StoreError> {
        if !self.0.recorder.is_failing() {
            return self.epoch().await.map(drop);
        }
        self.write_async(|tx| tx.advance("recoveries")).await?;
        self.0.recorder.note_recovery();
        Ok(())
    }

    async fn in_turn<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&Database) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let turn = match Arc::clone(turns).try_acquire_owned() {
            Ok(turn) => Some(turn),
            Err(_) => tokio::time::timeout(3 * TIMEOUT, Arc::clone(turns).acquire_owned())
                .await
                .ok()
                .and_then(Result::ok),
        };
        let (turn, database) = (turn.ok_or(StoreError::Busy)?, Arc::clone(&self.0.database));
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&database)
        });
        done.await
            .map_err(|error| StoreError::Database(error.to_string()))?
    }
}
