//! `/mcp`: finding out who is asking, and at which address. No body is read before that is known.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use byleave_auth::{Credential, ResourceServer};
use byleave_gate::{Client, Session};
use byleave_proxy::{Connection, Failure, Proxy};
use byleave_wire::RpcError;
use byleave_wire::rpc::INTERNAL_ERROR;
use http::header::{ALLOW, AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::Address;
use super::agents::Agents;
use super::request::{HttpRequest, SESSION_HEADER};
use super::response;
use super::running::Background;
use crate::client::ClientReply;
use crate::inbound::Refusal;
use crate::link::Link;

/// The MCP endpoint of one listener.
pub struct Endpoint {
    pub agents: Agents,
    pub background: Arc<Background>,
    proxy: Proxy,
    tokens: Arc<ResourceServer>,
}

impl Endpoint {
    /// Calls that outlive their clients go on in `tasks`, until shortly after `shutdown`.
    pub fn new(
        proxy: Proxy,
        tokens: Arc<ResourceServer>,
        tasks: TaskTracker,
        shutdown: CancellationToken,
    ) -> Self {
        Self {
            agents: Agents::new(),
            background: Arc::new(Background { tasks, shutdown }),
            proxy,
            tokens,
        }
    }

    /// Answers one HTTP request.
    pub async fn respond(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let request = match self.admit(&head).await {
            Ok(request) => request,
            Err(response) => return *response,
        };

        // A GET without a session is from a client that looks for the HTTP+SSE transport.
        let names_session = head.headers.contains_key(SESSION_HEADER);
        match head.method {
            http::Method::POST => request.post(body).await,
            http::Method::GET if names_session => request.open_event_stream(),
            http::Method::DELETE if names_session => request.end_session(),
            _ => (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response(),
        }
    }

    /// A JSON response with this status, unless the reply calls for an authentication challenge.
    pub fn json_response(&self, head: &Parts, status: StatusCode, reply: ClientReply) -> Response {
        let (status, scopes) = match reply.failure {
            Some(Failure::Unauthenticated) => (StatusCode::UNAUTHORIZED, Vec::new()),
            Some(Failure::InsufficientScope(scopes)) => (StatusCode::FORBIDDEN, scopes),
            Some(Failure::Rpc(_)) | None => return response::json(status, reply.message),
        };

        let mut response = response::json(status, reply.message);
        let challenge = self.challenge(head, &scopes);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        response
    }

    /// Identifies the agent and reads the address, or returns the response that refuses them.
    async fn admit<'a>(&'a self, head: &'a Parts) -> Result<HttpRequest<'a>, Box<Response>> {
        let credential = self.authenticate(head).await?;

        // An invalid address is reported only to a known agent, and is logged under its name.
        let address = Address::read(&head.uri, &head.headers);
        let Address { server, narrowing } = address.clone().unwrap_or_default();
        let connection = Connection {
            client: Client {
                credential,
                narrowing,
                session: Session::default(),
                gone: self.background.shutdown.child_token(),
            },
            server,
        };
        let mut link = Link {
            proxy: self.proxy.clone(),
            connection,
            outbox: Arc::default(),
        };

        let agent = match self.proxy.identify(&link.connection).await {
            Ok(agent) => agent,
            Err(Failure::Rpc(error)) if error.code != INTERNAL_ERROR => {
                // The refusal cannot be logged under a server that this agent does not have.
                link.connection.server = None;
                let refusal = Refusal::general(error);
                return Err(self
                    .refuse(head, &link, StatusCode::NOT_FOUND, refusal)
                    .await
                    .into());
            }
            Err(failure) => return Err(self.fail(head, StatusCode::SERVICE_UNAVAILABLE, failure)),
        };

        match address {
            Ok(address) => Ok(HttpRequest {
                endpoint: self,
                head,
                agent,
                address,
                link,
            }),
            Err(error) => {
                let refusal = Refusal::invalid(error.to_string());
                Err(self
                    .refuse(head, &link, StatusCode::BAD_REQUEST, refusal)
                    .await
                    .into())
            }
        }
    }

    async fn authenticate(&self, head: &Parts) -> Result<Credential, Box<Response>> {
        let unauthenticated =
            || self.fail(head, StatusCode::UNAUTHORIZED, Failure::Unauthenticated);
        let Some(token) = bearer_token(&head.headers) else {
            return Err(unauthenticated());
        };

        match self.tokens.authenticate(token).await {
            Ok(Some(credential)) => Ok(credential),
            Ok(None) => Err(unauthenticated()),
            Err(_) => {
                // On a 401 the client would throw away a token that may be good.
                let message = "The token cannot be checked now. Try again later";
                let error = RpcError::new(INTERNAL_ERROR, message);
                Err(self.fail(head, StatusCode::SERVICE_UNAVAILABLE, error.into()))
            }
        }
    }

    /// Logs a refusal, and returns the response that reports it.
    pub async fn refuse(
        &self,
        head: &Parts,
        link: &Link,
        status: StatusCode,
        refusal: Refusal,
    ) -> Response {
        // Boxed, so that a request that is not refused does not carry this state.
        let reply = Box::pin(ClientReply::refusing(link, refusal)).await;
        self.json_response(head, status, reply)
    }

    /// The response for a failure that is not logged, since no agent is known.
    fn fail(&self, head: &Parts, status: StatusCode, failure: Failure) -> Box<Response> {
        Box::new(self.json_response(head, status, ClientReply::without_id(failure)))
    }

    /// The `WWW-Authenticate` header, which tells the client where to sign in, and for what.
    fn challenge(&self, head: &Parts, scopes: &[String]) -> HeaderValue {
        let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let sent_token = bearer_token(&head.headers).is_some();

        let challenge = self.tokens.challenge(
            host.unwrap_or_default(),
            head.uri.path(),
            sent_token,
            scopes,
        );
        HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"))
    }
}

/// `None` unless there is exactly one `Authorization` header, with the Bearer scheme.
fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let value = values.next()?;
    if values.next().is_some() {
        return None;
    }

    let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(token.trim_start())
}
