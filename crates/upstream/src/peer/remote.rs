//! A peer that is reached over HTTP.

use std::sync::Arc;

use byleave_wire::rpc::{Answer, HEADER_MISMATCH};
use bytes::Bytes;
use tokio::sync::oneshot;

use super::{Channel, Peer, PeerContext, STOPPED};
use crate::error::Fault;
use crate::http::{Endpoint, HttpChannel, SendOptions, StreamItem};

impl Peer {
    /// A peer at this endpoint. Nothing is sent yet.
    pub fn remote(endpoint: &Arc<Endpoint>, context: &PeerContext) -> Arc<Self> {
        let http = HttpChannel::new(Arc::clone(endpoint));
        Self::new(Channel::Http(http), context)
    }

    /// Switches to the legacy HTTP+SSE transport, and returns once messages can be posted.
    ///
    /// Its session lasts as long as its one stream, on which every answer comes.
    pub async fn open_legacy_sse(self: &Arc<Self>) -> Result<(), Fault> {
        let (report_opened, opened) = oneshot::channel();

        let peer = Arc::clone(self);
        self.context.tasks.spawn(async move {
            tokio::select! {
                () = peer.read_legacy_sse(report_opened) => {}
                _ = peer.ended() => {}
            }
            peer.end("the server closed its stream");
        });

        match opened.await {
            Ok(outcome) => outcome,
            Err(_ended_first) => Err(Fault::Expired(STOPPED.into())),
        }
    }

    async fn read_legacy_sse(self: &Arc<Self>, report_opened: oneshot::Sender<Result<(), Fault>>) {
        let Some(http) = self.http() else {
            return;
        };

        // Reporting fails only if the opener has stopped waiting.
        match http.open_legacy_sse().await {
            Ok(mut stream) => {
                let _ = report_opened.send(Ok(()));
                stream.read_messages(|frame| self.receive(frame)).await;
            }
            Err(fault) => {
                let _ = report_opened.send(Err(fault));
            }
        }
    }

    /// In Streamable HTTP, reads the session's GET stream in the background.
    ///
    /// When the peer ends, the server is told that the session has ended.
    pub fn follow_session(self: &Arc<Self>) {
        let peer = Arc::clone(self);

        self.context.tasks.spawn(async move {
            let Some(http) = peer.http().filter(|http| !http.is_legacy_sse()) else {
                return;
            };

            let receive = |item| match item {
                StreamItem::Message(frame) => peer.receive(frame),
                StreamItem::Reopened => peer.invalidate_lists(),
            };
            tokio::select! {
                Err(Fault::Expired(why)) = http.follow_get_stream(receive) => peer.retire(&why),
                _ = peer.ended() => http.end_session().await,
            }
        });
    }

    /// Posts a request, and reads its response.
    ///
    /// `None` means that the answer will come on the stream of HTTP+SSE.
    pub(super) async fn post_request(
        self: Arc<Self>,
        id: u64,
        body: Bytes,
        options: SendOptions,
    ) -> Result<Option<Answer>, Fault> {
        let Some(http) = self.http() else {
            return Ok(None);
        };

        let receive = |frame, stream| self.receive_in_response(frame, id, stream);
        let outcome = http.post(body, options, receive).await;

        match &outcome {
            Ok(None) if !http.is_legacy_sse() => {
                return Err(Fault::Malformed("it is missing".into()));
            }
            Err(Fault::Expired(why)) => self.retire(why),
            // The server may come back as another version.
            Err(Fault::Unreachable(_) | Fault::Lost(_)) => self.invalidate_lists(),
            // The headers were made from a definition that the server no longer has.
            Ok(Some(Err(error))) if error.code == HEADER_MISMATCH => self.invalidate_lists(),
            _ => {}
        }
        outcome
    }
}
