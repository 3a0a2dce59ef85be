//! One authenticated request: its era and session, its body, and the choice between a JSON reply and a stream.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use byleave_gateway::Failure;
use byleave_wire::frames::{Collector, Frame};
use byleave_wire::rpc::{
    HEADER_MISMATCH, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION,
};
use byleave_wire::{Digest, Json, MAX_MESSAGE_BYTES, Message, Method, Revision, RpcError};
use futures_util::FutureExt;
use http::header::ACCEPT;
use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::address::Address;
use super::agents::HttpSession;
use super::endpoint::Endpoint;
use super::running::{Running, Step};
use super::{mirrored, response};
use crate::handshake::Session;
use crate::inbound::{Parcel, Refusal};
use crate::link::Link;
use crate::peer::{Peer, Reply};
use crate::stateless;

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// An oversized body is read on this far, because a client that is cut off while it writes sees no response.
const MAX_DRAINED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

pub struct Visit<'a> {
    pub endpoint: &'a Endpoint,
    pub head: &'a Parts,
    pub agent: Digest,
    pub address: Address,
    pub link: Link,
}

enum Era {
    Stateless,
    Opening(Arc<HttpSession>),
    Continuing(Arc<HttpSession>),
}

/// Why a request gets no further.
struct Rejection(StatusCode, RpcError);

impl Visit<'_> {
    pub async fn post(mut self, body: Incoming) -> Response {
        let Ok(received) = read_body(body).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        let parcel = match Parcel::read(&received) {
            Parcel::One(Err(refusal)) => {
                let status = if received.is_err() {
                    StatusCode::PAYLOAD_TOO_LARGE
                } else {
                    StatusCode::BAD_REQUEST
                };
                return Box::pin(self.refuse(status, refusal)).await;
            }
            parcel => parcel,
        };
        let era = match self.era_of(&parcel) {
            Ok(era) => era,
            Err(Rejection(status, error)) => {
                return Box::pin(self.refuse(status, parcel.refusal(error))).await;
            }
        };
        let is_request = matches!(parcel, Parcel::One(Ok(Message::Request { .. })));
        let peer = self.peer(&era);
        let Some(pending) = peer.receive(parcel) else {
            return StatusCode::ACCEPTED.into_response();
        };
        let mut running = Running::new(peer, pending, &self.endpoint.background);
        let takes_events = self.takes_events();
        if !takes_events {
            self.link.outbox.close();
        }
        let mut response = loop {
            match running.step().await {
                Step::Ended(Some(reply)) if self.link.outbox.unread_bytes() == 0 => {
                    break self.endpoint.reply(
                        self.head,
                        status_of(&reply, &era, is_request),
                        reply,
                    );
                }
                Step::Silence if !takes_events => {}
                step => break response::events(running.into_events(step)),
            }
        };
        if let Era::Opening(session) = era
            && response.status().is_success()
            && let Ok(id) = HeaderValue::try_from(self.endpoint.agents.add(self.agent, session))
        {
            response.headers_mut().insert(SESSION, id);
        }
        response
    }

    /// GET opens a session's stream of events. DELETE ends the session.
    pub async fn manage_session(mut self) -> Response {
        let session = match self.session() {
            Ok(session) => session,
            Err(Rejection(status, error)) => {
                return self.endpoint.reply(
                    self.head,
                    status,
                    Reply::new(Err(error.into()), Json::of(&())),
                );
            }
        };
        if self.head.method == http::Method::DELETE {
            self.endpoint
                .agents
                .end(self.agent, self.header(&SESSION).unwrap_or_default());
            return StatusCode::OK.into_response();
        }
        let stream = session
            .handshake
            .attend(self.link.clone())
            .map(|()| None)
            .boxed();
        let running = Running::new(
            self.peer(&Era::Continuing(session)),
            stream,
            &self.endpoint.background,
        );
        // A comment goes first, since some clients and proxies show the headers only with the first of the body.
        response::events(running.into_events(Step::Silence))
    }

    fn era_of(&mut self, parcel: &Parcel) -> Result<Era, Rejection> {
        let headers = &self.head.headers;
        let is_stateless = self.header(&mirrored::VERSION) == Some(Revision::STATELESS.as_str());
        if let Parcel::One(Ok(message)) = parcel {
            if let Some(handshake) = Session::opened_by(message) {
                mirrored::check_handshake(&self.link, headers, parcel)?;
                let session = HttpSession {
                    address: self.address.clone(),
                    handshake: handshake?,
                    calls: Arc::default(),
                };
                return Ok(Era::Opening(Arc::new(session)));
            }
            if let Message::Request { method, params, .. } = message
                && (is_stateless || stateless::is_claimed_by(params))
            {
                mirrored::check_stateless(&self.link, headers, method, params)?;
                if method == Method::Listen.as_str() && !self.takes_events() {
                    return Err(Rejection::new(
                        StatusCode::NOT_ACCEPTABLE,
                        "Listening needs Accept: text/event-stream",
                    ));
                }
                return Ok(Era::Stateless);
            }
        }
        if is_stateless {
            return Ok(Era::Stateless);
        }
        let session = self.session()?;
        mirrored::check_handshake(&self.link, headers, parcel)?;
        Ok(Era::Continuing(session))
    }

    /// Finds the request's session, and takes on its narrowing.
    fn session(&mut self) -> Result<Arc<HttpSession>, Rejection> {
        if let Some(revision) = self
            .header(&mirrored::VERSION)
            .filter(|revision| Revision::parse(revision).is_none())
        {
            return Err(stateless::unsupported(revision).into());
        }
        let missing = "The request needs an Mcp-Session-Id from initialize, or the metadata of revision 2026-07-28";
        let id = self
            .header(&SESSION)
            .ok_or_else(|| Rejection::new(StatusCode::BAD_REQUEST, missing))?;
        let session = self.endpoint.agents.find(self.agent, id);
        let session = session.ok_or_else(|| {
            Rejection::new(StatusCode::NOT_FOUND, "Session not found: initialize again")
        })?;
        if !self.address.continues(&session.address) {
            let fixed =
                "A session's server, access and scope are fixed: initialize again to change them";
            return Err(Rejection::new(StatusCode::BAD_REQUEST, fixed));
        }
        self.link.connection.narrowing = session.address.narrowing;
        Ok(session)
    }

    fn peer(&self, era: &Era) -> Arc<Peer> {
        let session = match era {
            Era::Stateless => None,
            Era::Opening(session) | Era::Continuing(session) => Some(session),
        };
        Arc::new(Peer {
            link: self.link.clone(),
            allowance: self.endpoint.agents.allowance(self.agent),
            calls: session.map(|session| Arc::clone(&session.calls)),
            session: session.map(|session| Arc::clone(&session.handshake)),
        })
    }

    async fn refuse(&self, status: StatusCode, refusal: Refusal) -> Response {
        self.endpoint.reply(
            self.head,
            status,
            Reply::refusing(&self.link, refusal).await,
        )
    }

    fn takes_events(&self) -> bool {
        let admits_events = |types: &str| {
            ["text/event-stream", "text/*", "*/*"]
                .iter()
                .any(|kind| types.contains(kind))
        };
        let mut accepted = self.head.headers.get_all(ACCEPT).iter().peekable();
        accepted.peek().is_none() || accepted.any(|types| types.to_str().is_ok_and(admits_events))
    }

    fn header(&self, name: &HeaderName) -> Option<&str> {
        self.head
            .headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    }
}

impl Rejection {
    fn new(status: StatusCode, why: &str) -> Self {
        Self(status, RpcError::new(INVALID_REQUEST, why))
    }
}

impl From<RpcError> for Rejection {
    fn from(error: RpcError) -> Self {
        Self(StatusCode::BAD_REQUEST, error)
    }
}

/// In the handshake era a request's error travels under 200: there, a 404 would say that the session is gone.
fn status_of(reply: &Reply, era: &Era, is_request: bool) -> StatusCode {
    let Some(Failure::Rpc(error)) = &reply.failure else {
        return StatusCode::OK;
    };
    match (era, error.code) {
        _ if !is_request => StatusCode::BAD_REQUEST,
        (Era::Stateless, HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        (Era::Stateless, METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

async fn read_body(mut body: Incoming) -> hyper::Result<Frame> {
    let announced =
        usize::try_from(hyper::body::Body::size_hint(&body).lower()).unwrap_or(usize::MAX);
    let (mut collector, mut read) = (Collector::new(MAX_MESSAGE_BYTES, announced), 0);
    while read < MAX_DRAINED_BYTES
        && let Some(frame) = body.frame().await
    {
        let piece = frame?.into_data().unwrap_or_default();
        read += piece.len();
        collector.push(piece);
    }
    Ok(collector.take())
}
