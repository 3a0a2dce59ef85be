//! Which notifications reach a listener, and in what form.

use byleave_wire::changes::{LISTS, RESOURCE_UPDATED};
use byleave_wire::{Json, object};

use super::interests::Interest;
use crate::catalog;
use crate::listing::Listing;
use crate::request::RequestContext;
use crate::resources::exposure::Exposure;
use crate::subscriptions::WantedLists;
use crate::tasks::states::filter_state;

/// Something that a server has sent on a listener's stream.
pub struct Notification {
    pub server: String,
    pub method: String,
    pub params: Json,
}

/// Passes a notification on, if the client has asked for it and may still see it.
pub async fn deliver_notification(
    request: &RequestContext<'_>,
    listing: &Listing,
    interest: &Interest,
    notification: Notification,
) {
    if !listing.includes(&notification.server) {
        return;
    }
    let Ok(server) = request
        .shared
        .servers
        .get(&listing.view, &notification.server)
    else {
        return;
    };

    if let Some(params) = visible_params(request, listing, interest, &notification).await
        && let Ok(params) = server.sanitised(&listing.view, &params)
    {
        request.exchange.notify(&notification.method, params);
    }
}

/// Tells the client of each list that a change of the configuration has changed for it.
pub fn report_changed_lists(
    request: &RequestContext<'_>,
    before: &Listing,
    now: &Listing,
    wanted: WantedLists,
) {
    for (list, is_wanted) in LISTS.iter().zip(wanted) {
        if is_wanted && has_changed(list.capability, before, now) {
            request.exchange.notify(list.notification, Json::default());
        }
    }
}

fn has_changed(capability: &str, before: &Listing, now: &Listing) -> bool {
    match capability {
        "tools" => catalog::tools(before) != catalog::tools(now),
        "prompts" => catalog::prompts(before) != catalog::prompts(now),
        // Resources are not pinned, so any change of the map or of the caller may change them.
        _ => {
            before.view.config.applied().version != now.view.config.applied().version
                || before.view.caller != now.view.caller
        }
    }
}

async fn visible_params(
    request: &RequestContext<'_>,
    listing: &Listing,
    interest: &Interest,
    notification: &Notification,
) -> Option<Json> {
    let Notification {
        server,
        method,
        params,
    } = notification;

    // It may name something beneath the URI that was subscribed to, so its own URI is checked.
    if method == RESOURCE_UPDATED && !interest.uris.is_empty() {
        let uri = params.get_str("uri")?;
        let exposure = Exposure::new(request.gate(), &listing.view);

        return exposure
            .exposes(server, &uri)
            .then(|| object! { "uri" => uri });
    }

    if method == "notifications/tasks" {
        let server_id = params.get("taskId")?;
        let task = interest
            .tasks
            .iter()
            .find(|task| task.server_id == server_id)?;

        return filter_state(request, &listing.view, &task.id, params)
            .await
            .ok();
    }

    interest.wants_list_change(method).then(Json::default)
}
