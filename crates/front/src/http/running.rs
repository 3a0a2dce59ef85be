//! A request between its arrival and its reply, and what becomes of it if the client leaves.

use std::sync::Arc;
use std::time::Duration;

use byleave_gateway::Failure;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::GRACE;
use crate::frame::Framing;
use crate::peer::{Peer, Pending, Reply};

/// After this long in silence a request gets its response headers, or a comment that keeps its stream open.
const PULSE: Duration = Duration::from_secs(5);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");

pub struct Running {
    peer: Arc<Peer>,
    /// `None` once it has ended.
    pending: Option<Pending>,
    background: Arc<Background>,
}

/// Where calls go on after their client has left.
pub struct Background {
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

pub enum Step {
    Ended(Option<Reply>),
    /// The outbox holds something.
    News,
    Silence,
}

impl Running {
    pub fn new(peer: Arc<Peer>, pending: Pending, background: &Arc<Background>) -> Self {
        Self {
            peer,
            pending: Some(pending),
            background: Arc::clone(background),
        }
    }

    pub async fn step(&mut self) -> Step {
        let Some(pending) = &mut self.pending else {
            return Step::Ended(None);
        };
        let reply = tokio::select! {
            biased;
            reply = pending => reply,
            true = self.peer.link.outbox.filled() => return Step::News,
            () = tokio::time::sleep(PULSE) => return Step::Silence,
        };
        self.pending = None;
        Step::Ended(reply)
    }

    /// Everything that the request has to say from `first` on, as server-sent events.
    pub fn into_events(self, first: Step) -> impl Stream<Item = Bytes> + Send {
        let steps = stream::unfold(Some((self, Some(first))), |state| async move {
            let (mut running, first) = state?;
            let step = match first {
                Some(step) => step,
                None => running.step().await,
            };
            let is_silent = matches!(step, Step::Silence);
            if running.pending.is_some() && running.is_revoked().await {
                running.pending = None;
                return None;
            }
            let mut frames = running.peer.link.outbox.take();
            if let Step::Ended(Some(reply)) = step {
                frames.push_back(reply.frame);
            }
            let pieces = frames
                .into_iter()
                .flat_map(|frame| frame.pieces(Framing::Event));
            let pieces = stream::iter(pieces.chain(is_silent.then_some(COMMENT)));
            Some((pieces, running.pending.is_some().then_some((running, None))))
        });
        steps.flatten()
    }

    /// A token that merely ran out while its call was running does not cost the caller its result.
    async fn is_revoked(&mut self) -> bool {
        let link = &self.peer.link;
        !link
            .connection
            .credential
            .has_expired(jiff::Timestamp::now())
            && matches!(
                link.gateway.identify(&link.connection).await,
                Err(Failure::Unauthenticated)
            )
    }
}

/// In the stateless revision a disconnect cancels the request. Before it, a call that is running goes on.
impl Drop for Running {
    fn drop(&mut self) {
        let Some(pending) = self.pending.take() else {
            return;
        };
        self.peer.link.connection.gone.cancel();
        self.peer.link.outbox.close();
        if self.peer.session.is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let shutdown = self.background.shutdown.clone();
            let deadline = async move {
                shutdown.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            let call = async move {
                tokio::select! { _ = pending => {}, () = deadline => {} }
            };
            self.background.tasks.spawn_on(call, &runtime);
        }
    }
}
