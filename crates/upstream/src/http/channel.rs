//! Posting MCP messages to a server, and reading the responses.
//!
//! This covers Streamable HTTP in each of its revisions, and the legacy HTTP+SSE transport.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use byleave_wire::Json;
use byleave_wire::frames::{EventKind, Frame};
use byleave_wire::mirrored::VERSION_HEADER;
use byleave_wire::rpc::Answer;
use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri};
use tokio::time::{sleep, timeout};

use super::SendOptions;
use super::endpoint::{Endpoint, HttpRequest};
use super::response::HttpResponse;
use super::status::ErrorResponse;
use crate::error::Fault;
use crate::permission::Origin;

const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const LAST_EVENT_ID_HEADER: HeaderName = HeaderName::from_static("last-event-id");
/// The shortest wait before a stream that has ended is opened again.
pub const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(100);
const END_SESSION_TIMEOUT: Duration = Duration::from_secs(1);

/// One session with a server over HTTP. In the stateless revision it holds no state.
pub struct HttpChannel {
    endpoint: Arc<Endpoint>,
    session_id: OnceLock<HeaderValue>,
    /// The revision that a handshake agreed on. It is never set in the stateless revision.
    version: OnceLock<HeaderValue>,
    /// Where HTTP+SSE takes messages. It is never set in Streamable HTTP.
    legacy_target: OnceLock<Uri>,
}

/// The stream on which a message came while a request's answer was awaited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResponseStream {
    /// The response to the request's own POST, in which every message concerns that request.
    Original,
    /// A GET that resumes it. A server that cannot resume gives its general stream instead, so a
    /// message here may concern any request.
    Resumed,
}

impl HttpChannel {
    /// A channel that has no session yet.
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self {
            endpoint,
            session_id: OnceLock::new(),
            version: OnceLock::new(),
            legacy_target: OnceLock::new(),
        }
    }

    /// Names this revision, which the handshake agreed on, in every later request.
    pub fn set_version(&self, version: &str) {
        if let Ok(version) = HeaderValue::from_str(version) {
            self.version.get_or_init(|| version);
        }
    }

    /// Whether all answers come on one stream, and not in the responses to their requests.
    pub fn is_legacy_sse(&self) -> bool {
        self.legacy_target.get().is_some()
    }

    /// Posts a message, and gives each frame of the response to `receive` until that has an answer.
    ///
    /// `None` means that the server has accepted the message without answering it here.
    pub async fn post(
        &self,
        body: Bytes,
        options: SendOptions,
        mut receive: impl FnMut(Frame, ResponseStream) -> Result<Option<Answer>, Fault>,
    ) -> Result<Option<Answer>, Fault> {
        let opens_session = options.opens_session;
        let request = HttpRequest {
            method: Method::POST,
            target: self.legacy_target.get(),
            body,
            options: self.with_session_headers(options),
        };
        let response = self.endpoint.send(request).await?;

        if !response.status.is_success() {
            let error = Box::pin(self.read_error(response)).await.into_rpc_error()?;
            return Ok(Some(Err(error)));
        }

        if opens_session && let Some(id) = response.headers.get(SESSION_HEADER) {
            self.session_id.get_or_init(|| id.clone());
        }

        if self.is_legacy_sse() || response.status == StatusCode::ACCEPTED {
            response.release();
            Ok(None)
        } else if response.is_event_stream() {
            self.read_until_answer(response, receive).await.map(Some)
        } else {
            receive(response.read_whole().await?, ResponseStream::Original)
        }
    }

    /// Posts a notification or a response.
    pub async fn send_message(&self, message: &Json, origin: Origin) -> Result<(), Fault> {
        let ignore = |_, _| Ok(None);
        let answer = self
            .post(message.to_bytes(), SendOptions::new(origin), ignore)
            .await?;

        if let Some(Err(error)) = answer {
            let why = format!("the server refused a message with error {}", error.code);
            return Err(Fault::Refused(why));
        }
        Ok(())
    }

    /// Opens the stream of HTTP+SSE, whose first event says where messages are to be posted.
    pub async fn open_legacy_sse(&self) -> Result<HttpResponse<'_>, Fault> {
        let mut stream = self.get_stream(None).await?;

        if stream.is_event_stream()
            && let Some(first) = stream.next_event().await?
            && first.kind == EventKind::Endpoint
            && let Ok(address) = first.data
        {
            let target = self.endpoint.resolve(&address)?;
            self.legacy_target.get_or_init(|| target);
            return Ok(stream);
        }
        Err(Fault::Refused("the server does not speak HTTP+SSE".into()))
    }

    /// Lets the server forget the session. If it does not hear of this, it lets the session expire.
    pub async fn end_session(&self) {
        if self.session_id.get().is_some() {
            let deleting = self.send_without_body(Method::DELETE, Vec::new());
            let _ = timeout(END_SESSION_TIMEOUT, deleting).await;
        }
    }

    /// Asks for a stream of events, from after the one with this id.
    pub(super) async fn get_stream(
        &self,
        last_id: Option<&[u8]>,
    ) -> Result<HttpResponse<'_>, Fault> {
        let mut headers = vec![(ACCEPT, HeaderValue::from_static("text/event-stream"))];
        if let Some(id) = last_id
            && let Ok(id) = HeaderValue::from_bytes(id)
        {
            headers.push((LAST_EVENT_ID_HEADER, id));
        }

        self.send_without_body(Method::GET, headers).await
    }

    /// Reads a response whose status is not a success.
    pub(super) async fn read_error(&self, response: HttpResponse<'_>) -> ErrorResponse {
        let status = response.status;

        // Without a readable body, the status alone says what happened.
        let body = match response.read_whole().await {
            Ok(Ok(body)) => body,
            Ok(Err(_)) | Err(_) => Bytes::new(),
        };

        let is_in_session = self.session_id.get().is_some() || self.is_legacy_sse();
        ErrorResponse {
            status,
            body,
            is_in_session,
        }
    }

    async fn read_until_answer<'a>(
        &'a self,
        mut response: HttpResponse<'a>,
        mut receive: impl FnMut(Frame, ResponseStream) -> Result<Option<Answer>, Fault>,
    ) -> Result<Answer, Fault> {
        let mut stream = ResponseStream::Original;

        loop {
            let fault = match response.next_message().await {
                Ok(Some(frame)) => {
                    let Some(answer) = receive(frame, stream)? else {
                        continue;
                    };
                    response.release();
                    return Ok(answer);
                }
                Ok(None) => Fault::Lost("the server ended its reply without an answer".into()),
                Err(fault) => fault,
            };

            // Only the revisions that have a handshake can resume a stream.
            let can_resume = self.version.get().is_some() && response.events.last_id.is_some();
            if !can_resume {
                return Err(fault);
            }

            response = Box::pin(self.resume(response))
                .await
                .map_err(Fault::after_start)?;
            stream = ResponseStream::Resumed;
        }
    }

    /// Asks for the rest of a response that has broken off.
    async fn resume(&self, broken: HttpResponse<'_>) -> Result<HttpResponse<'_>, Fault> {
        let last_id = broken.events.last_id.clone();
        let retry = broken.events.retry;
        // The old connection is closed before the wait.
        drop(broken);

        sleep(retry.unwrap_or(Duration::ZERO).max(MIN_RECONNECT_DELAY)).await;
        let mut response = self.get_stream(last_id.as_deref()).await?;
        if !response.is_event_stream() {
            let why = "the server ended its reply without an answer, and cannot resume it";
            return Err(Fault::Lost(why.into()));
        }

        response.events.last_id = last_id;
        response.events.retry = retry;
        Ok(response)
    }

    /// Reading a stream or ending a session starts no call, so it needs no caller's permission.
    async fn send_without_body(
        &self,
        method: Method,
        headers: Vec<(HeaderName, HeaderValue)>,
    ) -> Result<HttpResponse<'_>, Fault> {
        let options = SendOptions {
            headers,
            ..SendOptions::new(Origin::Own)
        };
        let request = HttpRequest {
            method,
            target: None,
            body: Bytes::new(),
            options: self.with_session_headers(options),
        };

        self.endpoint.send(request).await
    }

    fn with_session_headers(&self, mut options: SendOptions) -> SendOptions {
        if let Some(id) = self.session_id.get() {
            options.headers.push((SESSION_HEADER, id.clone()));
        }
        if let Some(version) = self.version.get() {
            options.headers.push((VERSION_HEADER, version.clone()));
        }
        options
    }
}
