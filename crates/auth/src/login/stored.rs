//! One sign-in to one server: its tokens, and how they are stored.

use byleave_store::{Entry, Tx};
use byleave_wire::Secret;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Target;
use super::discovery::TokenSpec;
use super::registration::Registration;
use crate::oauth::TokenError;
use crate::{AuthError, Sealed, Vault};

/// A token is renewed when a tenth of its lifetime is left, or this long if that is less.
const RENEW_EARLY_SECONDS: i64 = 60;

/// A sealed [`Login`]. It is stored under [`Target::key`].
#[derive(Serialize, Deserialize)]
pub struct StoredLogin {
    #[serde(rename = "session")]
    pub sealed: Sealed,
    /// Until when one process has the sole right to renew these tokens.
    pub renewing_until: Option<Timestamp>,
}

impl Entry for StoredLogin {
    const KIND: &'static str = "login";
}

/// The tokens for one server, and all that is needed to renew them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    #[serde(rename = "terms")]
    pub spec: TokenSpec,
    #[serde(rename = "client")]
    pub registration: Registration,
    access_token: String,
    pub refresh_token: Option<String>,
    renew_at: Option<Timestamp>,
    expires: Option<Timestamp>,
}

impl StoredLogin {
    /// Decrypts the login that is stored under `key`.
    pub fn open(&self, vault: &Vault, key: &str) -> Result<Login, AuthError> {
        vault.open(&label(key), &self.sealed)
    }

    pub fn is_being_renewed(&self, now: Timestamp) -> bool {
        self.renewing_until.is_some_and(|until| now < until)
    }
}

impl Login {
    /// Asks the issuer for tokens. `grant` holds the fields that are special to the grant type.
    pub async fn obtain(
        vault: &Vault,
        target: &Target,
        spec: TokenSpec,
        registration: Registration,
        grant: &[(&str, &str)],
    ) -> Result<Self, TokenError> {
        let mut form = grant.to_vec();
        form.push(("resource", &spec.resource));

        let client = registration
            .token_client(vault, target, &spec.issuer)
            .await?;
        let tokens = client.request_tokens(&form).await?;

        let now = vault.store().clock().now();
        let lifetime = tokens.lifetime_seconds().map(|seconds| seconds.max(0));
        Ok(Self {
            spec,
            registration,
            access_token: tokens.access_token,
            refresh_token: tokens.refresh_token,
            renew_at: lifetime.map(|seconds| seconds_after(now, seconds_until_renewal(seconds))),
            expires: lifetime.map(|seconds| seconds_after(now, seconds)),
        })
    }

    /// Asks the issuer to end these tokens.
    pub async fn revoke(&self, vault: &Vault, target: &Target) -> Result<(), AuthError> {
        // Revoking a refresh token also ends the access tokens that came from it.
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);

        let client = self
            .registration
            .token_client(vault, target, &self.spec.issuer)
            .await?;
        client.revoke(token).await
    }

    /// Stores it under `key`, which also ends any lease on renewing.
    pub fn save(&self, vault: &Vault, tx: &mut Tx, key: &str) -> Result<(), AuthError> {
        let stored = StoredLogin {
            sealed: vault.seal_in(tx, &label(key), self)?,
            renewing_until: None,
        };
        tx.put(key, &stored, None)?;
        Ok(())
    }

    pub fn access_token(&self) -> Secret {
        Secret::new(&*self.access_token)
    }

    pub fn is_due_for_renewal(&self, now: Timestamp) -> bool {
        self.renew_at.is_some_and(|renew_at| renew_at <= now)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

fn seconds_until_renewal(lifetime: i64) -> i64 {
    lifetime - RENEW_EARLY_SECONDS.min(lifetime / 10)
}

/// The number comes from another party, so it may be far too large.
fn seconds_after(time: Timestamp, seconds: i64) -> Timestamp {
    let later = time.checked_add(SignedDuration::from_secs(seconds));
    later.unwrap_or(Timestamp::MAX)
}

/// The label binds tokens to their key, so that they cannot be copied to another person or server.
fn label(key: &str) -> String {
    format!("login {key}")
}
