//! What happens to each message from a client, on either transport.

use std::sync::Arc;

use byleave_proxy::Failure;
use byleave_wire::rpc::{INVALID_REQUEST, REFUSED};
use byleave_wire::{Json, Message, Revision, RpcError};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use crate::handshake::HandshakeSession;
use crate::in_flight::{InFlight, Quota};
use crate::inbound::{Inbound, Refusal};
use crate::link::Link;
use crate::outbound::Outbound;
use crate::stateless;

/// A client, for the length of a stdio connection or of one HTTP request.
#[derive(Clone)]
pub struct Client {
    pub link: Link,
    pub quota: Quota,
    /// `None` where closing the stream is the only way to cancel a request.
    pub in_flight: Option<Arc<InFlight>>,
    /// `None` unless the client has sent `initialize`.
    pub session: Option<Arc<HandshakeSession>>,
}

/// The JSON-RPC response to a request, or to a batch of them.
pub struct ClientReply {
    pub message: Outbound,
    /// What `message` reports, if it is an error. HTTP chooses its status by this.
    pub failure: Option<Failure>,
}

/// A request at work. It yields `None` if the client cancels it.
pub type PendingReply = BoxFuture<'static, Option<ClientReply>>;

impl Client {
    /// Takes one line or body, and returns the work that replies to it.
    ///
    /// Notifications and responses need no reply. They take effect before this returns, and so in
    /// the order of their arrival.
    pub fn receive(self: &Arc<Self>, inbound: Inbound) -> Option<PendingReply> {
        match inbound {
            Inbound::One(message) => self.receive_one(message),
            Inbound::Batch(members) => self.receive_batch(members),
        }
    }

    fn receive_batch(
        self: &Arc<Self>,
        members: Vec<Result<Message, Refusal>>,
    ) -> Option<PendingReply> {
        let revision = self.session.as_ref().map(|session| session.revision);
        if revision != Some(Revision::V2025_03_26) {
            return Some(self.refuse(Refusal::invalid("Only revision 2025-03-26 has batches")));
        }

        let mut replies = Vec::new();
        for member in members {
            if let Some(reply) = self.receive_one(member) {
                replies.push(reply);
            }
        }

        if replies.is_empty() {
            return None;
        }
        Some(join_all(replies).map(ClientReply::batch).boxed())
    }

    fn receive_one(self: &Arc<Self>, message: Result<Message, Refusal>) -> Option<PendingReply> {
        match message {
            Err(refusal) => Some(self.refuse(refusal)),
            Ok(Message::Request { id, method, params }) => Some(self.start(id, method, params)),
            Ok(Message::Notification { method, params }) => {
                self.receive_notification(method, &params)
            }
            Ok(Message::Response { id, answer }) => {
                if let Some(session) = &self.session {
                    session.questions.receive_answer(&id, answer);
                }
                None
            }
        }
    }

    /// Only a cancellation has an effect. A server learns of new roots by asking for them.
    fn receive_notification(
        self: &Arc<Self>,
        method: String,
        params: &Json,
    ) -> Option<PendingReply> {
        if !method.starts_with("notifications/") {
            let error = RpcError::new(INVALID_REQUEST, "A request needs an id");
            return Some(self.refuse(Refusal {
                id: None,
                method,
                error,
            }));
        }

        if method == "notifications/cancelled"
            && let Some(in_flight) = &self.in_flight
            && let Some(id) = params.get("requestId")
        {
            in_flight.cancel(&id);
        }
        None
    }

    fn start(self: &Arc<Self>, id: Json, method: String, params: Json) -> PendingReply {
        let permit = match self.quota.reserve(params.bytes().len()) {
            Ok(permit) => permit,
            Err(error) => {
                return self.refuse(Refusal {
                    id: Some(id),
                    method,
                    error,
                });
            }
        };
        let client = Arc::clone(self);
        let tracked_id = id.clone();

        // Each branch is boxed by itself, so that a request carries the state of only one.
        let request = if let Some(session) = self.session.clone()
            && !stateless::is_claimed_by(&params)
        {
            async move {
                let _permit = permit;
                let result = session.answer(&client.link, &method, params).await;
                let message = result.map(|result| Outbound::result(&id, &result));
                Some(ClientReply::new(message, id))
            }
            .boxed()
        } else {
            async move {
                let _permit = permit;
                let message = stateless::answer(&client.link, &id, &method, params).await;
                Some(ClientReply::new(message, id))
            }
            .boxed()
        };

        match &self.in_flight {
            Some(in_flight) => in_flight
                .track(&tracked_id, request)
                .map(Option::flatten)
                .boxed(),
            None => request,
        }
    }

    fn refuse(self: &Arc<Self>, refusal: Refusal) -> PendingReply {
        let client = Arc::clone(self);
        async move { Some(ClientReply::refusing(&client.link, refusal).await) }.boxed()
    }
}

impl ClientReply {
    /// Logs a refusal, and returns the error that tells the client of it.
    pub async fn refusing(link: &Link, refusal: Refusal) -> Self {
        let failure = link.refuse(&refusal.method, refusal.error).await;

        match refusal.id {
            Some(id) => Self::new(Err(failure), id),
            None => Self::without_id(failure),
        }
    }

    /// An error that answers no request in particular, and so has a null id.
    pub fn without_id(failure: Failure) -> Self {
        Self::new(Err(failure), Json::of(&()))
    }

    fn new(outcome: Result<Outbound, Failure>, id: Json) -> Self {
        match outcome {
            Ok(message) => Self {
                message,
                failure: None,
            },
            Err(failure) => Self {
                message: Outbound::error(id, rpc_error(&failure)),
                failure: Some(failure),
            },
        }
    }

    /// `None` if every request of the batch was cancelled.
    fn batch(members: Vec<Option<Self>>) -> Option<Self> {
        let replies = members.into_iter().flatten();
        let messages: Vec<_> = replies.map(|reply| reply.message).collect();
        if messages.is_empty() {
            return None;
        }

        Some(Self {
            message: Outbound::batch(messages),
            failure: None,
        })
    }
}

fn rpc_error(failure: &Failure) -> RpcError {
    match failure {
        Failure::Rpc(error) => error.clone(),
        Failure::Unauthenticated => RpcError::new(
            REFUSED,
            "This agent was revoked, or its credential is missing, wrong or expired. \
             Sign in, or pair it again.",
        ),
        Failure::InsufficientScope(scopes) => RpcError::new(
            REFUSED,
            format!("This request needs further scopes: {}", scopes.join(" ")),
        ),
    }
}
