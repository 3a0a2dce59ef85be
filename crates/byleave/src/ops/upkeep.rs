//! Signing the log, sending checkpoints elsewhere, and pruning what has passed its retention.

use std::convert::Infallible;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use byleave_auth::Vault;
use byleave_gateway::maps::Applied;
use byleave_policy::settings::LogSettings;
use byleave_policy::{Dirs, Map};
use byleave_store::log::{Checkpoint, Evidence};
use byleave_store::{Store, Tx};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::post;

/// Bounds on the time between rounds. A changed setting is noticed at the next one.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Upkeep(Arc<Parts>);

struct Parts {
    store: Store,
    dirs: Dirs,
    /// With the epoch at which they were read.
    settings: Mutex<Option<(i64, LogSettings)>>,
    unfiled: Outbox,
    unposted: Outbox,
}

/// The newest checkpoint that has yet to reach one destination. It covers all older ones.
#[derive(Default)]
struct Outbox(Mutex<Option<Checkpoint>>);

impl Outbox {
    async fn deliver<F: Future<Output = Result<()>>>(
        &self,
        send: impl FnOnce(String) -> F,
    ) -> Result<()> {
        let Some(checkpoint) = self.0.lock().clone() else {
            return Ok(());
        };
        send(format!("{checkpoint}\n")).await?;
        self.0.lock().take_if(|newest| *newest == checkpoint);
        Ok(())
    }
}

impl Upkeep {
    pub fn new(store: &Store, dirs: &Dirs) -> Self {
        let (store, dirs) = (store.clone(), dirs.clone());
        Self(Arc::new(Parts {
            store,
            dirs,
            settings: Mutex::default(),
            unfiled: Outbox::default(),
            unposted: Outbox::default(),
        }))
    }

    pub(super) async fn for_ever(&self) -> Infallible {
        let (mut pause, mut last_warning) = (SHORTEST_PAUSE, None);
        loop {
            tokio::time::sleep(pause).await;
            let warning = self
                .round(&mut pause)
                .await
                .err()
                .map(|error| format!("{error:#}"));
            if let Some(warning) = warning.as_ref().filter(|_| warning != last_warning) {
                tracing::warn!("{warning}");
            }
            last_warning = warning;
        }
    }

    pub(super) async fn finish(&self) {
        let signed = self
            .blocking(|parts| parts.sign_unless_within(Duration::ZERO))
            .await;
        if let Err(error) = signed.and(self.send_unsent().await) {
            tracing::warn!("{error:#}");
        }
    }

    /// Sends a checkpoint to the file and the webhook that the applied map names, if it names any.
    pub async fn send(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.0.queue(checkpoint);
        self.send_unsent().await
    }

    async fn round(&self, pause: &mut Duration) -> Result<()> {
        let settings = self.blocking(Parts::settings).await?;
        let (every, retention) = (settings.checkpoint_every.0, settings.retention);
        *pause = every.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let pruned = self
            .blocking(move |parts| retention.map_or(Ok(()), |retention| parts.prune(retention.0)))
            .await;
        let signed = self
            .blocking(move |parts| parts.sign_unless_within(every))
            .await;
        signed.and(pruned).and(self.send_unsent().await)
    }

    async fn send_unsent(&self) -> Result<()> {
        let filed = self
            .0
            .unfiled
            .deliver(|line| self.blocking(move |parts| parts.add_to_file(&line)))
            .await;
        let posted = self
            .0
            .unposted
            .deliver(|line| self.post_to_webhook(line))
            .await;
        filed.and(posted.context("cannot send the checkpoint to checkpoint_webhook"))
    }

    async fn post_to_webhook(&self, body: String) -> Result<()> {
        let destination = self.blocking(|parts| {
            let (settings, vault) = (
                parts.settings()?,
                Vault::new(&parts.store, &parts.dirs.byleave_home),
            );
            let Some(url) = settings.checkpoint_webhook else {
                return Ok(None);
            };
            let headers = settings
                .checkpoint_headers
                .into_iter()
                .map(|(name, text)| Ok((name, vault.expand(&text)?.value)));
            Ok(Some((
                vault.expand(&url)?.value,
                headers.collect::<Result<Vec<_>>>()?,
            )))
        });
        match destination.await? {
            Some((url, headers)) => post(url.expose(), &headers, body).await,
            None => Ok(()),
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let parts = Arc::clone(&self.0);
        spawn_blocking(move || work(&parts)).await?
    }
}

impl Parts {
    /// Only what a person has applied counts: an edited file must not shorten the retention.
    fn settings(&self) -> Result<LogSettings> {
        let epoch = self.store.read(|tx: &mut Tx| tx.epoch())?;
        if let Some((_, settings)) = self
            .settings
            .lock()
            .as_ref()
            .filter(|(read_at, _)| *read_at == epoch)
        {
            return Ok(settings.clone());
        }
        let settings = match self.store.read(|tx| Applied::load(tx, &self.dirs))? {
            Some(applied) => Map::load(&applied.sources, &self.dirs)?.settings.log,
            None => LogSettings::default(),
        };
        *self.settings.lock() = Some((epoch, settings.clone()));
        Ok(settings)
    }

    /// The processes that share a home share its last checkpoint, so together they sign once in each interval.
    fn sign_unless_within(&self, interval: Duration) -> Result<()> {
        let last = self.store.last_checkpoint()?;
        if last.as_ref().is_none_or(|last| {
            Timestamp::now().duration_since(last.time).unsigned_abs() >= interval
        }) {
            let checkpoint = self.store.checkpoint().context("cannot sign the log")?;
            if last.as_ref() != Some(&checkpoint) {
                self.queue(&checkpoint);
            }
        }
        Ok(())
    }

    fn queue(&self, checkpoint: &Checkpoint) {
        for outbox in [&self.unfiled, &self.unposted] {
            *outbox.0.lock() = Some(checkpoint.clone());
        }
    }

    fn prune(&self, retention: Duration) -> Result<()> {
        // Pruning is itself logged, so it waits until there is a fair amount to remove.
        let slack = (retention / 10).min(Duration::from_hours(24));
        let before = Timestamp::now().checked_sub(retention)?;
        if self.store.log_begins()? < before.checked_sub(slack)? {
            self.store
                .prune(before, "retention", &Evidence::default())
                .context("cannot prune the log")?;
        }
        Ok(())
    }

    fn add_to_file(&self, line: &str) -> Result<()> {
        let Some(path) = self.settings()?.checkpoint_file else {
            return Ok(());
        };
        let path = match path.strip_prefix("~") {
            Ok(in_home) => self.dirs.home.join(in_home),
            Err(_) => self.dirs.byleave_home.join(path),
        };
        let added = OpenOptions::new()
            .append(true)
            .create(true)
            .open(&path)
            .and_then(|mut file| {
                file.write_all(line.as_bytes())?;
                file.sync_data()
            });
        added.with_context(|| format!("cannot add the checkpoint to {}", path.display()))
    }
}
