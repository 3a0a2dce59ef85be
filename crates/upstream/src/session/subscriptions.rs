//! `subscriptions/listen`, for servers of every revision.
//!
//! A stateless server gets the request itself. For an older one it is built from
//! `resources/subscribe` and from the notifications that such a server sends unasked.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_wire::changes::{ACKNOWLEDGED, LISTS, List, RESOURCE_UPDATED, RESOURCES, filter_of};
use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Method, object};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{ServerSession, recipient_of};
use crate::Outgoing;
use crate::error::Fault;
use crate::http::Resend;
use crate::peer::Recipient;

const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long byleave waits before it asks a stateless server again to report changes to its lists.
const WATCH_RETRY_DELAY: Duration = Duration::from_secs(5);

/// The resources of an older server that subscriptions are using, by URI.
#[derive(Default)]
pub struct SubscribedResources(Mutex<HashMap<String, ResourceUse>>);

#[derive(Default)]
struct ResourceUse {
    holders: usize,
    /// How many `resources/subscribe` requests for it may have reached the server.
    requests_sent: usize,
}

/// One `subscriptions/listen` request, which may outlive several sessions.
pub struct Subscription<'a> {
    request: &'a Outgoing<'a>,
    recipient: Recipient,
    is_acknowledged: Arc<AtomicBool>,
}

/// One subscription's use of a resource. When the last is dropped, the server is told.
struct HeldResource<'a> {
    session: &'a ServerSession,
    uri: String,
}

/// What an older server reports to one subscription.
struct Granted<'a> {
    lists: Vec<&'static List>,
    resources: Vec<HeldResource<'a>>,
}

impl<'a> Subscription<'a> {
    /// A subscription that has not been sent. Its caller gets only the first acknowledgement.
    pub fn new(request: &'a Outgoing<'a>) -> Self {
        let is_acknowledged = Arc::new(AtomicBool::new(false));

        let exchange = request.exchange.clone();
        let was_acknowledged = Arc::clone(&is_acknowledged);
        let events = move |method: &str, params| {
            let is_repeat =
                method == ACKNOWLEDGED && was_acknowledged.swap(true, Ordering::Relaxed);
            if !is_repeat {
                exchange.notify(method, params);
            }
        };

        let recipient = Recipient {
            events: Some(Arc::new(events)),
            ..recipient_of(request)
        };
        Self {
            request,
            recipient,
            is_acknowledged,
        }
    }

    /// Whether any session has acknowledged it.
    pub fn is_acknowledged(&self) -> bool {
        self.is_acknowledged.load(Ordering::Relaxed)
    }

    /// Subscribes in this session, and lasts until the server or the session ends it.
    pub async fn run_in(&self, session: &ServerSession) -> Result<Answer, Fault> {
        if !session.peer.is_stateless() {
            return self.run_in_older(session).await;
        }

        let mut call =
            session.send_stateless(self.request, self.recipient.clone(), Resend::Never)?;
        call.answer().await
    }

    async fn run_in_older(&self, session: &ServerSession) -> Result<Answer, Fault> {
        // This comes first, so that no change is missed while the resources are subscribed to.
        let mut changes = session.peer.subscribe_to_changes();

        let wanted = self.request.params.get("notifications").unwrap_or_default();
        let offered = &session.description.capabilities;
        let lists = LISTS
            .iter()
            .filter(|list| list.is_in(&wanted) && offered.has(list.capability));
        let granted = Granted {
            lists: lists.collect(),
            resources: self.subscribe_to_resources(session, &wanted).await?,
        };
        self.notify(ACKNOWLEDGED, granted.acknowledgement(&wanted));

        loop {
            let change = tokio::select! {
                biased;
                change = changes.recv() => change,
                why = session.peer.ended() => return Err(Fault::Lost(why.into())),
            };

            match change {
                Ok((method, params)) if granted.covers(&method, &params) => {
                    self.notify(&method, params)
                }
                Ok(_) => {}
                Err(_fell_behind) => self.report_everything_changed(&granted),
            }
        }
    }

    /// Subscribes to the resources that a filter names. Those that the server refuses are left out.
    async fn subscribe_to_resources<'s>(
        &self,
        session: &'s ServerSession,
        filter: &Json,
    ) -> Result<Vec<HeldResource<'s>>, Fault> {
        let uris = filter.get(RESOURCES).unwrap_or_default();
        let mut resources = Vec::new();

        for (position, uri) in uris.items().enumerate() {
            let resource = HeldResource::new(session, uri.as_str().unwrap_or_default().into());
            let recipient = Recipient {
                caller: self.recipient.caller,
                ..Recipient::default()
            };
            let params = object! { "uri" => uri };
            let mut call = session.send_unchanged(
                "resources/subscribe",
                &params,
                recipient,
                self.request.origin(),
            )?;

            match timeout(SUBSCRIBE_TIMEOUT, call.answer()).await? {
                Ok(Ok(_)) => resources.push(resource),
                Ok(Err(_refusal)) => {}
                Err(Fault::Withdrawn) => {
                    resource.note_never_sent();
                    if position > 0 {
                        return Err(Fault::Withdrawn.after_start());
                    }
                    return Err(Fault::Withdrawn);
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(resources)
    }

    fn report_everything_changed(&self, granted: &Granted) {
        for resource in &granted.resources {
            self.notify(RESOURCE_UPDATED, object! { "uri" => resource.uri });
        }
        for list in &granted.lists {
            self.notify(list.notification, Json::default());
        }
    }

    fn notify(&self, method: &str, params: Json) {
        if let Some(events) = &self.recipient.events {
            events(method, params);
        }
    }
}

impl Granted<'_> {
    /// The params of the acknowledgement for a subscription with the filter `wanted`.
    fn acknowledgement(&self, wanted: &Json) -> Json {
        let mut filter = filter_of(self.lists.iter().copied());
        if wanted.has(RESOURCES) {
            let uris: Vec<_> = self.resources.iter().map(|held| &held.uri).collect();
            filter = filter.with(RESOURCES, &uris);
        }

        object! { "notifications" => filter }
    }

    fn covers(&self, method: &str, params: &Json) -> bool {
        if method != RESOURCE_UPDATED {
            return self.lists.iter().any(|list| list.notification == method);
        }

        let Some(uri) = params.get_str("uri") else {
            return false;
        };
        self.resources.iter().any(|held| held.covers(&uri))
    }
}

impl ServerSession {
    /// Keeps the catalog informed of changes. It never returns.
    ///
    /// A stateless server reports changes to its lists only while it is asked to.
    pub async fn watch_lists(&self) {
        let lists: Vec<_> = LISTS
            .iter()
            .filter(|list| self.reports_changes_to(list))
            .collect();
        let params = object! { "notifications" => filter_of(lists.iter().copied()) };

        while self.peer.is_stateless() && !lists.is_empty() {
            if let Ok(mut call) = self.send_own(Method::Listen, &params)
                && let Ok(Err(_refusal)) = call.answer().await
            {
                break;
            }

            // A change may be missed at any time until the request is made again.
            self.peer.invalidate_lists();
            sleep(WATCH_RETRY_DELAY).await;
            self.peer.invalidate_lists();
        }

        std::future::pending().await
    }

    fn reports_changes_to(&self, list: &List) -> bool {
        let capability = self.description.capabilities.get(list.capability);
        capability.and_then(|capability| capability.get("listChanged")?.as_bool()) == Some(true)
    }
}

impl<'a> HeldResource<'a> {
    /// Counts a holder, and the request that it is about to send.
    fn new(session: &'a ServerSession, uri: String) -> Self {
        let mut resources = session.subscribed_resources.0.lock();
        let usage = resources.entry(uri.clone()).or_default();
        usage.holders += 1;
        usage.requests_sent += 1;

        Self { session, uri }
    }

    /// A URI that the server never heard of must not reach it in an unsubscription either.
    fn note_never_sent(&self) {
        if let Some(usage) = self
            .session
            .subscribed_resources
            .0
            .lock()
            .get_mut(&self.uri)
        {
            usage.requests_sent -= 1;
        }
    }

    /// An update may name the resource itself, or something beneath it.
    fn covers(&self, uri: &str) -> bool {
        let Some(rest) = uri.strip_prefix(&self.uri) else {
            return false;
        };
        rest.is_empty() || rest.starts_with(['/', '#', '?']) || self.uri.ends_with('/')
    }
}

impl Drop for HeldResource<'_> {
    fn drop(&mut self) {
        let mut resources = self.session.subscribed_resources.0.lock();
        let Some(usage) = resources.get_mut(&self.uri) else {
            return;
        };

        usage.holders -= 1;
        if usage.holders > 0 {
            return;
        }

        let peer = &self.session.peer;
        if usage.requests_sent > 0 && peer.is_open() {
            peer.request_in_background("resources/unsubscribe", object! { "uri" => self.uri });
        }
        resources.remove(&self.uri);
    }
}
