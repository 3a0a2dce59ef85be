//! `/mcp`: who is asking, and for which view. No body is read before that is known.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use byleave_auth::ResourceServer;
use byleave_gateway::{Connection, Failure, Gateway};
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Json, RpcError};
use http::header::{ALLOW, AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::Address;
use super::agents::Agents;
use super::response;
use super::running::Background;
use super::visit::{SESSION, Visit};
use crate::inbound::Refusal;
use crate::link::Link;
use crate::peer::Reply;

pub struct Endpoint {
    pub agents: Agents,
    gateway: Gateway,
    tokens: Arc<ResourceServer>,
    pub background: Arc<Background>,
}

impl Endpoint {
    pub fn new(
        gateway: Gateway,
        tokens: Arc<ResourceServer>,
        tasks: TaskTracker,
        shutdown: CancellationToken,
    ) -> Self {
        Self {
            agents: Agents::new(),
            gateway,
            tokens,
            background: Arc::new(Background { tasks, shutdown }),
        }
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let visit = match self.admit(&head).await {
            Ok(visit) => visit,
            Err(response) => return *response,
        };
        match head.method {
            http::Method::POST => visit.post(body).await,
            // Without a session these are from a client that looks for the HTTP+SSE transport, or for none.
            http::Method::GET | http::Method::DELETE if head.headers.contains_key(SESSION) => {
                Box::pin(visit.manage_session()).await
            }
            _ => (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response(),
        }
    }

    async fn admit<'a>(&'a self, head: &'a Parts) -> Result<Visit<'a>, Box<Response>> {
        let fail = |status, failure| {
            Box::new(self.reply(head, status, Reply::new(Err(failure), Json::of(&()))))
        };
        let credential = match bearer(&head.headers) {
            Some(bearer) => self.tokens.authenticate(bearer).await,
            None => Ok(None),
        };
        // On a 401 the client would throw away a token that may be good.
        let credential = credential.map_err(|_| {
            let error = RpcError::new(
                INTERNAL_ERROR,
                "The token cannot be checked now. Try again later",
            );
            fail(StatusCode::SERVICE_UNAVAILABLE, error.into())
        })?;
        let credential =
            credential.ok_or_else(|| fail(StatusCode::UNAUTHORIZED, Failure::Unauthenticated))?;
        let address = Address::read(&head.uri, &head.headers);
        let Address { server, narrowing } = address.clone().unwrap_or_default();
        let connection = Connection {
            credential,
            narrowing,
            server,
            gone: self.background.shutdown.child_token(),
        };
        let mut link = Link {
            gateway: self.gateway.clone(),
            connection,
            outbox: Arc::default(),
        };
        let (status, refusal) = match (self.gateway.identify(&link.connection).await, address) {
            (Ok(agent), Ok(address)) => {
                return Ok(Visit {
                    endpoint: self,
                    head,
                    agent,
                    address,
                    link,
                });
            }
            (Ok(_), Err(why)) => (StatusCode::BAD_REQUEST, Refusal::invalid(why)),
            (Err(Failure::Rpc(error)), _) if error.code != INTERNAL_ERROR => {
                // The refusal cannot be logged under a server that this agent does not have.
                link.connection.server = None;
                (StatusCode::NOT_FOUND, Refusal::of_whole(error))
            }
            (Err(failure), _) => return Err(fail(StatusCode::SERVICE_UNAVAILABLE, failure)),
        };
        Err(Box::new(self.reply(
            head,
            status,
            Box::pin(Reply::refusing(&link, refusal)).await,
        )))
    }

    /// `status` holds unless the reply calls for a challenge.
    pub fn reply(&self, head: &Parts, status: StatusCode, reply: Reply) -> Response {
        let (status, scopes) = match reply.failure {
            Some(Failure::Unauthenticated) => (StatusCode::UNAUTHORIZED, Vec::new()),
            Some(Failure::InsufficientScope(scopes)) => (StatusCode::FORBIDDEN, scopes),
            Some(Failure::Rpc(_)) | None => return response::json(status, reply.frame),
        };
        let mut response = response::json(status, reply.frame);
        let host = head
            .headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        let sent_token = bearer(&head.headers).is_some();
        let challenge = HeaderValue::try_from(self.tokens.challenge(
            host,
            head.uri.path(),
            sent_token,
            &scopes,
        ));
        response.headers_mut().insert(
            WWW_AUTHENTICATE,
            challenge.unwrap_or(HeaderValue::from_static("Bearer")),
        );
        response
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let mut sent = headers.get_all(AUTHORIZATION).iter();
    let (scheme, token) = sent
        .next()
        .filter(|_| sent.next().is_none())?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_start())
}
