//! A request between its arrival and its reply, and what becomes of it if the client leaves.

use std::sync::Arc;
use std::time::Duration;

use byleave_proxy::Failure;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::SHUTDOWN_GRACE;
use crate::client::{Client, ClientReply, PendingReply};
use crate::outbound::Framing;

/// After this long in silence a request gets its response headers, or a comment that keeps its
/// stream open.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEP_ALIVE_COMMENT: Bytes = Bytes::from_static(b":\n\n");

/// A request that is being worked on. It is dropped when its client disconnects.
pub struct RunningRequest {
    client: Arc<Client>,
    /// `None` once it has ended.
    pending: Option<PendingReply>,
    background: Arc<Background>,
}

/// Where calls go on after their client has left.
pub struct Background {
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

/// What a running request has just done.
pub enum Activity {
    /// It has ended, with no reply if it was cancelled.
    Ended(Option<ClientReply>),
    /// It has put messages in the outbox.
    Messages,
    /// It has done nothing for a while.
    Silence,
}

impl RunningRequest {
    /// The request makes progress only while it is polled through one of the other methods.
    pub fn new(client: Arc<Client>, pending: PendingReply, background: &Arc<Background>) -> Self {
        Self {
            client,
            pending: Some(pending),
            background: Arc::clone(background),
        }
    }

    /// Runs the request until there is something to tell the client.
    pub async fn next_activity(&mut self) -> Activity {
        let Some(pending) = &mut self.pending else {
            return Activity::Ended(None);
        };

        let reply = tokio::select! {
            biased;
            reply = pending => reply,
            true = self.client.link.outbox.wait_for_messages() => return Activity::Messages,
            () = sleep(KEEP_ALIVE_INTERVAL) => return Activity::Silence,
        };

        self.pending = None;
        Activity::Ended(reply)
    }

    /// Everything that the request has to say, from `first` on, as server-sent events.
    pub fn into_events(self, first: Activity) -> impl Stream<Item = Bytes> + Send {
        let state = (self, Some(first));

        let batches = stream::unfold(state, |(mut request, first)| async move {
            let pieces = request.next_events(first).await?;
            Some((stream::iter(pieces), (request, None)))
        });
        batches.flatten()
    }

    /// The bytes that report `known`, or else the next activity. `None` ends the stream.
    async fn next_events(&mut self, known: Option<Activity>) -> Option<Vec<Bytes>> {
        let activity = match known {
            Some(activity) => activity,
            None if self.pending.is_none() => return None,
            None => self.next_activity().await,
        };

        if self.pending.is_some() && self.is_revoked().await {
            self.pending = None;
            return None;
        }

        let mut pieces = Vec::new();
        for message in self.client.link.outbox.take() {
            pieces.extend(message.pieces(Framing::Event));
        }
        match activity {
            Activity::Ended(Some(reply)) => pieces.extend(reply.message.pieces(Framing::Event)),
            Activity::Silence => pieces.push(KEEP_ALIVE_COMMENT),
            Activity::Ended(None) | Activity::Messages => {}
        }
        Some(pieces)
    }

    /// A token that merely expired while its call was running does not cost the caller its result.
    async fn is_revoked(&mut self) -> bool {
        let link = &self.client.link;
        if link
            .connection
            .client
            .credential
            .has_expired(jiff::Timestamp::now())
        {
            return false;
        }

        let identity = link.proxy.identify(&link.connection).await;
        matches!(identity, Err(Failure::Unauthenticated))
    }
}

/// In the stateless revision a disconnect cancels the request. In a session, the request goes on.
impl Drop for RunningRequest {
    fn drop(&mut self) {
        let Some(pending) = self.pending.take() else {
            return;
        };
        self.client.link.connection.client.gone.cancel();
        self.client.link.outbox.close();

        if self.client.session.is_some() {
            self.background.finish(pending);
        }
    }
}

impl Background {
    /// Runs a request to its end, or until the grace after a shutdown is over.
    fn finish(&self, pending: PendingReply) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };

        let shutdown = self.shutdown.clone();
        let deadline = async move {
            shutdown.cancelled().await;
            sleep(SHUTDOWN_GRACE).await;
        };
        let request = async move {
            tokio::select! {
                _ = pending => {}
                () = deadline => {}
            }
        };
        self.tasks.spawn_on(request, &runtime);
    }
}
