//! The provider's public keys, fetched when they are old or a token names a new one.

use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use serde::Deserialize;
use serde_json::Value;

use super::Provider;
use crate::AuthError;
use crate::error::{invalid, remote};
use crate::oauth::secure_url;

const FRESH_FOR: Duration = Duration::from_secs(10 * 60);
/// While the provider is down, its keys stay in use this long.
const USABLE_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// Tokens that name made-up keys cannot make us ask more often than this.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Keys {
    held: parking_lot::Mutex<Option<KeySet>>,
    /// Locked while fetching, so that one request serves all who wait.
    last_asked: tokio::sync::Mutex<Option<Instant>>,
}

struct KeySet {
    issuer: String,
    keys: Vec<Jwk>,
    fetched: Instant,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

impl Keys {
    /// The issuer as it spells itself, and the key that a token's header names.
    pub async fn find(
        &self,
        provider: &Provider,
        header: &Header,
    ) -> Result<(String, DecodingKey), AuthError> {
        if let Some(found) = self.held(header, FRESH_FOR) {
            return Ok(found);
        }
        let mut last_asked = self.last_asked.lock().await;
        let mut fetched = Ok(());
        if last_asked.is_none_or(|at| at.elapsed() >= PAUSE) {
            // Set before as well, because a client that hangs up cancels the fetch.
            *last_asked = Some(Instant::now());
            fetched = fetch(provider)
                .await
                .map(|set| *self.held.lock() = Some(set));
            *last_asked = Some(Instant::now());
        }
        match self.held(header, USABLE_FOR) {
            Some(found) => Ok(found),
            None => {
                fetched?;
                if self
                    .held
                    .lock()
                    .as_ref()
                    .is_none_or(|set| set.fetched.elapsed() >= USABLE_FOR)
                {
                    remote!("the provider's keys could not be fetched");
                }
                invalid!("the token is not signed by any key that the provider publishes")
            }
        }
    }

    fn held(&self, header: &Header, max_age: Duration) -> Option<(String, DecodingKey)> {
        let held = self.held.lock();
        let set = held
            .as_ref()
            .filter(|set| set.fetched.elapsed() < max_age)?;
        let named = set
            .keys
            .iter()
            .filter(|key| header.kid.is_none() || key.common.key_id == header.kid);
        let key = named
            .filter(|key| {
                key.common
                    .public_key_use
                    .as_ref()
                    .is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
            })
            .filter(|key| {
                key.common
                    .key_algorithm
                    .is_none_or(|only| only == header.alg.into())
            })
            .filter_map(|key| DecodingKey::from_jwk(key).ok())
            // A shared key that is published lets anyone sign.
            .find(|key| {
                key.family() != AlgorithmFamily::Hmac
                    && key.family().algorithms().contains(&header.alg)
            })?;
        Some((set.issuer.clone(), key))
    }
}

async fn fetch(provider: &Provider) -> Result<KeySet, AuthError> {
    let (reach, metadata) = provider.discover().await?;
    let Some(place) = &metadata.jwks_uri else {
        remote!("the provider publishes no keys")
    };
    let published: Published = reach.get(&secure_url(place)?).await?.json("its keys")?;
    // One key of an unknown kind must not spoil the rest.
    let keys = published
        .keys
        .into_iter()
        .filter_map(|key| serde_json::from_value(key).ok())
        .collect();
    Ok(KeySet {
        issuer: metadata.issuer,
        keys,
        fetched: Instant::now(),
    })
}
