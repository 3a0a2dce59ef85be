//! Signing the log, sending checkpoints elsewhere, and pruning what has passed its retention.

use std::convert::Infallible;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use byleave_auth::{AuthError, Vault};
use byleave_gate::maps::{MapsError, applied_settings};
use byleave_policy::Dirs;
use byleave_policy::settings::LogSettings;
use byleave_store::log::{Checkpoint, Evidence};
use byleave_store::{Store, StoreError, Tx};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::{JoinError, spawn_blocking};

use crate::post::{Endpoint, PostError};

/// Bounds on the time between rounds. A changed setting is noticed at the next round.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Why a part of the log's upkeep failed.
#[derive(Debug, thiserror::Error)]
pub enum UpkeepError {
    #[error(transparent)]
    Store(#[from] StoreError),

    #[error(transparent)]
    Settings(#[from] MapsError),

    #[error("cannot sign the log: {0}")]
    Sign(StoreError),

    #[error("cannot prune the log: {0}")]
    Prune(StoreError),

    #[error("cannot prune the log, because its retention is out of range: {0}")]
    Retention(#[from] jiff::Error),

    #[error("cannot add the checkpoint to {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },

    #[error("cannot send the checkpoint to checkpoint_webhook: {0}")]
    WebhookSecret(AuthError),

    #[error("cannot send the checkpoint to checkpoint_webhook: {0}")]
    Webhook(PostError),

    #[error(transparent)]
    Task(#[from] JoinError),
}

/// Looks after one store's log, as the `[log]` table of the applied map says.
pub struct Upkeep {
    log: Arc<Log>,
    for_file: Outbox,
    for_webhook: Outbox,
}

impl Upkeep {
    /// Does nothing until it is asked to.
    pub fn new(store: &Store, dirs: &Dirs) -> Self {
        let log = Log {
            store: store.clone(),
            dirs: dirs.clone(),
            cached_settings: Mutex::default(),
        };

        Self {
            log: Arc::new(log),
            for_file: Outbox::default(),
            for_webhook: Outbox::default(),
        }
    }

    /// Sends a checkpoint to the file and the webhook that the applied map names, if it names any.
    pub async fn send(&self, checkpoint: &Checkpoint) -> Result<(), UpkeepError> {
        self.queue(checkpoint);
        self.send_queued().await
    }

    /// Prunes, signs and sends at intervals. A failure that repeats is reported once.
    pub(crate) async fn run_forever(&self) -> Infallible {
        let mut pause = SHORTEST_PAUSE;
        let mut last_warning = None;

        loop {
            tokio::time::sleep(pause).await;

            let outcome = match self.on_blocking_thread(Log::settings).await {
                Ok(settings) => {
                    let interval = settings.checkpoint_every.0;
                    pause = interval.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                    self.run_once(&settings).await
                }
                Err(error) => Err(error),
            };

            let warning = outcome.err().map(|error| error.to_string());
            if warning != last_warning
                && let Some(warning) = &warning
            {
                tracing::warn!("{warning}");
            }
            last_warning = warning;
        }
    }

    /// Signs and sends for the last time, when the process stops.
    pub(crate) async fn finish(&self) {
        let signed = self.sign_if_due(Duration::ZERO).await;
        let sent = self.send_queued().await;

        if let Err(error) = signed.and(sent) {
            tracing::warn!("{error}");
        }
    }

    /// Each of the three jobs is tried, even if another has failed.
    async fn run_once(&self, settings: &LogSettings) -> Result<(), UpkeepError> {
        let pruned = match settings.retention {
            Some(retention) => {
                let prune = move |log: &Log| log.prune(retention.0);
                self.on_blocking_thread(prune).await
            }
            None => Ok(()),
        };
        let signed = self.sign_if_due(settings.checkpoint_every.0).await;
        let sent = self.send_queued().await;

        signed.and(pruned).and(sent)
    }

    async fn sign_if_due(&self, interval: Duration) -> Result<(), UpkeepError> {
        let sign = move |log: &Log| log.sign_if_due(interval);

        if let Some(checkpoint) = self.on_blocking_thread(sign).await? {
            self.queue(&checkpoint);
        }
        Ok(())
    }

    fn queue(&self, checkpoint: &Checkpoint) {
        self.for_file.put(checkpoint);
        self.for_webhook.put(checkpoint);
    }

    async fn send_queued(&self) -> Result<(), UpkeepError> {
        let filed = self.send_to_file().await;
        let posted = self.send_to_webhook().await;

        filed.and(posted)
    }

    async fn send_to_file(&self) -> Result<(), UpkeepError> {
        let Some(checkpoint) = self.for_file.peek() else {
            return Ok(());
        };

        let line = format!("{checkpoint}\n");
        let append = move |log: &Log| log.append_to_checkpoint_file(&line);
        self.on_blocking_thread(append).await?;

        self.for_file.mark_sent(&checkpoint);
        Ok(())
    }

    async fn send_to_webhook(&self) -> Result<(), UpkeepError> {
        let Some(checkpoint) = self.for_webhook.peek() else {
            return Ok(());
        };

        if let Some(webhook) = self.on_blocking_thread(Log::webhook).await? {
            let line = format!("{checkpoint}\n");
            webhook.post(line).await.map_err(UpkeepError::Webhook)?;
        }

        self.for_webhook.mark_sent(&checkpoint);
        Ok(())
    }

    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Log) -> Result<T, UpkeepError> + Send + 'static,
    ) -> Result<T, UpkeepError> {
        let log = Arc::clone(&self.log);
        spawn_blocking(move || work(&log)).await?
    }
}

/// The newest checkpoint that has yet to reach one destination. It covers all older ones, so those
/// need not be kept.
#[derive(Default)]
struct Outbox(Mutex<Option<Checkpoint>>);

impl Outbox {
    fn put(&self, checkpoint: &Checkpoint) {
        *self.0.lock() = Some(checkpoint.clone());
    }

    fn peek(&self) -> Option<Checkpoint> {
        self.0.lock().clone()
    }

    /// A newer checkpoint that arrived in the meantime stays.
    fn mark_sent(&self, sent: &Checkpoint) {
        self.0.lock().take_if(|newest| newest == sent);
    }
}

/// The parts of the upkeep that block on the store or the disk.
struct Log {
    store: Store,
    dirs: Dirs,
    /// The settings, with the epoch at which they were read.
    cached_settings: Mutex<Option<(i64, LogSettings)>>,
}

impl Log {
    /// Only what a person has applied counts, so that an edited file cannot shorten the retention.
    fn settings(&self) -> Result<LogSettings, UpkeepError> {
        let epoch = self.store.read(|tx: &mut Tx| tx.epoch())?;
        if let Some((read_at, settings)) = &*self.cached_settings.lock()
            && *read_at == epoch
        {
            return Ok(settings.clone());
        }

        let settings = self.read_settings()?;
        *self.cached_settings.lock() = Some((epoch, settings.clone()));

        Ok(settings)
    }

    fn read_settings(&self) -> Result<LogSettings, MapsError> {
        let settings = self.store.read(|tx| applied_settings(tx, &self.dirs))?;
        Ok(settings.log)
    }

    /// Returns a new checkpoint, unless the last one is recent or already covers the whole log.
    ///
    /// The processes that share a folder share its last checkpoint, so together they sign once in
    /// each interval.
    fn sign_if_due(&self, interval: Duration) -> Result<Option<Checkpoint>, UpkeepError> {
        let last = self.store.last_checkpoint()?;
        if let Some(last) = &last {
            let age = Timestamp::now().duration_since(last.time).unsigned_abs();
            if age < interval {
                return Ok(None);
            }
        }

        let checkpoint = self.store.checkpoint().map_err(UpkeepError::Sign)?;
        if last.as_ref() == Some(&checkpoint) {
            return Ok(None);
        }
        Ok(Some(checkpoint))
    }

    fn prune(&self, retention: Duration) -> Result<(), UpkeepError> {
        let cutoff = Timestamp::now().checked_sub(retention)?;

        // Pruning is itself logged, so it waits until there is a fair amount to remove.
        let slack = (retention / 10).min(Duration::from_hours(24));
        if self.store.log_begins()? >= cutoff.checked_sub(slack)? {
            return Ok(());
        }

        self.store
            .prune(cutoff, "retention", &Evidence::default())
            .map_err(UpkeepError::Prune)?;
        Ok(())
    }

    fn append_to_checkpoint_file(&self, line: &str) -> Result<(), UpkeepError> {
        let Some(path) = self.settings()?.checkpoint_file else {
            return Ok(());
        };

        let path = match path.strip_prefix("~") {
            Ok(in_home) => self.dirs.home.join(in_home),
            Err(_) => self.dirs.byleave_home.join(path),
        };
        append_and_sync(&path, line).map_err(|cause| UpkeepError::File { path, cause })
    }

    /// The webhook for checkpoints, with its secrets filled in, if the map names one.
    fn webhook(&self) -> Result<Option<Endpoint>, UpkeepError> {
        let settings = self.settings()?;
        let Some(url) = settings.checkpoint_webhook else {
            return Ok(None);
        };

        let vault = Vault::new(&self.store, &self.dirs.byleave_home);
        let expand = |text: &str| vault.expand(text).map_err(UpkeepError::WebhookSecret);

        let url = expand(&url)?.value;
        let mut headers = Vec::new();
        for (name, text) in settings.checkpoint_headers {
            headers.push((name, expand(&text)?.value));
        }

        Ok(Some(Endpoint { url, headers }))
    }
}

fn append_and_sync(path: &Path, line: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;

    file.write_all(line.as_bytes())?;
    file.sync_data()
}
