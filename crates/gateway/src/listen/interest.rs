//! What a listener follows on each server: read from its filter, and written as the filters that go out.

use std::collections::{BTreeMap, HashSet};

use byleave_wire::changes::{LISTS, RESOURCE_UPDATED, RESOURCES};
use byleave_wire::{Json, Method, ObjectWriter, object};

use crate::pipeline::{Call, Refusal, Status, Stop, Turn};
use crate::{catalog, resources, tasks};

const TASKS: &str = "taskIds";
const MAX_SUBSCRIPTIONS: usize = 10_000;

/// By server.
pub type Interests = BTreeMap<String, Interest>;
/// The filter that each server has acknowledged, or `None` if its stream ended without saying.
pub type Agreed = BTreeMap<String, Option<Json>>;

#[derive(Default)]
pub struct Interest {
    pub lists: [bool; 3],
    pub uris: Vec<String>,
    /// The server's id of each task, and ours.
    pub tasks: Vec<(Json, String)>,
}

impl Interest {
    pub fn subscribes(&self) -> bool {
        !self.uris.is_empty() || !self.tasks.is_empty()
    }

    /// The notifications which say that all of it has changed. A task can be asked for its state.
    pub fn everything(&self) -> impl Iterator<Item = (&'static str, Json)> {
        let updates = self
            .uris
            .iter()
            .map(|uri| (RESOURCE_UPDATED, object! { "uri" => uri }));
        let lists = LISTS.iter().zip(self.lists).filter(|(_, wanted)| *wanted);
        updates.chain(lists.map(|(list, _)| (list.notification, Json::default())))
    }
}

/// What is hidden is left out, like anything else that is not on offer.
pub async fn read(turn: &Turn<'_>, filter: &Json, lists: [bool; 3]) -> Result<Interests, Stop> {
    let mut interests = Interests::new();
    for (server, pins) in turn.view.pins() {
        let offered = std::array::from_fn(|list| {
            lists[list]
                && catalog::has_capability(
                    &pins.capabilities,
                    &[LISTS[list].capability, "listChanged"],
                )
        });
        if offered.contains(&true) {
            interests.entry(server.to_owned()).or_default().lists = offered;
        }
    }
    let uris = named_in(filter, RESOURCES);
    resources::locate(turn, &uris).await?;
    for uri in uris {
        match resources::server_of(turn, &uri) {
            Some(server) => interests.entry(server).or_default().uris.push(uri),
            None => {
                let call = Call::new(Method::Listen, "", &uri, Json::default());
                let refusal = Refusal::new(
                    Status::Denied,
                    &call,
                    "it is unknown, or hidden from this connection",
                );
                turn.record_refusal(&refusal).await?;
            }
        }
    }
    for id in named_in(filter, TASKS) {
        if let Some((task, _)) =
            tasks::own_task(turn, &Call::new(Method::Listen, "", &id, Json::default())).await?
        {
            interests
                .entry(task.server)
                .or_default()
                .tasks
                .push((task.server_id, id));
        }
    }
    Ok(interests)
}

/// Leaves out what a server has refused. One that is down or slow is taken to agree, since it will be asked again.
pub fn acknowledgement(lists: [bool; 3], interests: &Interests, agreed: &Agreed) -> Json {
    let (mut uris, mut tasks) = (Vec::new(), Vec::new());
    for (server, interest) in interests {
        let theirs = agreed.get(server).and_then(Option::as_ref);
        let agrees_to = |key| {
            let named = theirs.map(|filter| HashSet::<String>::from_iter(named_in(filter, key)));
            move |name: &str| named.as_ref().is_none_or(|named| named.contains(name))
        };
        let (agrees_to_uri, agrees_to_task) = (agrees_to(RESOURCES), agrees_to(TASKS));
        uris.extend(interest.uris.iter().filter(|uri| agrees_to_uri(uri)));
        let followed = interest
            .tasks
            .iter()
            .filter(|(id, _)| agrees_to_task(&id.as_str().unwrap_or_default()));
        tasks.extend(followed.map(|(_, ours)| Json::of(ours)));
    }
    filter(lists, uris, tasks)
}

/// The params of a listen request, or of its acknowledgement.
pub fn filter(lists: [bool; 3], uris: Vec<&String>, tasks: Vec<Json>) -> Json {
    let flags = LISTS.iter().zip(lists);
    let filter = flags
        .fold(ObjectWriter::new(), |filter, (list, wanted)| {
            filter.member(list.flag, &wanted.then_some(true))
        })
        .member(RESOURCES, &Some(uris).filter(|uris| !uris.is_empty()))
        .member(TASKS, &Some(tasks).filter(|tasks| !tasks.is_empty()));
    object! { "notifications" => filter.finish() }
}

fn named_in(filter: &Json, key: &str) -> Vec<String> {
    let names = filter.get(key).unwrap_or_default();
    names
        .items()
        .filter_map(|name| name.as_str().map(Into::into))
        .take(MAX_SUBSCRIPTIONS)
        .collect()
}
