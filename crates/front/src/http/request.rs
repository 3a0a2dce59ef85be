//! One authenticated HTTP request: its session, its body, and whether JSON or a stream answers it.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use byleave_proxy::Failure;
use byleave_wire::frames::{Collector, Frame};
use byleave_wire::mirrored::VERSION_HEADER;
use byleave_wire::rpc::{
    HEADER_MISMATCH, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION,
};
use byleave_wire::{Digest, Json, MAX_MESSAGE_BYTES, Message, Method, Revision, RpcError};
use futures_util::FutureExt;
use http::header::ACCEPT;
use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use super::address::Address;
use super::agents::HttpSession;
use super::endpoint::Endpoint;
use super::running::{Activity, RunningRequest};
use super::{mirrored, response};
use crate::client::{Client, ClientReply};
use crate::handshake::HandshakeSession;
use crate::inbound::{Inbound, Refusal};
use crate::link::Link;
use crate::stateless;

/// The header that carries a session's id.
pub const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
/// An oversized body is read on this far, because a client that is cut off while it writes sees
/// no response.
const MAX_DRAINED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// A request whose agent and address are known, and whose body has not been read.
pub struct HttpRequest<'a> {
    pub endpoint: &'a Endpoint,
    pub head: &'a Parts,
    pub agent: Digest,
    pub address: Address,
    pub link: Link,
}

/// Where a request stands in the life of a session.
enum Lifecycle {
    /// It belongs to no session.
    Stateless,
    /// It is the `initialize` request that begins this session.
    Opening(Arc<HttpSession>),
    Continuing(Arc<HttpSession>),
}

/// Why a request gets no further.
struct Rejection {
    status: StatusCode,
    error: RpcError,
}

impl HttpRequest<'_> {
    /// Answers a POST, which carries one message or a batch.
    pub async fn post(mut self, body: Incoming) -> Response {
        let Ok(frame) = read_body(body).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };

        let inbound = Inbound::read(&frame);
        if let Inbound::One(Err(refusal)) = inbound {
            let status = match frame {
                Ok(_) => StatusCode::BAD_REQUEST,
                Err(_oversized) => StatusCode::PAYLOAD_TOO_LARGE,
            };
            return self.refuse(status, refusal).await;
        }

        let lifecycle = match self.lifecycle_of(&inbound) {
            Ok(lifecycle) => lifecycle,
            Err(Rejection { status, error }) => {
                return self.refuse(status, inbound.into_refusal(error)).await;
            }
        };

        let mut response = self.run(inbound, &lifecycle).await;

        if let Lifecycle::Opening(session) = lifecycle
            && response.status().is_success()
        {
            let id = self.endpoint.agents.add_session(self.agent, session);
            if let Ok(id) = HeaderValue::try_from(id) {
                response.headers_mut().insert(SESSION_HEADER, id);
            }
        }
        response
    }

    /// Answers a GET with the stream of a session's notifications.
    pub fn open_event_stream(mut self) -> Response {
        let session = match self.find_session() {
            Ok(session) => session,
            Err(rejection) => return self.reject(rejection),
        };

        let events = session.handshake.send_events_to(self.link.clone());
        let never_replies = events.map(|()| None).boxed();
        let client = self.client(&Lifecycle::Continuing(session));
        let running = RunningRequest::new(client, never_replies, &self.endpoint.background);

        // Starting with silence sends a comment at once. Some clients and proxies show the headers
        // only when the body begins.
        response::events(running.into_events(Activity::Silence))
    }

    /// Answers a DELETE, which ends a session.
    pub fn end_session(mut self) -> Response {
        if let Err(rejection) = self.find_session() {
            return self.reject(rejection);
        }

        if let Some(id) = self.header(&SESSION_HEADER) {
            self.endpoint.agents.end_session(self.agent, id);
        }
        StatusCode::OK.into_response()
    }

    /// Answers with plain JSON if the reply comes soon and nothing precedes it, or else a stream.
    async fn run(&self, inbound: Inbound, lifecycle: &Lifecycle) -> Response {
        let is_request = matches!(inbound, Inbound::One(Ok(Message::Request { .. })));
        let client = self.client(lifecycle);
        let Some(pending) = client.receive(inbound) else {
            return StatusCode::ACCEPTED.into_response();
        };
        let mut running = RunningRequest::new(client, pending, &self.endpoint.background);

        let accepts_events = self.accepts_events();
        if !accepts_events {
            self.link.outbox.close();
        }

        loop {
            match running.next_activity().await {
                Activity::Ended(Some(reply)) if self.link.outbox.unread_bytes() == 0 => {
                    let status = match &reply.failure {
                        Some(Failure::Rpc(error)) if is_request => lifecycle.status_of(error),
                        Some(Failure::Rpc(_)) => StatusCode::BAD_REQUEST,
                        _ => StatusCode::OK,
                    };
                    return self.endpoint.json_response(self.head, status, reply);
                }
                Activity::Silence if !accepts_events => {}
                activity => return response::events(running.into_events(activity)),
            }
        }
    }

    /// Finds or opens the request's session, and checks that its headers agree with its body.
    fn lifecycle_of(&mut self, inbound: &Inbound) -> Result<Lifecycle, Rejection> {
        let headers = &self.head.headers;
        let has_stateless_header =
            self.header(&VERSION_HEADER) == Some(Revision::STATELESS.as_str());

        if let Inbound::One(Ok(message)) = inbound
            && let Some(handshake) = HandshakeSession::opened_by(message)
        {
            mirrored::check_handshake(&self.link, headers, inbound)?;
            let session = HttpSession::new(self.address.clone(), handshake?);
            return Ok(Lifecycle::Opening(session));
        }

        if let Inbound::One(Ok(Message::Request { method, params, .. })) = inbound
            && (has_stateless_header || stateless::is_claimed_by(params))
        {
            self.check_stateless(method, params)?;
            return Ok(Lifecycle::Stateless);
        }

        if has_stateless_header {
            return Ok(Lifecycle::Stateless);
        }

        let session = self.find_session()?;
        mirrored::check_handshake(&self.link, headers, inbound)?;
        Ok(Lifecycle::Continuing(session))
    }

    fn check_stateless(&self, method: &str, params: &Json) -> Result<(), Rejection> {
        mirrored::check_stateless(&self.link, &self.head.headers, method, params)?;

        if method == Method::Listen.as_str() && !self.accepts_events() {
            let why = "Listening needs Accept: text/event-stream";
            return Err(Rejection::new(StatusCode::NOT_ACCEPTABLE, why));
        }
        Ok(())
    }

    /// Finds the session that the request names, and takes on its narrowing.
    fn find_session(&mut self) -> Result<Arc<HttpSession>, Rejection> {
        if let Some(revision) = self.header(&VERSION_HEADER)
            && Revision::parse(revision).is_none()
        {
            return Err(stateless::unsupported(revision).into());
        }

        let Some(id) = self.header(&SESSION_HEADER) else {
            let why = "The request needs an Mcp-Session-Id from initialize, \
                       or the metadata of revision 2026-07-28";
            return Err(Rejection::new(StatusCode::BAD_REQUEST, why));
        };
        let Some(session) = self.endpoint.agents.find_session(self.agent, id) else {
            let why = "Session not found: initialize again";
            return Err(Rejection::new(StatusCode::NOT_FOUND, why));
        };
        if !self.address.continues(&session.address) {
            let why = "A session's server, access and scope are fixed: \
                       initialize again to change them";
            return Err(Rejection::new(StatusCode::BAD_REQUEST, why));
        }

        self.link.connection.client.narrowing = session.address.narrowing;
        Ok(session)
    }

    fn client(&self, lifecycle: &Lifecycle) -> Arc<Client> {
        let session = match lifecycle {
            Lifecycle::Stateless => None,
            Lifecycle::Opening(session) | Lifecycle::Continuing(session) => Some(session),
        };

        let mut link = self.link.clone();
        if let Some(session) = session {
            link.connection.client.session = session.logged_as.clone();
        }

        Arc::new(Client {
            link,
            quota: self.endpoint.agents.quota(self.agent),
            in_flight: session.map(|session| Arc::clone(&session.in_flight)),
            session: session.map(|session| Arc::clone(&session.handshake)),
        })
    }

    /// Turns away a message, which is logged.
    async fn refuse(&self, status: StatusCode, refusal: Refusal) -> Response {
        self.endpoint
            .refuse(self.head, &self.link, status, refusal)
            .await
    }

    /// Turns away a request that has no message, and so nothing to log.
    fn reject(&self, rejection: Rejection) -> Response {
        let reply = ClientReply::without_id(rejection.error.into());
        self.endpoint
            .json_response(self.head, rejection.status, reply)
    }

    /// A client that sends no `Accept` header accepts anything.
    fn accepts_events(&self) -> bool {
        if !self.head.headers.contains_key(ACCEPT) {
            return true;
        }

        let values = self.head.headers.get_all(ACCEPT).iter();
        let mut lists = values.filter_map(|value| value.to_str().ok());
        lists.any(|types| {
            types.contains("text/event-stream") || types.contains("text/*") || types.contains("*/*")
        })
    }

    /// A header that is present and is not text counts as empty.
    fn header(&self, name: &HeaderName) -> Option<&str> {
        let value = self.head.headers.get(name)?;
        Some(value.to_str().unwrap_or_default())
    }
}

impl Lifecycle {
    /// The HTTP status under which a request's error travels.
    fn status_of(&self, error: &RpcError) -> StatusCode {
        // In a session it is always 200, because a 404 would say that the session is gone.
        if !matches!(self, Self::Stateless) {
            return StatusCode::OK;
        }

        match error.code {
            HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
            METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        }
    }
}

impl Rejection {
    fn new(status: StatusCode, why: &str) -> Self {
        Self {
            status,
            error: RpcError::new(INVALID_REQUEST, why),
        }
    }
}

impl From<RpcError> for Rejection {
    fn from(error: RpcError) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            error,
        }
    }
}

async fn read_body(mut body: Incoming) -> hyper::Result<Frame> {
    let announced_bytes = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let mut collector = Collector::new(MAX_MESSAGE_BYTES, announced_bytes);
    let mut bytes_read = 0;

    while bytes_read < MAX_DRAINED_BYTES
        && let Some(part) = body.frame().await
    {
        // A part that is not data holds trailers, which mean nothing here.
        if let Ok(piece) = part?.into_data() {
            bytes_read += piece.len();
            collector.push(piece);
        }
    }

    Ok(collector.take())
}
