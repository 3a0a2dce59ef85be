//! The routes of OAuth: byleave's own endpoints, the consent page, and signing in elsewhere.

mod consent;
mod endpoints;
mod provider;
mod servers;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::HOST;
use byleave_gate::maps;
use byleave_policy::Policy;

pub(crate) use self::provider::provider_link;
use crate::Inbox;
use crate::page::Problem;

pub(crate) fn routes() -> Router<Inbox> {
    Router::new()
        .merge(endpoints::routes())
        .merge(consent::routes())
        .merge(provider::routes())
        .merge(servers::routes())
}

/// The policy that calls are judged by now. It blocks.
fn policy_in_force(inbox: &Inbox) -> Result<Policy, Problem> {
    match maps::current(&inbox.store, &inbox.dirs).map_err(Problem::internal)? {
        Some((_, in_force)) => Ok(in_force.policy),
        None => Err(Problem::not_found("No map has been applied yet.")),
    }
}

/// The `Host` header, which the server in front has checked. It is empty if there is none.
fn host_header(headers: &HeaderMap) -> &str {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    host.unwrap_or_default()
}
