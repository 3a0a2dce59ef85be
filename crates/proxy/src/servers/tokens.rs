//! The OAuth tokens that a remote server is given, and masking them if it repeats one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use byleave_auth::{AuthError, UpstreamTokens};
use byleave_policy::Sanitiser;
use byleave_upstream::{Refused, TokenSource};
use byleave_wire::{Json, JsonError, Secret};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// Masks the tokens that one server was given last.
#[derive(Clone, Default)]
pub struct TokenMask(Arc<Mutex<Option<MaskedToken>>>);

struct MaskedToken {
    token: Secret,
    sanitiser: Sanitiser,
}

/// Supplies a server's tokens, and has each of them masked.
pub struct MaskedTokens {
    pub tokens: UpstreamTokens,
    pub mask: TokenMask,
    /// Set once the server has wanted a token that only the person can get.
    pub wants_sign_in: Arc<AtomicBool>,
}

impl TokenMask {
    pub fn apply(&self, value: Json) -> Result<Json, JsonError> {
        // The lock is released before the value is searched, which may take long.
        let sanitiser = match &*self.0.lock() {
            Some(masked) => masked.sanitiser.clone(),
            None => return Ok(value),
        };

        sanitiser.secrets_only(&value)
    }

    fn add(&self, token: &Secret) {
        let mut current = self.0.lock();
        let mut tokens = vec![token.clone()];

        if let Some(previous) = &*current {
            if previous.token == *token {
                return;
            }

            // A call that is still in flight was sent with the token before.
            tokens.push(previous.token.clone());
        }

        *current = Some(MaskedToken {
            token: token.clone(),
            sanitiser: Sanitiser::new(&tokens),
        });
    }
}

impl TokenSource for MaskedTokens {
    fn token<'a>(
        &'a self,
        refused: Option<Refused<'a>>,
    ) -> BoxFuture<'a, Result<Option<Secret>, String>> {
        let refused = refused.map(|refused| (refused.token, refused.challenge));

        Box::pin(async move {
            let token = self.tokens.token(refused).await;
            if matches!(token, Err(AuthError::LoginNeeded { .. })) {
                self.wants_sign_in.store(true, Ordering::Relaxed);
            }
            let token = token.map_err(|error| error.to_string())?;

            if let Some(token) = &token {
                self.mask.add(token);
            }

            Ok(token)
        })
    }
}
