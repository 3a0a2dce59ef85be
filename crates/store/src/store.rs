//! The handle that the rest of byleave holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::database::{Database, MAX_READERS};
use crate::recorder::Recorder;
use crate::sql::{Location, TIMEOUT};
use crate::{
    Admission, CallId, CallRecord, Clock, Ending, RecordError, StoreError, SystemClock, Tx,
};

/// An open store. Clones share its connections, and dropping the last one writes the records that
/// are still queued.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    home: PathBuf,
    database: Arc<Database>,
    recorder: Recorder,
    /// Tasks wait for these permits, so that thousands of them do not take a thread each.
    read_permits: Arc<Semaphore>,
    write_permits: Arc<Semaphore>,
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

        // Half the pool is left for callers that block.
        let read_permits = Arc::new(Semaphore::new(MAX_READERS / 2));
        let write_permits = Arc::new(Semaphore::new(2));

        Ok(Self(Arc::new(Shared {
            home: home.to_owned(),
            recorder: Recorder::new(Arc::clone(&database)),
            database,
            read_permits,
            write_permits,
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

    /// As [`Self::read`], on a thread that may block.
    pub async fn read_async<T, E>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.run_blocking(&self.0.read_permits, |database| database.read(work))
            .await
    }

    /// As [`Self::write`], on a thread that may block. Once begun, the write runs to its end even
    /// if this future is dropped.
    pub async fn write_async<T, E>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.run_blocking(&self.0.write_permits, |database| database.write(work))
            .await
    }

    /// Runs queries that block, such as those of the log, on a thread that may block.
    pub async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = self.clone();
        self.run_blocking(&self.0.read_permits, move |_| work(&store))
            .await
    }

    /// The epoch as it is now.
    pub async fn epoch(&self) -> Result<i64, StoreError> {
        let database = &self.0.database;

        // Writers never keep SQLite's readers waiting, and this read costs less than a move to
        // another thread would.
        if database.location.is_local()
            && let Some(mut reader) = database.reader_if_free()
        {
            return reader.epoch();
        }

        self.run_blocking(&self.0.read_permits, |database| database.reader()?.epoch())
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

    /// Checks that a call could be recorded now. It writes only after a commit has failed, to learn
    /// whether the failure has passed.
    pub async fn check_health(&self) -> Result<(), StoreError> {
        if !self.0.recorder.is_failing() {
            self.epoch().await?;
            return Ok(());
        }

        self.write_async(|tx| tx.increment("recoveries")).await?;
        self.0.recorder.note_recovery();
        Ok(())
    }

    pub(crate) fn home(&self) -> &Path {
        &self.0.home
    }

    pub(crate) fn database(&self) -> &Database {
        &self.0.database
    }

    /// Waits for a permit, and then runs `work` on a thread that may block.
    async fn run_blocking<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        permits: &Arc<Semaphore>,
        work: impl FnOnce(&Database) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let permit = acquire(permits).await?;
        let database = Arc::clone(&self.0.database);

        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&database)
        });
        task.await.map_err(StoreError::database)?
    }
}

async fn acquire(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, StoreError> {
    // A free permit needs no timer.
    if let Ok(permit) = Arc::clone(permits).try_acquire_owned() {
        return Ok(permit);
    }

    let waiting = Arc::clone(permits).acquire_owned();
    match tokio::time::timeout(3 * TIMEOUT, waiting).await {
        Ok(Ok(permit)) => Ok(permit),
        _ => Err(StoreError::Busy),
    }
}
