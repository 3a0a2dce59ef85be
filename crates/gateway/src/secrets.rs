//! Which of a server's settings are secret, and the tokens that it is given.

use std::sync::Arc;

use byleave_auth::{UpstreamTokens, looks_secret};
use byleave_policy::Sanitiser;
use byleave_upstream::{Refused, TokenSource};
use byleave_wire::{Json, JsonError, Secret};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// A setting such as `AUTH_MODE=none` is no secret, and replacing it wherever it stands would do damage.
pub const SHORTEST_SECRET: usize = 8;

/// Each word of a command line, with the flag that it is the value of, or "".
pub fn flagged<'a>(
    words: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = (&'a str, &'a String)> {
    words.into_iter().scan("", |before, word| {
        let as_flag = if word.starts_with('-') && !word.contains('=') {
            word.as_str()
        } else {
            ""
        };
        Some((std::mem::replace(before, as_flag), word))
    })
}

/// What is secret in a value written into the map itself: all of it under a telling name, and a URL's password.
pub fn literal_secrets(name: &str, value: &str) -> Vec<Secret> {
    let (name, value) = value
        .split_once('=')
        .filter(|(flag, _)| flag.starts_with("--"))
        .unwrap_or((name, value));
    let mut found = Vec::new();
    if looks_secret(name) && !value.starts_with(['/', '-']) {
        // After a scheme such as `Bearer`, the token is the secret.
        let is_scheme =
            |word: &str| ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
        found.push(Secret::new(
            value
                .split_once(' ')
                .filter(|(scheme, _)| is_scheme(scheme))
                .map_or(value, |(_, token)| token),
        ));
    }
    if let Ok(url) = url::Url::parse(value) {
        found.extend(url.password().map(Secret::new));
        found.extend(
            url.query_pairs()
                .filter(|(name, _)| looks_secret(name))
                .map(|(_, value)| Secret::new(value)),
        );
    }
    found.retain(|secret| !secret.expose().is_empty());
    found
}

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
