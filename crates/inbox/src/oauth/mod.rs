//! The routes of OAuth: byleave's own endpoints, consent, and signing in elsewhere.

mod consent;
mod endpoints;
mod provider;
mod servers;

use axum::Router;
use byleave_gateway::maps;
use byleave_policy::{Caller, Policy};

pub(crate) use self::provider::provider_link;

use crate::page::Problem;
use crate::{Inbox, Session};

pub(crate) fn routes() -> Router<Inbox> {
    Router::new().merge(endpoints::routes()).merge(consent::routes()).merge(provider::routes()).merge(servers::routes())
}

/// Blocks.
fn policy(inbox: &Inbox) -> Result<Policy, Problem> {
    match maps::current(&inbox.store, &inbox.place).map_err(Problem::internal)? {
        Some((_, in_force)) => Ok(in_force.policy),
        None => Err(Problem::not_found("No map has been applied yet.")),
    }
}

/// The person alone, bounded by their roles and by no agent's grants.
fn caller(session: &Session) -> Caller {
    Caller { person: session.name().into(), groups: session.person.groups().to_vec(), ..Caller::default() }
}
