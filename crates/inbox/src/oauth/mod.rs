//! The OAuth consent and OIDC sign-in pages.

use axum::Router;

use crate::Inbox;

pub(crate) fn routes() -> Router<Inbox> {
    Router::new()
}

/// Where to sign in with the organisation's provider and then go on to `next`, if there is one.
pub(crate) fn provider_link(_settings: &byleave_policy::Settings, _next: &str) -> Option<String> {
    None
}
