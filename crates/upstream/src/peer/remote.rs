//! A peer that is reached over HTTP.

use std::sync::Arc;

use byleave_wire::rpc::{Answer, HEADER_MISMATCH};
use tokio::sync::mpsc;

use super::{Link, Peer, Surroundings};
use crate::error::Fault;
use crate::http::{Conversation, Endpoint, Post};

impl Peer {
    pub fn remote(endpoint: &Arc<Endpoint>, around: &Surroundings) -> Arc<Self> {
        Self::new(Link::Http(Conversation::new(Arc::clone(endpoint))), around)
    }

    /// Switches to HTTP+SSE, whose session is its one stream.
    pub async fn open_one_stream(self: &Arc<Self>) -> Result<(), Fault> {
        let (ready, mut is_ready) = mpsc::unbounded_channel();
        let peer = Arc::clone(self);
        self.surroundings.tasks.spawn(async move {
            let Some(conversation) = peer.conversation() else {
                return;
            };
            let hearing = conversation
                .hear_one_stream(|| _ = ready.send(Ok(())), |frame| peer.receive(frame));
            tokio::select! {
                outcome = hearing => drop(ready.send(outcome)),
                _ = peer.ended() => {}
            }
            peer.end("the server closed its stream");
        });
        is_ready
            .recv()
            .await
            .unwrap_or_else(|| Err(Fault::Expired("the server was stopped".into())))
    }

    /// Follows the general stream of Streamable HTTP for as long as the session lasts, and then ends the session.
    pub fn follow_session(self: &Arc<Self>) {
        let peer = Arc::clone(self);
        self.surroundings.tasks.spawn(async move {
            let Some(conversation) = peer.conversation().filter(|http| !http.has_one_stream())
            else {
                return;
            };
            let hear = |frame| match frame {
                Some(frame) => peer.receive(frame),
                None => peer.doubt_lists(),
            };
            tokio::select! {
                Err(Fault::Expired(why)) = conversation.listen(hear) => peer.retire(&why),
                _ = peer.ended() => conversation.end().await,
            }
        });
    }

    /// Posts a request, and reads its reply. `None` when the answer will come on the one stream.
    pub(super) async fn deliver(
        self: Arc<Self>,
        id: u64,
        post: Post,
    ) -> Result<Option<Answer>, Fault> {
        let Some(conversation) = self.conversation() else {
            return Ok(None);
        };
        let outcome = conversation
            .post(post, |frame, heard| self.receive_in_reply(frame, id, heard))
            .await;
        match &outcome {
            Ok(None) if !conversation.has_one_stream() => {
                return Err(Fault::Malformed("it is missing".into()));
            }
            Err(Fault::Expired(why)) => self.retire(why),
            // It may come back as another version.
            Err(Fault::Unreachable(_) | Fault::Lost(_)) => self.doubt_lists(),
            // The headers were made from a definition that the server no longer has.
            Ok(Some(Err(error))) if error.code == HEADER_MISMATCH => self.doubt_lists(),
            _ => {}
        }
        outcome
    }
}
