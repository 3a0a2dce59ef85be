//! One sign-in to one server, as it is stored.

use byleave_store::{Entry, Tx};
use byleave_wire::Secret;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Target;
use super::discovery::Terms;
use crate::clock::after;
use crate::error::invalid;
use crate::oauth::{Client, ClientProof, TokenError, Tokens};
use crate::vault::Sealed;
use crate::{AuthError, Vault};

const RENEW_EARLY_SECONDS: i64 = 60;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub session: Sealed,
    /// Until when one process has the sole right to renew, because a refresh token may work only once.
    pub renewing_until: Option<Timestamp>,
}

impl Entry for Stored {
    const KIND: &'static str = "login";
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub terms: Terms,
    pub client: Registration,
    pub access_token: String,
    pub refresh_token: Option<String>,
    renew_at: Option<Timestamp>,
    expires: Option<Timestamp>,
}

/// How the authorization server knows byleave.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Registration {
    /// By the map's settings, which are read at each use, so that a new secret takes effect.
    Configured,
    Own {
        id: String,
        secret: Option<String>,
        basic: bool,
    },
}

impl Session {
    /// Asks for tokens. `grant` holds the parameters that are special to the grant type.
    pub async fn obtain(
        vault: &Vault,
        target: &Target,
        terms: Terms,
        client: Registration,
        grant: &[(&str, &str)],
    ) -> Result<Self, TokenError> {
        let asking = client.resolve(vault, target, &terms).await?;
        let form = [grant, &[("resource", &terms.resource)]].concat();
        let tokens = asking
            .ask(&target.reach()?, &terms.authority, &form)
            .await?;
        let lifetime = tokens.lifetime_seconds().map(|seconds| seconds.max(0));
        let in_seconds = |seconds| after(SignedDuration::from_secs(seconds));
        let renew_at =
            lifetime.map(|seconds| in_seconds(seconds - RENEW_EARLY_SECONDS.min(seconds / 10)));
        let Tokens {
            access_token,
            refresh_token,
            ..
        } = tokens;
        Ok(Self {
            terms,
            client,
            access_token,
            refresh_token,
            renew_at,
            expires: lifetime.map(in_seconds),
        })
    }

    /// Ending a refresh token also ends the access tokens that came from it.
    pub async fn revoke(&self, vault: &Vault, target: &Target) -> Result<(), AuthError> {
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        let client = self.client.resolve(vault, target, &self.terms).await?;
        client
            .revoke(&target.reach()?, &self.terms.authority, token)
            .await
    }

    pub fn open(vault: &Vault, key: &str, stored: &Stored) -> Result<Self, AuthError> {
        vault.open(&label(key), &stored.session)
    }

    pub fn save(&self, vault: &Vault, tx: &mut Tx, key: &str) -> Result<(), AuthError> {
        let session = vault.seal_in(tx, &label(key), self)?;
        Ok(tx.put(
            key,
            &Stored {
                session,
                renewing_until: None,
            },
            None,
        )?)
    }

    pub fn token(&self) -> Secret {
        Secret::new(&*self.access_token)
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now())
    }

    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|at| at <= Timestamp::now())
    }
}

impl Registration {
    pub fn id<'a>(&'a self, target: &'a Target) -> Result<&'a str, AuthError> {
        match (self, &target.oauth.client_id) {
            (Self::Own { id, .. }, _) | (Self::Configured, Some(id)) => Ok(id),
            (Self::Configured, None) => {
                invalid!("{} needs `oauth.client_id` in the map", target.server)
            }
        }
    }

    async fn resolve(
        &self,
        vault: &Vault,
        target: &Target,
        terms: &Terms,
    ) -> Result<Client, AuthError> {
        let proof = match self {
            Self::Own { secret: None, .. } => ClientProof::None,
            Self::Own {
                secret: Some(secret),
                basic: true,
                ..
            } => ClientProof::Basic(Secret::new(secret)),
            Self::Own {
                secret: Some(secret),
                basic: false,
                ..
            } => ClientProof::Post(Secret::new(secret)),
            Self::Configured => match &target.oauth.private_key {
                Some(key) => ClientProof::PrivateKey(vault.expand_async(key).await?),
                None => {
                    ClientProof::from_setting(
                        vault,
                        target.oauth.client_secret.as_deref(),
                        &terms.authority,
                    )
                    .await?
                }
            },
        };
        Ok(Client {
            id: self.id(target)?.into(),
            proof,
        })
    }
}

fn label(key: &str) -> String {
    format!("login {key}")
}
