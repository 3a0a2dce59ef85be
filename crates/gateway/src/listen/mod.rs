//! `subscriptions/listen`: each subscription passes the pipeline, and each notification is checked when it arrives.

mod interest;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_wire::changes::{ACKNOWLEDGED, LISTS, RESOURCE_UPDATED};
use byleave_wire::{Exchange, Json, Method, object};
use futures_util::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::gateway::{Connection, Failure, Gateway};
use crate::pipeline::{Call, Outcome, Stop, Turn};
use crate::view::View;
use crate::{catalog, resources, tasks};
pub use interest::filter;
use interest::{Agreed, Interest};

/// How long our acknowledgement waits for the servers', when the caller subscribes to something and when it does not.
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(30);
const WATCH_WAIT: Duration = Duration::from_millis(300);
/// Between attempts to open a server's stream. Each subscribing attempt is a line in the log.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// Notifications beyond this many undelivered ones give way to a report that everything has changed.
const BACKLOG: usize = 1024;

/// Lasts until it is dropped or the caller is revoked.
pub async fn listen(
    gateway: &Gateway,
    connection: &Connection,
    params: Json,
    exchange: &Exchange,
) -> Result<Json, Failure> {
    let mut turn = Turn::begin(gateway, connection, Method::Listen, &params, exchange).await?;
    let filter = params.get("notifications").unwrap_or_default();
    let lists = LISTS.map(|list| {
        list.is_in(&filter)
            && (list.capability == "tools" || catalog::offers(&turn.view, &[list.capability]))
    });
    let interests = loop {
        match interest::read(&turn, &filter, lists).await {
            Ok(interests) => break interests,
            Err(stop) => drop(turn.conclude(stop, &params).await?),
        }
    };
    let (sender, mut notifications) = mpsc::channel(BACKLOG);
    let (agreed, has_overflowed) = (
        watch::Sender::new(Agreed::new()),
        Arc::new(AtomicBool::new(false)),
    );
    let following = join_all(interests.iter().map(|(server, interest)| {
        let (name, sender, agreed, has_overflowed) = (
            server.clone(),
            sender.clone(),
            agreed.clone(),
            Arc::clone(&has_overflowed),
        );
        let events = move |method: &str, params: Json| {
            if method == ACKNOWLEDGED {
                agreed
                    .send_modify(|all| drop(all.insert(name.clone(), params.get("notifications"))));
            } else if sender
                .try_send((name.clone(), method.to_owned(), params))
                .is_err()
            {
                has_overflowed.store(true, Ordering::Relaxed);
            }
        };
        follow(
            gateway,
            connection,
            server,
            interest,
            Exchange {
                events: Some(Arc::new(events)),
                ..exchange.clone()
            },
        )
    }));
    let delivering = async {
        // A slow server must not keep the others' notifications from the caller.
        let wait = if interests.values().any(Interest::subscribes) {
            SUBSCRIBE_WAIT
        } else {
            WATCH_WAIT
        };
        let _ = timeout(
            wait,
            agreed
                .subscribe()
                .wait_for(|all| all.len() == interests.len()),
        )
        .await;
        exchange.notify(
            ACKNOWLEDGED,
            interest::acknowledgement(lists, &interests, &agreed.borrow()),
        );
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
                && let Some(interest) = interests.get(&server)
            {
                deliver(&turn, &server, interest, &method, params).await;
            }
            if notifications.is_empty() && has_overflowed.swap(false, Ordering::Relaxed) {
                for (server, interest) in &interests {
                    for (method, params) in interest.everything().collect::<Vec<_>>() {
                        deliver(&turn, server, interest, method, params).await;
                    }
                }
            }
        }
    };
    tokio::select! {
        ended = delivering => ended,
        never = async { following.await; std::future::pending().await } => never,
    }
}

/// Keeps one server's stream open, for as long as the caller may.
async fn follow(
    gateway: &Gateway,
    connection: &Connection,
    server: &str,
    interest: &Interest,
    exchange: Exchange,
) {
    let mut pause = FIRST_PAUSE;
    while let Ok(turn) = Turn::begin(
        gateway,
        connection,
        Method::Listen,
        &Json::default(),
        &exchange,
    )
    .await
    {
        let (opened, mut is_refused) = (Instant::now(), false);
        if interest.subscribes() {
            let uris = interest
                .uris
                .iter()
                .filter(|uri| resources::is_exposed(&turn, server, uri))
                .collect();
            let filter = filter(
                interest.lists,
                uris,
                interest.tasks.iter().map(|(id, _)| id.clone()).collect(),
            );
            match turn
                .pass(Call::new(Method::Listen, server, "", filter), None)
                .await
            {
                Err(Stop::Again) if gateway.live.fresh().await.is_ok() => continue,
                ended => {
                    is_refused = ended.is_ok_and(|reply| reply.outcome == Outcome::ProtocolError)
                }
            }
        } else if let Ok(running) = gateway.servers.of(&turn.view, server) {
            running.watch_lists(&turn, interest.lists, &exchange).await;
        }
        drop(turn);
        // Whatever ended the stream, the acknowledgement need not wait for it.
        exchange.notify(
            ACKNOWLEDGED,
            object! { "notifications" => is_refused.then(Json::default) },
        );
        pause = if opened.elapsed() > LONGEST_PAUSE {
            FIRST_PAUSE
        } else {
            pause
        };
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn deliver(turn: &Turn<'_>, server: &str, interest: &Interest, method: &str, params: Json) {
    if let Some(params) = checked(turn, server, interest, method, params).await {
        turn.exchange.notify(method, params);
    }
}

async fn checked(
    turn: &Turn<'_>,
    server: &str,
    interest: &Interest,
    method: &str,
    params: Json,
) -> Option<Json> {
    let running = turn.gateway.servers.of(&turn.view, server).ok()?;
    let params = match method {
        // It may name something beneath the URI that was subscribed to.
        RESOURCE_UPDATED if !interest.uris.is_empty() => {
            object! { "uri" => params.get_str("uri").filter(|uri| resources::is_exposed(turn, server, uri))? }
        }
        "notifications/tasks" => {
            let (_, id) = interest
                .tasks
                .iter()
                .find(|(theirs, _)| params.get("taskId").as_ref() == Some(theirs))?;
            tasks::fit_state(
                turn,
                &Call::new(Method::GetTask, server, id, Json::default()),
                &params,
            )
            .await
            .ok()?
        }
        _ if LISTS
            .iter()
            .zip(interest.lists)
            .any(|(list, wanted)| wanted && list.notification == method) =>
        {
            Json::default()
        }
        _ => return None,
    };
    running
        .token_mask
        .apply(turn.view.snapshot.sanitiser.json(&params).ok()?)
        .ok()
}

fn report_changed_lists(
    before: &Arc<View>,
    now: &Arc<View>,
    wanted: [bool; 3],
    exchange: &Exchange,
) {
    if Arc::ptr_eq(before, now) {
        return;
    }
    let changed: [&dyn Fn() -> bool; 3] = [
        &|| catalog::tools(before) != catalog::tools(now),
        &|| catalog::prompts(before) != catalog::prompts(now),
        &|| {
            before.snapshot.applied().version != now.snapshot.applied().version
                || before.caller != now.caller
        },
    ];
    for ((list, wanted), changed) in LISTS.iter().zip(wanted).zip(changed) {
        if wanted && changed() {
            exchange.notify(list.notification, Json::default());
        }
    }
}
