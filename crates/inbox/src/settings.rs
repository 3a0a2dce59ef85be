//! The settings that are in force now.

use std::sync::Arc;

use byleave_gate::maps::{MapsError, applied_settings};
use byleave_policy::{Dirs, Settings};
use byleave_store::Tx;
use parking_lot::Mutex;

/// The applied settings, cached until the store's epoch moves.
///
/// The map's files are not read, because editing one must not add a webhook or a way to sign in.
#[derive(Clone)]
pub(crate) struct LiveSettings {
    dirs: Dirs,
    cached: Arc<Mutex<Option<CachedSettings>>>,
}

struct CachedSettings {
    epoch: i64,
    settings: Arc<Settings>,
}

impl LiveSettings {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            dirs: dirs.clone(),
            cached: Arc::default(),
        }
    }

    /// The settings as of this transaction.
    ///
    /// If they cannot be read, the defaults are no substitute: those would let byleave issue tokens
    /// where the map leaves that to a provider.
    pub fn read(&self, tx: &mut Tx) -> Result<Arc<Settings>, MapsError> {
        let epoch = tx.epoch()?;
        let mut cached = self.cached.lock();
        if let Some(cached) = &*cached
            && cached.epoch == epoch
        {
            return Ok(Arc::clone(&cached.settings));
        }

        let settings = Arc::new(applied_settings(tx, &self.dirs)?);
        *cached = Some(CachedSettings {
            epoch,
            settings: Arc::clone(&settings),
        });
        Ok(settings)
    }
}
