//! The settings that are in force now.

use std::sync::Arc;

use byleave_gateway::maps::Applied;
use byleave_policy::{Dirs, Map, Settings};
use byleave_store::{StoreError, Tx};
use parking_lot::Mutex;

type AtEpoch = (i64, Arc<Settings>);

/// Reads only what was applied: an edited file must not be able to add a webhook or a way to sign in.
#[derive(Clone)]
pub(crate) struct LiveSettings {
    dirs: Dirs,
    at_epoch: Arc<Mutex<Option<AtEpoch>>>,
}

impl LiveSettings {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            dirs: dirs.clone(),
            at_epoch: Arc::default(),
        }
    }

    pub fn read(&self, tx: &mut Tx) -> Result<Arc<Settings>, StoreError> {
        let (epoch, mut known) = (tx.epoch()?, self.at_epoch.lock());
        if let Some((_, settings)) = known.as_ref().filter(|(read_at, _)| *read_at == epoch) {
            return Ok(Arc::clone(settings));
        }
        let map = Applied::load(tx, &self.dirs)?
            .and_then(|applied| Map::load(&applied.sources, &self.dirs).ok());
        let settings = Arc::new(map.map(|map| map.settings).unwrap_or_default());
        *known = Some((epoch, Arc::clone(&settings)));
        Ok(settings)
    }
}
