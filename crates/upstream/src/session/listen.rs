//! Subscriptions: passed on to a stateless server, and built from `resources/subscribe` for an older one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Method, ObjectWriter, object};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{Session, audience_of};
use crate::Outgoing;
use crate::error::Fault;
use crate::http::Resend;
use crate::peer::{Audience, Caller};
use byleave_wire::changes::{ACKNOWLEDGED, LISTS, RESOURCE_UPDATED, RESOURCES};

const SUBSCRIBE_PATIENCE: Duration = Duration::from_secs(30);
const WATCH_PAUSE: Duration = Duration::from_secs(5);

/// How many listeners hold each resource of an older server.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, usize>>);

/// One `subscriptions/listen`, which may outlive several sessions and is acknowledged once.
pub struct Listener<'a> {
    request: &'a Outgoing<'a>,
    audience: Audience,
    is_acknowledged: Arc<AtomicBool>,
}

/// One listener's hold on a resource.
struct Held<'a> {
    session: &'a Session,
    uri: String,
}

impl<'a> Listener<'a> {
    pub fn new(request: &'a Outgoing<'a>) -> Self {
        let is_acknowledged = Arc::new(AtomicBool::new(false));
        let (exchange, acknowledged) = (request.exchange.clone(), Arc::clone(&is_acknowledged));
        let events = move |method: &str, params| {
            if method != ACKNOWLEDGED || !acknowledged.swap(true, Ordering::Relaxed) {
                exchange.notify(method, params);
            }
        };
        Self {
            request,
            audience: Audience {
                events: Some(Arc::new(events)),
                ..audience_of(request)
            },
            is_acknowledged,
        }
    }

    pub fn is_acknowledged(&self) -> bool {
        self.is_acknowledged.load(Ordering::Relaxed)
    }

    /// Lasts until the server or the session ends it.
    pub async fn listen(&self, session: &Session) -> Result<Answer, Fault> {
        if session.peer.is_stateless() {
            return session
                .send_stateless(&self.request.into(), self.audience.clone(), Resend::Never)?
                .answer()
                .await;
        }
        let mut changes = session.peer.changes();
        let wanted = self.request.params.get("notifications").unwrap_or_default();
        let held = session.hold_all(&wanted, self.request).await?;
        let lists = LISTS.iter().filter(|list| {
            list.is_in(&wanted) && session.greeting.capabilities.has(list.capability)
        });
        let lists: Vec<_> = lists.collect();
        let uris = wanted
            .has(RESOURCES)
            .then(|| held.iter().map(|held| &held.uri).collect::<Vec<_>>());
        let granted = lists.iter().fold(ObjectWriter::new(), |granted, list| {
            granted.member(list.flag, &true)
        });
        self.notify(
            ACKNOWLEDGED,
            object! { "notifications" => granted.member(RESOURCES, &uris).finish() },
        );
        loop {
            let change = tokio::select! {
                biased;
                change = changes.recv() => change,
                why = session.peer.ended() => return Err(Fault::Lost(why.into())),
            };
            let Ok((method, params)) = change else {
                // Some changes were missed, so anything may have changed.
                held.iter()
                    .for_each(|held| self.notify(RESOURCE_UPDATED, object! { "uri" => held.uri }));
                lists
                    .iter()
                    .for_each(|list| self.notify(list.notification, Json::default()));
                continue;
            };
            let uri = params.get_str("uri").filter(|_| method == RESOURCE_UPDATED);
            let is_held = uri.is_some_and(|uri| held.iter().any(|held| held.covers(&uri)));
            if is_held || lists.iter().any(|list| list.notification == method) {
                self.notify(&method, params);
            }
        }
    }

    fn notify(&self, method: &str, params: Json) {
        if let Some(events) = &self.audience.events {
            events(method, params);
        }
    }
}

impl Session {
    /// A stateless server tells of changes to its lists only while it is asked to. Never returns.
    pub async fn watch_lists(&self) {
        let announces = |name| {
            self.greeting
                .capabilities
                .get(name)
                .and_then(|list| list.get("listChanged")?.as_bool())
        };
        let flags: Vec<_> = LISTS
            .iter()
            .filter(|list| announces(list.capability) == Some(true))
            .collect();
        while self.peer.is_stateless() && !flags.is_empty() {
            let filter = flags.iter().fold(ObjectWriter::new(), |filter, list| {
                filter.member(list.flag, &true)
            });
            if let Ok(mut call) = self.send_own(
                Method::Listen,
                object! { "notifications" => filter.finish() },
            ) && let Ok(Err(_refused)) = call.answer().await
            {
                break;
            }
            self.peer.doubt_lists();
            sleep(WATCH_PAUSE).await;
            self.peer.doubt_lists();
        }
        std::future::pending().await
    }

    /// Subscribes to the resources that a filter names. Those that the server refuses are left out.
    async fn hold_all(
        &self,
        filter: &Json,
        request: &Outgoing<'_>,
    ) -> Result<Vec<Held<'_>>, Fault> {
        let mut all = Vec::new();
        for (position, uri) in filter
            .get(RESOURCES)
            .unwrap_or_default()
            .items()
            .enumerate()
        {
            let held = Held::new(self, uri.as_str().unwrap_or_default().into());
            let audience = Audience {
                caller: Some(Caller::named(request.caller)),
                ..Audience::default()
            };
            let mut call = self.send_plain(
                "resources/subscribe",
                &object! { "uri" => uri },
                audience,
                request.origin(),
            )?;
            match timeout(SUBSCRIBE_PATIENCE, call.answer()).await? {
                Ok(Ok(_)) => all.push(held),
                Ok(Err(_refusal)) => {}
                Err(Fault::Withdrawn) if position > 0 => return Err(Fault::Withdrawn.after_start()),
                Err(fault) => return Err(fault),
            }
        }
        Ok(all)
    }
}

impl<'a> Held<'a> {
    fn new(session: &'a Session, uri: String) -> Self {
        *session
            .subscriptions
            .0
            .lock()
            .entry(uri.clone())
            .or_default() += 1;
        Self { session, uri }
    }

    /// An update may name something beneath the resource.
    fn covers(&self, uri: &str) -> bool {
        let rest = uri.strip_prefix(&self.uri);
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.starts_with(['/', '#', '?']) || self.uri.ends_with('/')
        })
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let mut holders = self.session.subscriptions.0.lock();
        match holders.get_mut(&self.uri) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                holders.remove(&self.uri);
                if self.session.peer.is_open() {
                    self.session
                        .peer
                        .post_request("resources/unsubscribe", object! { "uri" => self.uri });
                }
            }
        }
    }
}
