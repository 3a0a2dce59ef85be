//! Keeps the current configuration, and each client's view of it.

use std::collections::HashMap;
use std::sync::Arc;

use byleave_auth::{Credential, Identity};
use byleave_policy::Narrowing;
use byleave_store::StoreError;
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

use super::error::{ConfigError, IdentifyError};
use super::snapshot::{Config, ConfigSource};
use super::view::View;
use crate::client::Client;

/// Past this many clients, what is remembered of them is dropped and built again on demand.
const MAX_CLIENTS: usize = 4096;

pub struct ConfigCache {
    source: Arc<ConfigSource>,
    current: watch::Sender<Current>,
    /// Held while loading, so that many calls which find the configuration old load it once.
    reloading: Mutex<()>,
    /// Who each credential was when it was last accepted, so that the log can name a revoked one.
    identities: RwLock<HashMap<Credential, Identity>>,
}

struct Current {
    config: Arc<Config>,
    views: RwLock<HashMap<(Credential, Narrowing), Arc<View>>>,
}

impl ConfigCache {
    /// Loads the configuration for the first time. It blocks.
    pub fn load(source: ConfigSource) -> Result<Self, ConfigError> {
        let config = Config::load(&source, None)?;

        Ok(Self {
            source: Arc::new(source),
            current: watch::Sender::new(Current::new(Arc::new(config))),
            reloading: Mutex::default(),
            identities: RwLock::default(),
        })
    }

    /// The configuration that was loaded last. It may be out of date.
    pub fn latest(&self) -> Arc<Config> {
        Arc::clone(&self.current.borrow().config)
    }

    /// The configuration as it is now. It is reloaded if the store or a file has changed.
    ///
    /// A failed reload changes nothing here, so the next call tries again.
    pub async fn fresh(&self) -> Result<Arc<Config>, ConfigError> {
        if let Some(config) = self.latest_if_current().await? {
            return Ok(config);
        }

        let _reloading = self.reloading.lock().await;
        if let Some(config) = self.latest_if_current().await? {
            return Ok(config);
        }

        let source = Arc::clone(&self.source);
        let previous = self.latest();
        let loading = tokio::task::spawn_blocking(move || Config::load(&source, Some(&previous)));
        let config = loading.await.map_err(|_| ConfigError::Interrupted)??;
        let config = Arc::new(config);

        self.current.send_replace(Current::new(Arc::clone(&config)));
        Ok(config)
    }

    /// Returns once another configuration has been loaded in place of `config`.
    pub async fn replaced(&self, config: &Arc<Config>) {
        let mut changes = self.current.subscribe();
        let is_replaced = |current: &Current| !Arc::ptr_eq(&current.config, config);

        // Waiting fails only if the sender is dropped, and it lives as long as `self`.
        let _ = changes.wait_for(is_replaced).await;
    }

    /// The client's view of the latest configuration, if it has been built. It may be out of date.
    pub fn cached_view(&self, client: &Client) -> Option<Arc<View>> {
        let now = self.source.store.clock().now();
        if client.credential.has_expired(now) {
            return None;
        }

        let current = self.current.borrow();
        let views = current.views.read();
        views.get(&key_of(client)).cloned()
    }

    /// The client's view of the configuration as it is now.
    pub async fn fresh_view(&self, client: &Client) -> Result<Arc<View>, IdentifyError> {
        let config = self.fresh().await?;
        if let Some(view) = self.cached_view(client) {
            return Ok(view);
        }

        let now = self.source.store.clock().now();
        let Some(identity) = config.directory.identify(&client.credential, now) else {
            return Err(IdentifyError::Unauthenticated);
        };
        self.remember(&client.credential, &identity);
        let view = Arc::new(View::new(config, identity, client.narrowing));

        let current = self.current.borrow();
        if Arc::ptr_eq(&current.config, &view.config) {
            let mut views = current.views.write();
            if views.len() >= MAX_CLIENTS {
                views.clear();
            }
            views.insert(key_of(client), Arc::clone(&view));
        }

        Ok(view)
    }

    /// Who the credential was when this process last accepted it.
    pub fn last_identity(&self, credential: &Credential) -> Option<Identity> {
        self.identities.read().get(credential).cloned()
    }

    async fn latest_if_current(&self) -> Result<Option<Arc<Config>>, StoreError> {
        let epoch = self.source.store.epoch().await?;
        let config = self.latest();

        if config.epoch != epoch || config.files_have_changed() {
            return Ok(None);
        }

        Ok(Some(config))
    }

    fn remember(&self, credential: &Credential, identity: &Identity) {
        let mut identities = self.identities.write();

        if identities.len() >= MAX_CLIENTS {
            identities.clear();
        }
        identities.insert(credential.clone(), identity.clone());
    }
}

impl Current {
    fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            views: RwLock::default(),
        }
    }
}

fn key_of(client: &Client) -> (Credential, Narrowing) {
    (client.credential.clone(), client.narrowing)
}
