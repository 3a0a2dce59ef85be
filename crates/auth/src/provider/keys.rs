//! The provider's public keys, which are fetched again when they are old or a token names another.

use std::time::Duration;

use byleave_store::Store;
use byleave_wire::Json;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use serde::Deserialize;

use crate::AuthError;
use crate::error::{invalid, remote};

const FRESH_FOR: Duration = Duration::from_mins(10);

/// While the provider is down, its keys stay in use for this long.
const USABLE_FOR: Duration = Duration::from_hours(24);

/// Tokens that name made-up keys cannot make byleave ask the provider more often than this.
const TIME_BETWEEN_FETCHES: Duration = Duration::from_secs(2);

/// The keys that were last fetched. Its times are uptimes of the store's clock.
pub struct KeyCache {
    store: Store,
    cached: parking_lot::Mutex<Option<CachedKeys>>,
    /// It is locked during a fetch, so that one request serves everyone who waits.
    last_fetch: tokio::sync::Mutex<Option<Duration>>,
}

struct CachedKeys {
    published: PublishedKeys,
    fetched_at: Duration,
}

/// The keys that an issuer publishes.
pub struct PublishedKeys {
    issuer: String,
    keys: Vec<Jwk>,
}

/// A JSON Web Key Set whose keys have not been parsed yet.
#[derive(Deserialize)]
pub struct KeySetDocument {
    keys: Vec<Json>,
}

/// The key with which to verify a token.
pub struct Signer {
    /// As the provider spells it, which may differ from the map by a final slash.
    pub issuer: String,
    pub key: DecodingKey,
}

impl KeyCache {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            cached: parking_lot::Mutex::default(),
            last_fetch: tokio::sync::Mutex::default(),
        }
    }

    /// The key that a token's header names. `fetch` runs only if the cached keys will not do.
    pub async fn find(
        &self,
        header: &Header,
        fetch: impl Future<Output = Result<PublishedKeys, AuthError>>,
    ) -> Result<Signer, AuthError> {
        if let Some(signer) = self.find_cached(header, FRESH_FOR) {
            return Ok(signer);
        }

        let refreshed = self.refresh(fetch).await;
        if let Some(signer) = self.find_cached(header, USABLE_FOR) {
            return Ok(signer);
        }

        // Without current keys, nothing is known against the token.
        refreshed?;
        if !self.has_usable_keys() {
            remote!("the provider's keys could not be fetched");
        }
        invalid!("the token is not signed by any key that the provider publishes")
    }

    /// Fetches the keys, unless that was tried a moment ago.
    async fn refresh(
        &self,
        fetch: impl Future<Output = Result<PublishedKeys, AuthError>>,
    ) -> Result<(), AuthError> {
        let mut last_fetch = self.last_fetch.lock().await;
        if last_fetch.is_some_and(|at| self.age_of(at) < TIME_BETWEEN_FETCHES) {
            return Ok(());
        }

        // The time is noted beforehand too, because a client that hangs up cancels the fetch.
        *last_fetch = Some(self.store.clock().uptime());
        let fetched = fetch.await;
        let fetched_at = self.store.clock().uptime();
        *last_fetch = Some(fetched_at);

        let published = fetched?;
        *self.cached.lock() = Some(CachedKeys {
            published,
            fetched_at,
        });
        Ok(())
    }

    fn find_cached(&self, header: &Header, max_age: Duration) -> Option<Signer> {
        let cached = self.cached.lock();
        let cached = cached.as_ref()?;
        if self.age_of(cached.fetched_at) >= max_age {
            return None;
        }

        let PublishedKeys { issuer, keys } = &cached.published;
        let key = keys.iter().find_map(|key| key_for(header, key))?;
        Some(Signer {
            issuer: issuer.clone(),
            key,
        })
    }

    fn has_usable_keys(&self) -> bool {
        match &*self.cached.lock() {
            Some(cached) => self.age_of(cached.fetched_at) < USABLE_FOR,
            None => false,
        }
    }

    fn age_of(&self, uptime: Duration) -> Duration {
        self.store.clock().uptime().saturating_sub(uptime)
    }
}

impl PublishedKeys {
    /// A key of an unknown kind is skipped, so that it does not spoil the others.
    pub fn new(issuer: String, document: KeySetDocument) -> Self {
        let keys = document
            .keys
            .into_iter()
            .filter_map(|key| serde_json::from_str(key.text()).ok())
            .collect();
        Self { issuer, keys }
    }
}

/// The published key in usable form, if it may verify a token that has this header.
fn key_for(header: &Header, published: &Jwk) -> Option<DecodingKey> {
    let declared = &published.common;
    let is_named = header.kid.is_none() || declared.key_id == header.kid;
    let is_for_signing = matches!(
        declared.public_key_use,
        None | Some(PublicKeyUse::Signature)
    );
    let allows_algorithm = declared
        .key_algorithm
        .is_none_or(|only| only == header.alg.into());
    if !is_named || !is_for_signing || !allows_algorithm {
        return None;
    }

    let key = DecodingKey::from_jwk(published).ok()?;
    let family = key.family();

    // Anyone could sign with a symmetric key that has been published.
    if family == AlgorithmFamily::Hmac || !family.algorithms().contains(&header.alg) {
        return None;
    }
    Some(key)
}
