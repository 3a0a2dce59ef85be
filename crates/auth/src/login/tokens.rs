//! The access token for each request to a server, cached briefly in this process.

use std::sync::Arc;
use std::time::Duration;

use byleave_wire::Secret;
use parking_lot::Mutex;

use super::Target;
use super::challenge::Challenge;
use super::renewal::{Rejection, TokenKeeper};
use crate::{AuthError, Vault};

/// How soon a sign-in or sign-out in another process is noticed.
const CACHE_LIFETIME: Duration = Duration::from_secs(1);

/// One person's tokens for one server. Clones share one cache.
#[derive(Clone)]
pub struct UpstreamTokens(Arc<TokenCache>);

/// Its times are uptimes of the store's clock.
struct TokenCache {
    keeper: Arc<TokenKeeper>,
    cached: Mutex<Option<CachedToken>>,
    /// It is locked while a task fetches a token, so that only one does. That task leaves its
    /// failure here, so that those which queued behind it do not each wait for the same timeout.
    last_failure: tokio::sync::Mutex<Option<FailedFetch>>,
}

#[derive(Clone)]
struct CachedToken {
    /// `None` if nobody has signed in, so that requests go without a token.
    token: Option<Secret>,
    read_at: Duration,
}

struct FailedFetch {
    message: String,
    failed_at: Duration,
}

impl UpstreamTokens {
    /// The tokens of the person with this name, or those of the server's service account.
    pub fn new(vault: &Vault, target: Target, person: &str) -> Self {
        Self(Arc::new(TokenCache {
            keeper: Arc::new(TokenKeeper::new(vault, target, person)),
            cached: Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
        }))
    }

    /// The token to send, if there is one. It is renewed when that is due.
    ///
    /// If the server has just refused a request, `refused` holds the token that was sent with it,
    /// and the server's `WWW-Authenticate` header.
    pub async fn token(
        &self,
        refused: Option<(Option<&Secret>, &str)>,
    ) -> Result<Option<Secret>, AuthError> {
        if refused.is_none()
            && let Some(cached) = self.0.fresh()
        {
            return Ok(cached.token);
        }

        let rejection = refused.map(|(token, header)| Rejection {
            token: token.cloned(),
            challenge: Challenge::parse(header),
        });

        // This is a task of its own, so that a cancelled call cannot lose a token just issued.
        let cache = Arc::clone(&self.0);
        let task = tokio::spawn(async move { cache.fetch(rejection).await });
        task.await.map_err(AuthError::internal)?
    }
}

impl TokenCache {
    fn fresh(&self) -> Option<CachedToken> {
        let cached = self.cached.lock().clone()?;
        if self.uptime() >= cached.read_at + CACHE_LIFETIME {
            return None;
        }
        Some(cached)
    }

    async fn fetch(&self, rejection: Option<Rejection>) -> Result<Option<Secret>, AuthError> {
        let queued_at = self.uptime();
        let mut last_failure = self.last_failure.lock().await;

        // Another task may have succeeded or failed while this one waited.
        if rejection.is_none()
            && let Some(cached) = self.fresh()
        {
            return Ok(cached.token);
        }
        if let Some(failure) = &*last_failure
            && failure.failed_at > queued_at
        {
            return Err(AuthError::Remote(failure.message.clone()));
        }

        let fetched = self.keeper.current_token(rejection.as_ref()).await;
        match &fetched {
            Ok(token) => {
                *self.cached.lock() = Some(CachedToken {
                    token: token.clone(),
                    read_at: self.uptime(),
                });
            }
            Err(AuthError::Remote(message)) => {
                *last_failure = Some(FailedFetch {
                    message: message.clone(),
                    failed_at: self.uptime(),
                });
            }
            Err(_) => {}
        }
        fetched
    }

    fn uptime(&self) -> Duration {
        self.keeper.store().clock().uptime()
    }
}
