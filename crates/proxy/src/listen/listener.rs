//! One client's stream of notifications, from all of its servers.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_wire::changes::{ACKNOWLEDGED, LISTS};
use byleave_wire::{Exchange, Json};
use futures_util::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::delivering::{Notification, deliver_notification, report_changed_lists};
use super::following::follow;
use super::interests::{Acknowledged, Interest, Interests, acknowledgement, read_interests};
use crate::failure::Failure;
use crate::listing::Listing;
use crate::request::RequestContext;
use crate::subscriptions::{Filter, WantedLists};

/// How long the acknowledgement waits for the servers', when the client subscribes to something.
const SUBSCRIPTION_WAIT: Duration = Duration::from_secs(30);

/// How long it waits when the client only wants to hear of changes to lists.
const LIST_WAIT: Duration = Duration::from_millis(300);

/// Past this many undelivered notifications, the client is told that everything has changed.
const MAX_BACKLOG: usize = 1024;

/// Where the servers' streams put what they receive.
#[derive(Clone)]
struct Backlog {
    sender: mpsc::Sender<Notification>,
    acknowledged: watch::Sender<Acknowledged>,
    has_overflowed: Arc<AtomicBool>,
}

struct Listener<'a> {
    request: &'a RequestContext<'a>,
    lists: WantedLists,
    interests: Interests,
    backlog: Backlog,
}

/// Serves the stream until it is dropped or the client is revoked.
pub async fn listen(request: &RequestContext<'_>, listing: Arc<Listing>) -> Result<Json, Failure> {
    let filter = offered_filter(request, &listing);
    let (sender, receiver) = mpsc::channel(MAX_BACKLOG);

    let listener = Listener {
        request,
        lists: filter.lists,
        interests: read_interests(request, &listing, &filter).await?,
        backlog: Backlog {
            sender,
            acknowledged: watch::Sender::new(Acknowledged::new()),
            has_overflowed: Arc::default(),
        },
    };

    tokio::select! {
        failure = listener.deliver_all(listing, receiver) => Err(failure),
        never = listener.follow_all() => match never {},
    }
}

/// The client's filter, without the lists that no server of the connection has.
fn offered_filter(request: &RequestContext<'_>, listing: &Listing) -> Filter {
    let notifications = request.params.get("notifications").unwrap_or_default();
    let mut filter = Filter::read(&notifications);

    for (list, is_wanted) in LISTS.iter().zip(&mut filter.lists) {
        // There are always tools, since byleave has some of its own.
        *is_wanted &= list.capability == "tools" || listing.offers(&[list.capability]);
    }

    filter
}

impl Listener<'_> {
    async fn follow_all(&self) -> Infallible {
        let mut streams = Vec::new();

        for (server, interest) in &self.interests {
            let exchange = self.backlog.exchange_for(server, self.request.exchange);
            streams.push(follow(self.request, server, interest, exchange));
        }

        join_all(streams).await;
        std::future::pending().await
    }

    async fn deliver_all(
        &self,
        mut listing: Arc<Listing>,
        mut receiver: mpsc::Receiver<Notification>,
    ) -> Failure {
        self.acknowledge().await;

        loop {
            let notification = tokio::select! {
                notification = receiver.recv() => notification,
                () = self.request.gate().config_replaced(&listing.view.config) => None,
            };

            let now = match self.request.fresh_listing().await {
                Ok(now) => now,
                Err(failure) => return failure,
            };
            if !Arc::ptr_eq(&listing, &now) {
                report_changed_lists(self.request, &listing, &now, self.lists);
                listing = now;
            }

            if let Some(notification) = notification
                && let Some(interest) = self.interests.get(&notification.server)
            {
                deliver_notification(self.request, &listing, interest, notification).await;
            }

            if receiver.is_empty() && self.backlog.has_overflowed.swap(false, Ordering::Relaxed) {
                self.report_all_changed(&listing).await;
            }
        }
    }

    /// Waits for the servers only so long, since a slow one must not hold up the others.
    async fn acknowledge(&self) {
        let wait = if self.interests.values().any(Interest::subscribes) {
            SUBSCRIPTION_WAIT
        } else {
            LIST_WAIT
        };

        let mut acknowledged = self.backlog.acknowledged.subscribe();
        let all_have_answered = acknowledged.wait_for(|all| all.len() == self.interests.len());
        let _ = timeout(wait, all_have_answered).await;

        let filter = acknowledgement(self.lists, &self.interests, &acknowledged.borrow());
        self.request
            .exchange
            .notify(ACKNOWLEDGED, filter.to_params());
    }

    async fn report_all_changed(&self, listing: &Listing) {
        for (server, interest) in &self.interests {
            for (method, params) in interest.all_changed() {
                let notification = Notification {
                    server: server.clone(),
                    method: method.to_owned(),
                    params,
                };
                deliver_notification(self.request, listing, interest, notification).await;
            }
        }
    }
}

impl Backlog {
    /// The client's exchange, with this server's notifications led here instead.
    fn exchange_for(&self, server: &str, client: &Exchange) -> Exchange {
        let backlog = self.clone();
        let server = server.to_owned();
        let events = move |method: &str, params: Json| backlog.push(&server, method, params);

        Exchange {
            events: Some(Arc::new(events)),
            ..client.clone()
        }
    }

    fn push(&self, server: &str, method: &str, params: Json) {
        if method == ACKNOWLEDGED {
            self.acknowledged.send_modify(|by_server| {
                by_server.insert(server.to_owned(), params.get("notifications"));
            });
            return;
        }

        let notification = Notification {
            server: server.to_owned(),
            method: method.to_owned(),
            params,
        };
        if self.sender.try_send(notification).is_err() {
            self.has_overflowed.store(true, Ordering::Relaxed);
        }
    }
}
