//! The tokens that a server is given.

use std::sync::Arc;

use byleave_auth::UpstreamTokens;
use byleave_policy::Sanitiser;
use byleave_upstream::{Refused, TokenSource};
use byleave_wire::{Json, JsonError, Secret};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// Masks the OAuth token that a server was last given, should it repeat it.
#[derive(Clone, Default)]
pub struct TokenMask(Arc<Mutex<Option<(Secret, Sanitiser)>>>);

impl TokenMask {
    pub fn apply(&self, value: Json) -> Result<Json, JsonError> {
        let sanitiser = self
            .0
            .lock()
            .as_ref()
            .map(|(_, sanitiser)| sanitiser.clone());
        sanitiser.map_or(Ok(value.clone()), |sanitiser| {
            sanitiser.secrets_only(&value)
        })
    }

    fn set(&self, token: &Secret) {
        let mut mask = self.0.lock();
        if mask.as_ref().is_none_or(|(masked, _)| masked != token) {
            // A call that is still in flight has the one before.
            let both: Vec<_> = mask
                .take()
                .map(|(before, _)| before)
                .into_iter()
                .chain([token.clone()])
                .collect();
            *mask = Some((token.clone(), Sanitiser::new(&both)));
        }
    }
}

pub struct Tokens(pub UpstreamTokens, pub TokenMask);

impl TokenSource for Tokens {
    fn token<'a>(
        &'a self,
        refused: Option<Refused<'a>>,
    ) -> BoxFuture<'a, Result<Option<Secret>, String>> {
        let refused = refused.map(|refused| (refused.token, refused.challenge));
        Box::pin(async move {
            let token = self
                .0
                .token(refused)
                .await
                .map_err(|error| error.to_string())?;
            Ok(token.inspect(|token| self.1.set(token)))
        })
    }
}
