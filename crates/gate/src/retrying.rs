//! The gate's one retry loop.
//!
//! A call is judged from a configuration in memory. Every transaction of an attempt checks that
//! this is still the store's. If it is not, the attempt has done nothing, and is made again.

use std::sync::Arc;

use byleave_store::Outcome;

use crate::attempt::{Attempt, Interrupt};
use crate::audit;
use crate::authorization::Authorization;
use crate::cancel_log::CancelLog;
use crate::config::error::IdentifyError;
use crate::config::view::View;
use crate::moment::Moment;
use crate::refusal::Refusal;
use crate::refused::Refused;
use crate::steps::refusing::log_refusal;

const MAX_ATTEMPTS: u32 = 1000;

/// Makes attempts at the call that `cancel_log` is for, until one is not outdated.
pub async fn until_current<'a, H, F>(
    cancel_log: &'a CancelLog<'a>,
    make_attempt: impl Fn(Attempt<'a>) -> F,
) -> Authorization<H>
where
    F: Future<Output = Result<Authorization<H>, Interrupt>>,
{
    let CancelLog {
        services,
        client,
        call,
        ..
    } = *cancel_log;
    let arrival = call
        .arrival
        .unwrap_or_else(|| Moment::now(services.clock()));

    for number in 0..MAX_ATTEMPTS {
        cancel_log.arm();

        let is_retry = number > 0;
        let view = match services.config.cached_view(client) {
            Some(view) if !is_retry => view,
            _ => match Box::pin(services.config.fresh_view(client)).await {
                Ok(view) => view,
                Err(error) => return Box::pin(turn_away(cancel_log, error)).await,
            },
        };

        let attempt = Attempt {
            services,
            client,
            view,
            arrival,
            is_retry,
        };

        let result = make_attempt(attempt.clone()).await;
        cancel_log.disarm();

        let unlogged = match result {
            Ok(authorization) => return authorization,
            Err(Interrupt::Outdated) => continue,
            Err(Interrupt::Refuse(unlogged)) => *unlogged,
        };

        if let Ok(refused) = Box::pin(log_refusal(&attempt, call, unlogged)).await {
            return Authorization::Refused(refused);
        }
    }

    log_without_attempt(cancel_log, Refusal::ConfigKeepsChanging);
    Authorization::Refused(Refused::unidentified(Refusal::ConfigKeepsChanging))
}

/// Refuses a call for which there is no view to make an attempt with.
async fn turn_away<H>(cancel_log: &CancelLog<'_>, error: IdentifyError) -> Authorization<H> {
    cancel_log.disarm();

    let refusal = match error {
        IdentifyError::Unauthenticated => {
            log_revoked(cancel_log);
            cancel_log.services.store.flush().await;
            Refusal::Unauthenticated
        }
        IdentifyError::Config(error) => {
            tracing::error!("{error}");
            log_without_attempt(cancel_log, Refusal::ConfigUnavailable);
            Refusal::ConfigUnavailable
        }
    };

    Authorization::Refused(Refused::unidentified(refusal))
}

/// Only an agent that this process once knew is logged, so that strangers cannot fill the log.
fn log_revoked(cancel_log: &CancelLog<'_>) {
    let services = cancel_log.services;
    let client = cancel_log.client;

    if let Some(identity) = services.config.last_identity(&client.credential) {
        let view = View::new(services.config.latest(), identity, client.narrowing);
        let entry =
            audit::without_arguments(&Arc::new(view), cancel_log.call, &Refusal::Unauthenticated);
        services
            .store
            .record_unsent(&entry.unsent(&client.session, Outcome::Denied, None));
    }
}

/// Logs the call under the last configuration that loaded, if the client was known by it.
fn log_without_attempt(cancel_log: &CancelLog<'_>, refusal: Refusal) {
    let services = cancel_log.services;

    if let Some(view) = services.config.cached_view(cancel_log.client) {
        let entry = audit::without_arguments(&view, cancel_log.call, &refusal);
        services.store.record_unsent(&entry.unsent(
            &cancel_log.client.session,
            Outcome::Failed,
            None,
        ));
    }
}
