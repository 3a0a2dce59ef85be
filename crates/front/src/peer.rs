//! What happens to each message from a client, on either transport.

use std::sync::Arc;

use byleave_gateway::Failure;
use byleave_wire::rpc::{INVALID_REQUEST, REFUSED};
use byleave_wire::{Json, Message, Revision, RpcError};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use crate::calls::{Allowance, Calls};
use crate::frame::Frame;
use crate::handshake::Session;
use crate::inbound::{Parcel, Refusal};
use crate::link::Link;
use crate::stateless;

/// A client, for the length of a stdio connection or of one HTTP request.
#[derive(Clone)]
pub struct Peer {
    pub link: Link,
    pub allowance: Allowance,
    /// `None` where closing the stream is the only way to cancel.
    pub calls: Option<Arc<Calls>>,
    pub session: Option<Arc<Session>>,
}

pub struct Reply {
    pub frame: Frame,
    /// What `frame` reports, if it is an error.
    pub failure: Option<Failure>,
}

/// Yields `None` when the client has cancelled the request.
pub type Pending = BoxFuture<'static, Option<Reply>>;

impl Peer {
    /// Notifications and answers take effect at once, so in the order of arrival. They need no reply.
    pub fn receive(self: &Arc<Self>, parcel: Parcel) -> Option<Pending> {
        let takes_batches = self
            .session
            .as_ref()
            .is_some_and(|session| session.revision == Revision::V2025_03_26);
        match parcel {
            Parcel::One(message) => self.receive_one(message),
            Parcel::Batch(members) if takes_batches => {
                let pending: Vec<_> = members
                    .into_iter()
                    .filter_map(|member| self.receive_one(member))
                    .collect();
                (!pending.is_empty()).then(|| join_all(pending).map(Reply::batch).boxed())
            }
            Parcel::Batch(_) => {
                Some(self.refuse(Refusal::invalid("Only revision 2025-03-26 has batches")))
            }
        }
    }

    fn receive_one(self: &Arc<Self>, message: Result<Message, Refusal>) -> Option<Pending> {
        match message {
            Err(refusal) => return Some(self.refuse(refusal)),
            Ok(Message::Request { id, method, params }) => {
                return Some(self.start(id, method, params));
            }
            Ok(Message::Notification { method, .. }) if !method.starts_with("notifications/") => {
                let error = RpcError::new(INVALID_REQUEST, "A request needs an id");
                return Some(self.refuse(Refusal {
                    id: None,
                    method,
                    error,
                }));
            }
            // No other notification is passed on: a server learns of new roots by asking for them.
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled" {
                    self.calls.as_ref()?.cancel(&params.get("requestId")?);
                }
            }
            Ok(Message::Response { id, answer }) => {
                self.session.as_ref()?.questions.settle(&id, answer)
            }
        }
        None
    }

    fn start(self: &Arc<Self>, id: Json, method: String, params: Json) -> Pending {
        let permit = match self.allowance.reserve(params.bytes().len()) {
            Ok(permit) => permit,
            Err(error) => {
                return self.refuse(Refusal {
                    id: Some(id),
                    method,
                    error,
                });
            }
        };
        let (peer, tracked_id) = (Arc::clone(self), id.clone());
        // Each era is boxed by itself, so that a call carries the state of only one.
        let call = match self
            .session
            .clone()
            .filter(|_| !stateless::is_claimed_by(&params))
        {
            Some(session) => async move {
                let _permit = permit;
                let result = session.answer(&peer.link, &method, params).await;
                Some(Reply::new(
                    result.map(|result| Frame::result(&id, "", &result)),
                    id,
                ))
            }
            .boxed(),
            None => async move {
                let _permit = permit;
                Some(Reply::new(
                    stateless::answer(&peer.link, &id, &method, params).await,
                    id,
                ))
            }
            .boxed(),
        };
        match &self.calls {
            Some(calls) => calls.track(&tracked_id, call).map(Option::flatten).boxed(),
            None => call,
        }
    }

    fn refuse(self: &Arc<Self>, refusal: Refusal) -> Pending {
        let peer = Arc::clone(self);
        async move { Some(Reply::refusing(&peer.link, refusal).await) }.boxed()
    }
}

impl Reply {
    pub async fn refusing(link: &Link, refusal: Refusal) -> Self {
        let failure = link.refuse(&refusal.method, refusal.error).await;
        Self::new(Err(failure), refusal.id.unwrap_or_else(|| Json::of(&())))
    }

    pub fn new(outcome: Result<Frame, Failure>, id: Json) -> Self {
        match outcome {
            Ok(frame) => Self {
                frame,
                failure: None,
            },
            Err(failure) => Self {
                frame: Frame::error(id, rpc_error(&failure)),
                failure: Some(failure),
            },
        }
    }

    fn batch(members: Vec<Option<Self>>) -> Option<Self> {
        let frames: Vec<_> = members
            .into_iter()
            .flatten()
            .map(|member| member.frame)
            .collect();
        (!frames.is_empty()).then(|| Self {
            frame: Frame::batch(frames),
            failure: None,
        })
    }
}

fn rpc_error(failure: &Failure) -> RpcError {
    match failure {
        Failure::Rpc(error) => error.clone(),
        Failure::Unauthenticated => RpcError::new(
            REFUSED,
            "This agent was revoked, or its credential is missing, wrong or expired. Sign in, or pair it again.",
        ),
        Failure::InsufficientScope(scopes) => RpcError::new(
            REFUSED,
            format!("This request needs further scopes: {}", scopes.join(" ")),
        ),
    }
}
