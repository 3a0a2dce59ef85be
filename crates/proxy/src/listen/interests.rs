//! What a listener follows on each server.

use std::collections::{BTreeMap, HashSet};

use byleave_gate::{Call, Operation, Refusal};
use byleave_wire::changes::{LISTS, RESOURCE_UPDATED};
use byleave_wire::{Json, Method, object};

use crate::capabilities::has_capability;
use crate::failure::Failure;
use crate::listing::Listing;
use crate::request::RequestContext;
use crate::resources::routing::Router;
use crate::subscriptions::{Filter, WantedLists};
use crate::tasks::following::find_task;

/// By server.
pub type Interests = BTreeMap<String, Interest>;

/// The filter that each server has acknowledged, or `None` if its stream ended without saying.
pub type Acknowledged = BTreeMap<String, Option<Json>>;

/// What a listener follows on one server.
#[derive(Default)]
pub struct Interest {
    pub lists: WantedLists,
    pub uris: Vec<String>,
    pub tasks: Vec<FollowedTask>,
}

pub struct FollowedTask {
    /// The id that the client knows.
    pub id: String,
    pub server_id: Json,
}

impl Interest {
    /// Whether it names anything of the client's, and so must pass the gate.
    pub fn subscribes(&self) -> bool {
        !self.uris.is_empty() || !self.tasks.is_empty()
    }

    /// Whether this is the notification of a change to one of the wanted lists.
    pub fn wants_list_change(&self, method: &str) -> bool {
        let mut lists = LISTS.iter().zip(self.lists);
        lists.any(|(list, is_wanted)| is_wanted && list.notification == method)
    }

    /// The notifications which say that all of it has changed. A task needs none, since the client
    /// can ask for its state.
    pub fn all_changed(&self) -> Vec<(&'static str, Json)> {
        let mut notifications = Vec::new();

        for uri in &self.uris {
            notifications.push((RESOURCE_UPDATED, object! { "uri" => uri }));
        }
        for (list, is_wanted) in LISTS.iter().zip(self.lists) {
            if is_wanted {
                notifications.push((list.notification, Json::default()));
            }
        }

        notifications
    }
}

/// Sorts the client's filter by server. What is hidden is left out, like anything else unknown.
pub async fn read_interests(
    request: &RequestContext<'_>,
    listing: &Listing,
    filter: &Filter,
) -> Result<Interests, Failure> {
    let mut interests = Interests::new();

    for (server, pinned) in listing.pins() {
        let mut lists = filter.lists;
        for (list, is_wanted) in LISTS.iter().zip(&mut lists) {
            *is_wanted &= has_capability(&pinned.capabilities, &[list.capability, "listChanged"]);
        }

        if lists.contains(&true) {
            interests.entry(server.to_owned()).or_default().lists = lists;
        }
    }

    let router = Router::new(request, listing);
    router.learn(request, &filter.uris).await;

    for uri in &filter.uris {
        match router.server_of(uri) {
            Some(server) => {
                let interest = interests.entry(server.to_owned()).or_default();
                interest.uris.push(uri.clone());
            }
            None => log_hidden(request, uri).await,
        }
    }

    for id in filter.task_ids.iter().filter_map(Json::as_str) {
        if let Some(task) = find_task(request, &listing.view, &id).await? {
            let interest = interests.entry(task.server).or_default();
            interest.tasks.push(FollowedTask {
                id: id.into_owned(),
                server_id: task.server_id,
            });
        }
    }

    Ok(interests)
}

/// The filter to acknowledge to the client, without what a server has refused.
///
/// A server that is down or slow is taken to agree, since it will be asked again.
pub fn acknowledgement(
    lists: WantedLists,
    interests: &Interests,
    by_server: &Acknowledged,
) -> Filter {
    let mut filter = Filter {
        lists,
        ..Filter::default()
    };

    for (server, interest) in interests {
        let agreed = match by_server.get(server) {
            Some(Some(notifications)) => Some(agreed_names(notifications)),
            _ => None,
        };
        let is_agreed = |name: &str| agreed.as_ref().is_none_or(|agreed| agreed.contains(name));

        for uri in &interest.uris {
            if is_agreed(uri) {
                filter.uris.push(uri.clone());
            }
        }
        for task in &interest.tasks {
            if is_agreed(&task.server_id.as_str().unwrap_or_default()) {
                filter.task_ids.push(Json::of(&task.id));
            }
        }
    }

    filter
}

/// The URIs and task ids that a server has acknowledged.
fn agreed_names(notifications: &Json) -> HashSet<String> {
    let filter = Filter::read(notifications);
    let task_ids = filter.task_ids.iter().filter_map(Json::as_str);

    task_ids.map(String::from).chain(filter.uris).collect()
}

async fn log_hidden(request: &RequestContext<'_>, uri: &str) {
    let call = Call::new(
        Operation::Unresolved(Method::Listen),
        "",
        uri,
        Json::default(),
    );
    let refusal = Refusal::Hidden {
        name: uri.to_owned(),
        reason: None,
    };

    request.refuse(&call, refusal).await;
}
