//! The routes of OAuth: byleave's own endpoints, consent, and signing in elsewhere.

mod consent;
mod endpoints;
mod provider;
mod servers;

use axum::Router;
use byleave_gateway::maps;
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

/// Blocks.
fn policy(inbox: &Inbox) -> Result<Policy, Problem> {
    match maps::current(&inbox.store, &inbox.dirs).map_err(Problem::internal)? {
        Some((_, in_force)) => Ok(in_force.policy),
        None => Err(Problem::not_found("No map has been applied yet.")),
    }
}
