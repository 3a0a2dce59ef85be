//! Change events. This era sends them unasked, or after `resources/subscribe`; the gateway only to a listener.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use byleave_gateway::Failure;
use byleave_wire::changes::{ACKNOWLEDGED, LISTS, RESOURCES};
use byleave_wire::rpc::{REFUSED, RESOURCE_NOT_FOUND};
use byleave_wire::{Exchange, Json, Method, ObjectWriter, RpcError, object};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use crate::link::{Link, without_reserved_meta};

const MAX_SUBSCRIPTIONS: usize = 1_000;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Listening {
    /// The client's latest stream for events. Its credential is the freshest that the session knows.
    stream: watch::Sender<Option<Link>>,
    subscriptions: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

/// One `subscriptions/listen` request, which can be made again.
#[derive(Clone)]
struct Listener {
    link: Link,
    params: Json,
    exchange: Exchange,
}

impl Session {
    /// Sends events to `link`, until another stream replaces it, the session ends or the credential is revoked.
    pub fn attend(&self, link: Link) -> impl Future<Output = ()> + use<> {
        let lists = LISTS
            .iter()
            .fold(ObjectWriter::new(), |all, list| {
                all.member(list.flag, &true)
            })
            .finish();
        let (listener, _) = self.listener(&link, &lists);
        self.listening.stream.send_replace(Some(link.clone()));
        let mut stream = self.listening.stream.subscribe();
        async move {
            tokio::select! {
                () = listener.persist() => {}
                () = link.connection.gone.cancelled() => {}
                _ = stream.changed() => {}
            }
        }
    }

    pub fn stop_listening(&self) {
        self.listening.stream.send_replace(None);
        self.listening.subscriptions.lock().clear();
    }

    pub(super) async fn subscribe(&self, link: &Link, uri: &str) -> Result<(), Failure> {
        let (mut listener, mut acknowledged) = self.listener(link, &object! { RESOURCES => [uri] });
        let mut first = Box::pin(listener.clone().listen());
        let granted = tokio::select! {
            ended = &mut first => ended.map(|()| false)?,
            _ = acknowledged.changed() => {
                let granted = acknowledged.borrow().get(RESOURCES);
                granted.is_some_and(|uris| uris.items().next().is_some())
            }
        };
        if !granted {
            let error = RpcError::new(
                RESOURCE_NOT_FOUND,
                "Resource not found, or it offers no subscription",
            );
            return Err(error.with_data(object! { "uri" => uri }).into());
        }
        let mut subscriptions = self.listening.subscriptions.lock();
        if subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains_key(uri) {
            return Err(RpcError::new(
                REFUSED,
                format!("A session may have {MAX_SUBSCRIPTIONS} subscriptions"),
            )
            .into());
        }
        let mut stream = self.listening.stream.subscribe();
        let subscription = tokio::spawn(async move {
            let _ = first.await;
            tokio::time::sleep(FIRST_RETRY).await;
            loop {
                if let Some(latest) = &*stream.borrow_and_update() {
                    listener.link.connection.credential = latest.connection.credential.clone();
                }
                listener.persist().await;
                if stream.changed().await.is_err() {
                    break;
                }
            }
        });
        subscriptions.insert(uri.into(), AbortOnDropHandle::new(subscription));
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        self.listening.subscriptions.lock().remove(uri);
    }

    /// Also returns where the part of `filter` that the gateway agrees to will appear.
    fn listener(&self, link: &Link, filter: &Json) -> (Listener, watch::Receiver<Json>) {
        let (acknowledge, acknowledged) = watch::channel(Json::default());
        let stream = self.listening.stream.subscribe();
        let events = Arc::new(move |method: &str, params: Json| {
            if method == ACKNOWLEDGED {
                acknowledge.send_replace(params.get("notifications").unwrap_or_default());
            } else if let Some(stream) = &*stream.borrow() {
                stream.outbox.notify(method, without_reserved_meta(params));
            }
        });
        let exchange = Exchange {
            log_level: None,
            events: Some(events),
            ..self.exchange(link)
        };
        // It outlives the request that began it.
        let mut link = link.clone();
        link.connection.gone = CancellationToken::new();
        (
            Listener {
                link,
                params: object! { "notifications" => filter },
                exchange,
            },
            acknowledged,
        )
    }
}

impl Listener {
    async fn listen(self) -> Result<(), Failure> {
        self.link
            .handle(Method::Listen, self.params, &self.exchange)
            .await
            .map(drop)
    }

    /// Listens again whenever the stream ends, as it does when a server restarts, until the credential is refused.
    async fn persist(&self) {
        let mut delay = FIRST_RETRY;
        while !matches!(self.clone().listen().await, Err(Failure::Unauthenticated))
            && self
                .link
                .gateway
                .identify(&self.link.connection)
                .await
                .is_ok()
        {
            tokio::time::sleep(delay).await;
            delay = SLOWEST_RETRY.min(delay * 2);
        }
    }
}
