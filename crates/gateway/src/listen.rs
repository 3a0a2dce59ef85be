//! `subscriptions/listen`: each subscription passes the pipeline, and each notification is checked when it arrives.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::{Exchange, Json, Method, object};
use futures_util::future::join_all;
use tokio::sync::{Semaphore, mpsc};

use crate::gateway::{Connection, Failure, Gateway};
use crate::pipeline::{Call, Refusal, Status, Stop, Turn};
use crate::view::View;
use crate::{catalog, resources, tasks};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Each list's capability, its key in a filter, and its notification.
const LISTS: [(&str, &str, &str); 3] = [
    ("tools", "toolsListChanged", "notifications/tools/list_changed"),
    ("prompts", "promptsListChanged", "notifications/prompts/list_changed"),
    ("resources", "resourcesListChanged", "notifications/resources/list_changed"),
];
/// How long our acknowledgement waits for the servers', when the caller subscribes to something and when it does not.
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(30);
const WATCH_WAIT: Duration = Duration::from_millis(300);
const REOPEN_AFTER: Duration = Duration::from_secs(5);
/// Notifications beyond this many undelivered ones are dropped.
const BACKLOG: usize = 1024;
const MAX_SUBSCRIPTIONS: usize = 10_000;

/// What the caller follows on one server.
#[derive(Default)]
struct Interest {
    lists: [bool; 3],
    uris: Vec<String>,
    /// The server's id of each task, and ours.
    tasks: Vec<(Json, String)>,
}

/// Lasts until it is dropped or the caller is revoked.
pub async fn listen(
    gateway: &Gateway,
    connection: &Connection,
    params: Json,
    exchange: &Exchange,
) -> Result<Json, Failure> {
    let mut turn = Turn::begin(gateway, connection, Method::Listen, &params, exchange).await?;
    let filter = params.get("notifications").unwrap_or_default();
    let lists = LISTS.map(|(capability, key, _)| {
        filter.get(key).and_then(|wanted| wanted.as_bool()) == Some(true)
            && (capability == "tools" || catalog::offers(&turn.view, &[capability]))
    });
    let interests = loop {
        match interests(&turn, &filter, lists).await {
            Ok(interests) => break interests,
            Err(stop) => drop(turn.conclude(stop, &params).await?),
        }
    };
    let (sender, mut notifications) = mpsc::channel(BACKLOG);
    let acknowledged = Arc::new(Semaphore::new(0));
    let following = join_all(interests.iter().map(|(server, interest)| {
        let (name, sender, acknowledged) = (server.clone(), sender.clone(), Arc::clone(&acknowledged));
        let events = move |method: &str, params| match method {
            ACKNOWLEDGED => acknowledged.add_permits(1),
            _ => drop(sender.try_send((name.clone(), method.to_owned(), params))),
        };
        follow(gateway, connection, server, interest, Exchange { events: Some(Arc::new(events)), ..exchange.clone() })
    }));
    let delivering = async {
        let subscribes = interests.values().any(Interest::subscribes);
        let all_acknowledged = acknowledged.acquire_many(interests.len() as u32);
        // A slow server must not keep the others' notifications from the caller.
        let _ = tokio::time::timeout(if subscribes { SUBSCRIBE_WAIT } else { WATCH_WAIT }, all_acknowledged).await;
        exchange.notify(ACKNOWLEDGED, acknowledgement(lists, &interests));
        loop {
            let before = Arc::clone(&turn.view);
            let arrived = tokio::select! {
                arrived = notifications.recv() => arrived,
                () = gateway.live.replaced(&before.snapshot) => None,
            };
            gateway.live.fresh().await?;
            turn.view = gateway.live.identify(connection).await?;
            report_changed_lists(&before, &turn.view, lists, exchange);
            if let Some((server, method, params)) = arrived
                && let Some(params) = checked(&turn, &server, &interests, &method, params).await
            {
                exchange.notify(&method, params);
            }
        }
    };
    tokio::select! {
        ended = delivering => ended,
        never = async { following.await; std::future::pending().await } => never,
    }
}

impl Interest {
    fn subscribes(&self) -> bool {
        !self.uris.is_empty() || !self.tasks.is_empty()
    }
}

/// What is hidden is left out of the acknowledgement, like anything else that is not on offer.
async fn interests(turn: &Turn<'_>, filter: &Json, lists: [bool; 3]) -> Result<BTreeMap<String, Interest>, Stop> {
    let mut interests = BTreeMap::<String, Interest>::new();
    for (server, pins) in turn.view.pins() {
        let offered = [0, 1, 2]
            .map(|list| lists[list] && catalog::has_capability(&pins.capabilities, &[LISTS[list].0, "listChanged"]));
        if offered.contains(&true) {
            interests.entry(server.to_owned()).or_default().lists = offered;
        }
    }
    let named = |key| -> Vec<String> {
        filter
            .get(key)
            .unwrap_or_default()
            .items()
            .filter_map(|name| name.as_str().map(Into::into))
            .take(MAX_SUBSCRIPTIONS)
            .collect()
    };
    for uri in named("resourceSubscriptions") {
        match resources::server_of(turn, &uri) {
            Some(server) => interests.entry(server).or_default().uris.push(uri),
            None => {
                let call = Call::new(Method::Listen, "", &uri, Json::default());
                turn.record_refusal(&Refusal::new(
                    Status::Denied,
                    &call,
                    "it is unknown, or hidden from this connection",
                ))
                .await?;
            }
        }
    }
    for id in named("taskIds") {
        if let Some((task, _)) = tasks::own_task(turn, &Call::new(Method::Listen, "", &id, Json::default())).await? {
            interests.entry(task.server).or_default().tasks.push((task.server_id, id));
        }
    }
    Ok(interests)
}

/// Keeps one server's stream open, for as long as the caller may.
async fn follow(gateway: &Gateway, connection: &Connection, server: &str, interest: &Interest, exchange: Exchange) {
    while let Ok(turn) = Turn::begin(gateway, connection, Method::Listen, &Json::default(), &exchange).await {
        if interest.subscribes() {
            let uris = interest.uris.iter().filter(|uri| resources::is_exposed(&turn, server, uri)).collect();
            let filter = filter(interest.lists, uris, interest.tasks.iter().map(|(id, _)| id.clone()).collect());
            if let Err(Stop::Again) = turn.pass(Call::new(Method::Listen, server, "", filter), None).await
                && gateway.live.fresh().await.is_ok()
            {
                continue;
            }
        } else if let Ok(running) = gateway.servers.of(&turn.view, server) {
            running.watch_lists(&turn.view, interest.lists, &exchange).await;
        }
        drop(turn);
        // Whatever ended the stream, the acknowledgement need not wait for it.
        exchange.notify(ACKNOWLEDGED, Json::default());
        tokio::time::sleep(REOPEN_AFTER).await;
    }
}

async fn checked(
    turn: &Turn<'_>,
    server: &str,
    interests: &BTreeMap<String, Interest>,
    method: &str,
    params: Json,
) -> Option<Json> {
    let interest = interests.get(server).filter(|_| turn.view.server_slot(server).is_some())?;
    let params = match method {
        // It may name something beneath the URI that was subscribed to.
        "notifications/resources/updated" if !interest.uris.is_empty() => {
            object! { "uri" => params.get_str("uri").filter(|uri| resources::is_exposed(turn, server, uri))? }
        }
        "notifications/tasks" => {
            let (_, id) = interest.tasks.iter().find(|(theirs, _)| params.get("taskId").as_ref() == Some(theirs))?;
            tasks::fit_state(turn, &Call::new(Method::GetTask, server, id, Json::default()), &params).await.ok()?
        }
        _ => LISTS
            .iter()
            .zip(interest.lists)
            .find(|(list, wanted)| *wanted && list.2 == method)
            .map(|_| Json::default())?,
    };
    turn.view.snapshot.sanitiser.json(&params).ok()
}

fn report_changed_lists(before: &Arc<View>, now: &Arc<View>, wanted: [bool; 3], exchange: &Exchange) {
    if Arc::ptr_eq(before, now) {
        return;
    }
    let changed: [&dyn Fn() -> bool; 3] = [
        &|| catalog::tools(before) != catalog::tools(now),
        &|| catalog::prompts(before) != catalog::prompts(now),
        &|| before.snapshot.applied().version != now.snapshot.applied().version || before.caller != now.caller,
    ];
    for (((_, _, notification), wanted), changed) in LISTS.iter().zip(wanted).zip(changed) {
        if wanted && changed() {
            exchange.notify(notification, Json::default());
        }
    }
}

fn acknowledgement(lists: [bool; 3], interests: &BTreeMap<String, Interest>) -> Json {
    let tasks = interests.values().flat_map(|interest| &interest.tasks).map(|(_, ours)| Json::of(ours));
    filter(lists, interests.values().flat_map(|interest| &interest.uris).collect(), tasks.collect())
}

pub fn filter(lists: [bool; 3], uris: Vec<&String>, tasks: Vec<Json>) -> Json {
    let [tools, prompts, resources] = lists.map(|wanted| wanted.then_some(true));
    let filter = object! {
        LISTS[0].1 => tools,
        LISTS[1].1 => prompts,
        LISTS[2].1 => resources,
        "resourceSubscriptions" => Some(uris).filter(|uris| !uris.is_empty()),
        "taskIds" => Some(tasks).filter(|tasks| !tasks.is_empty()),
    };
    object! { "notifications" => filter }
}
