//! Notices when an agent's credential turns up in another client program.

use std::sync::atomic::Ordering;

use byleave_auth::agents;

use crate::listing::Listing;
use crate::request::RequestContext;

const MAX_NAME_CHARS: usize = 200;

/// Stores the name that the client gives itself, if that is news. It never stops a call.
pub async fn note_client(request: &RequestContext<'_>, listing: &Listing) {
    if request.shared.is_trial.load(Ordering::Relaxed) {
        return;
    }
    let Some(agent) = &listing.view.identity.agent else {
        return;
    };
    let Some(name) = unfamiliar_name(request, listing) else {
        return;
    };

    let store = request.gate().store().clone();
    let agent = agent.clone();
    let noting =
        tokio::task::spawn_blocking(move || agents::note_fingerprint(&store, &agent, &name));

    if let Ok(Err(error)) = noting.await {
        tracing::warn!("cannot note the client's fingerprint: {error}");
    }
}

/// The client's name, unless it is the agent's fingerprint or has just been noted.
fn unfamiliar_name(request: &RequestContext<'_>, listing: &Listing) -> Option<String> {
    let name = request.exchange.client.as_ref()?.get_str("name")?;
    if listing.view.identity.fingerprint.as_deref() == Some(&name) {
        return None;
    }

    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let mut last_name = listing.last_client_name.lock();
    if *last_name == name {
        return None;
    }

    last_name.clone_from(&name);
    Some(name)
}
