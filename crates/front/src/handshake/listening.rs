//! Notifications of change, for clients that have a handshake.
//!
//! These clients expect changes to lists unasked, and changes to a resource after
//! `resources/subscribe`. The proxy reports both only to a `subscriptions/listen` request, so
//! the session makes those requests for its client.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use byleave_proxy::Failure;
use byleave_wire::changes::{ACKNOWLEDGED, LISTS, RESOURCES, filter_of};
use byleave_wire::rpc::{REFUSED, RESOURCE_NOT_FOUND};
use byleave_wire::{Exchange, Json, Method, RpcError, object};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::HandshakeSession;
use crate::link::Link;
use crate::meta::without_reserved_meta;

const MAX_SUBSCRIPTIONS: usize = 1_000;
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);

/// Where a session's notifications go, and the resources that it has subscribed to.
#[derive(Default)]
pub struct Listening {
    /// The client's latest stream for notifications. Its credential is the session's newest.
    stream: watch::Sender<Option<Link>>,
    /// The task that keeps each subscription open, by URI.
    subscriptions: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

/// One `subscriptions/listen` request, which can be made again.
#[derive(Clone)]
struct Listener {
    link: Link,
    params: Json,
    exchange: Exchange,
}

impl HandshakeSession {
    /// Makes `link` the stream that gets the session's notifications.
    ///
    /// The future reports changes to lists. It ends when another stream replaces this one, the
    /// session ends or the credential is revoked.
    pub fn send_events_to(&self, link: Link) -> impl Future<Output = ()> + use<> {
        let (listener, _acknowledgement) = self.listener(&link, &filter_of(&LISTS));
        self.listening.stream.send_replace(Some(link.clone()));
        let mut stream = self.listening.stream.subscribe();

        async move {
            tokio::select! {
                () = listener.keep_listening() => {}
                () = link.connection.client.gone.cancelled() => {}
                _ = stream.changed() => {}
            }
        }
    }

    /// Ends the stream of notifications, and every subscription.
    pub fn stop_listening(&self) {
        self.listening.stream.send_replace(None);
        self.listening.subscriptions.lock().clear();
    }

    /// Answers `resources/subscribe`, once the proxy has said whether it reports that resource.
    pub(super) async fn subscribe(&self, link: &Link, uri: &str) -> Result<(), Failure> {
        let (listener, mut acknowledgement) = self.listener(link, &object! { RESOURCES => [uri] });
        let mut first_request = Box::pin(listener.clone().listen());

        let is_granted = tokio::select! {
            ended = &mut first_request => {
                ended?;
                false
            }
            _ = acknowledgement.changed() => names_a_resource(&acknowledgement.borrow()),
        };
        if !is_granted {
            let message = "Resource not found, or it offers no subscription";
            let error = RpcError::new(RESOURCE_NOT_FOUND, message);
            return Err(error.with_data(object! { "uri" => uri }).into());
        }

        let mut subscriptions = self.listening.subscriptions.lock();
        if subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains_key(uri) {
            let message = format!("A session may have {MAX_SUBSCRIPTIONS} subscriptions");
            return Err(RpcError::new(REFUSED, message).into());
        }

        let stream = self.listening.stream.subscribe();
        let subscription = tokio::spawn(async move {
            // However the first request ends, it is made again.
            let _ = first_request.await;
            sleep(FIRST_RETRY_DELAY).await;
            listener.keep_listening_with_new_credentials(stream).await;
        });
        subscriptions.insert(uri.into(), AbortOnDropHandle::new(subscription));
        Ok(())
    }

    /// Answers `resources/unsubscribe`.
    pub(super) fn unsubscribe(&self, uri: &str) {
        self.listening.subscriptions.lock().remove(uri);
    }

    /// A listener for `filter`, and a channel that gets the part of it that the proxy agrees to.
    fn listener(&self, link: &Link, filter: &Json) -> (Listener, watch::Receiver<Json>) {
        let (acknowledge, acknowledgement) = watch::channel(Json::default());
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

        // The listener outlives the request that began it.
        let mut link = link.clone();
        link.connection.client.gone = CancellationToken::new();

        let params = object! { "notifications" => filter };
        (
            Listener {
                link,
                params,
                exchange,
            },
            acknowledgement,
        )
    }
}

impl Listener {
    async fn listen(self) -> Result<Json, Failure> {
        self.link
            .handle(Method::Listen, self.params, &self.exchange)
            .await
    }

    /// Listens again whenever the request ends, until the credential is refused.
    async fn keep_listening(&self) {
        let link = &self.link;
        let mut delay = FIRST_RETRY_DELAY;

        loop {
            if let Err(Failure::Unauthenticated) = self.clone().listen().await {
                return;
            }
            if link.proxy.identify(&link.connection).await.is_err() {
                return;
            }

            sleep(delay).await;
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }

    /// As `keep_listening`, and again with the credential of each stream that the client opens.
    ///
    /// A subscription thus survives the expiry of the token that began it.
    async fn keep_listening_with_new_credentials(
        mut self,
        mut stream: watch::Receiver<Option<Link>>,
    ) {
        loop {
            if let Some(latest) = &*stream.borrow_and_update() {
                self.link.connection.client.credential =
                    latest.connection.client.credential.clone();
            }
            self.keep_listening().await;

            let has_session_ended = stream.changed().await.is_err();
            if has_session_ended {
                return;
            }
        }
    }
}

fn names_a_resource(filter: &Json) -> bool {
    filter
        .get(RESOURCES)
        .is_some_and(|uris| uris.items().next().is_some())
}
