//! One session with a server: Streamable HTTP in each of its revisions, and the older HTTP+SSE.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use byleave_wire::mirrored::VERSION_HEADER;
use byleave_wire::rpc::{Answer, METHOD_NOT_FOUND};
use byleave_wire::{Json, RpcError};
use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri};
use tokio::time::{sleep, timeout};

use super::endpoint::{Endpoint, Request};
use super::reply::Reply;
use super::{Headers, Resend};
use crate::error::Fault;
use crate::permission::Origin;
use byleave_wire::frames::{EventKind, Frame};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Conversation {
    endpoint: Arc<Endpoint>,
    id: OnceLock<HeaderValue>,
    /// Set by a handshake, and never in the stateless revision.
    version: OnceLock<HeaderValue>,
    /// Where HTTP+SSE takes messages.
    posts_to: OnceLock<Uri>,
}

pub struct Post {
    pub body: Bytes,
    pub headers: Headers,
    pub origin: Origin,
    pub resend: Resend,
    /// Whether this is `initialize`, whose reply may name a session.
    pub opens: bool,
}

impl Post {
    /// An empty message that is sent only once.
    pub fn new(origin: Origin) -> Self {
        Self {
            body: Bytes::new(),
            headers: Vec::new(),
            origin,
            resend: Resend::Never,
            opens: false,
        }
    }
}

/// Where a message in reply to a POST was heard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heard {
    InReply,
    /// A server that cannot resume gives its general stream instead, so the message may concern any request.
    AfterResuming,
}

impl Conversation {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self {
            endpoint,
            id: OnceLock::new(),
            version: OnceLock::new(),
            posts_to: OnceLock::new(),
        }
    }

    pub fn agree_on(&self, version: &str) {
        if let Ok(version) = HeaderValue::from_str(version) {
            self.version.get_or_init(|| version);
        }
    }

    /// Whether answers come on one stream, and not in reply to their requests.
    pub fn has_one_stream(&self) -> bool {
        self.posts_to.get().is_some()
    }

    /// Posts a message, and gives each message of the reply to `hear` until that finds the answer.
    pub async fn post(
        &self,
        post: Post,
        mut hear: impl FnMut(Frame, Heard) -> Result<Option<Answer>, Fault>,
    ) -> Result<Option<Answer>, Fault> {
        let Post {
            body,
            headers,
            origin,
            resend,
            opens,
        } = post;
        let request = Request {
            method: Method::POST,
            target: self.posts_to.get(),
            headers,
            body,
            origin,
            resend,
        };
        let mut reply = self.endpoint.send(self.in_session(request)).await?;
        if !reply.status.is_success() {
            return Box::pin(self.refusal(reply))
                .await
                .map(|error| Some(Err(error)));
        }
        if opens && let Some(id) = reply.headers.get(SESSION_ID) {
            self.id.get_or_init(|| id.clone());
        }
        if self.has_one_stream() || reply.status == StatusCode::ACCEPTED {
            reply.release();
            return Ok(None);
        }
        if !reply.is_event_stream() {
            return hear(reply.whole().await?, Heard::InReply);
        }
        let mut heard = Heard::InReply;
        loop {
            match reply.next_event().await {
                Ok(Some(event)) if event.kind == EventKind::Message => {
                    if let Some(answer) = hear(event.data, heard)? {
                        reply.release();
                        return Ok(Some(answer));
                    }
                }
                Ok(Some(_)) => {}
                _ if self.version.get().is_some() && reply.events.last_id.is_some() => {
                    reply = Box::pin(self.resume(reply))
                        .await
                        .map_err(Fault::after_start)?;
                    heard = Heard::AfterResuming;
                }
                Ok(None) => {
                    return Err(Fault::Lost(
                        "the server ended its reply without an answer".into(),
                    ));
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Posts a notification or a response.
    pub async fn tell(&self, message: &Json, origin: Origin) -> Result<(), Fault> {
        match self
            .post(
                Post {
                    body: message.to_bytes(),
                    ..Post::new(origin)
                },
                |_, _| Ok(None),
            )
            .await?
        {
            Some(Err(error)) => Err(Fault::Refused(format!(
                "the server refused a message with error {}",
                error.code
            ))),
            _ => Ok(()),
        }
    }

    /// Keeps open the stream of messages that belong to no request. Returns if the server offers none.
    /// `hear` gets `None` when the stream is opened again, as messages may have been missed.
    pub async fn listen(&self, mut hear: impl FnMut(Option<Frame>)) -> Result<(), Fault> {
        let (mut last_id, mut pause, mut is_first) = (None, SHORTEST_PAUSE, true);
        loop {
            let opened = Instant::now();
            match self.get(last_id.clone()).await {
                Ok(mut reply) if reply.is_event_stream() => {
                    reply.events.last_id = last_id;
                    if !std::mem::take(&mut is_first) {
                        hear(None);
                    }
                    // A broken stream is opened again like one that ended.
                    let _ = hear_all(&mut reply, |frame| hear(Some(frame))).await;
                    pause = if opened.elapsed() > LONGEST_PAUSE {
                        SHORTEST_PAUSE
                    } else {
                        pause
                    };
                    pause = pause.max(reply.events.retry.unwrap_or_default());
                    last_id = reply.events.last_id;
                }
                Ok(reply)
                    if reply.status.is_server_error()
                        || matches!(reply.status.as_u16(), 409 | 429) => {}
                // The server may have forgotten that place in the stream, and not the session.
                Ok(_) if last_id.take().is_some() => {}
                // Some servers answer 404 where they mean 405, so it says nothing of a session that never had a stream.
                Ok(reply) if !is_first => return self.refusal(reply).await.map(drop),
                Ok(_) => return Ok(()),
                Err(_) => {}
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Opens the stream of HTTP+SSE, calls `ready` once messages can be posted, and reads until the stream ends.
    pub async fn hear_one_stream(
        &self,
        ready: impl FnOnce(),
        hear: impl FnMut(Frame),
    ) -> Result<(), Fault> {
        let mut reply = self.get(None).await?;
        let first = if reply.is_event_stream() {
            reply.next_event().await?
        } else {
            None
        };
        let address = first
            .filter(|event| event.kind == EventKind::Endpoint)
            .and_then(|event| event.data.ok());
        let address =
            address.ok_or_else(|| Fault::Refused("the server does not speak HTTP+SSE".into()))?;
        let target = self.endpoint.resolve(&address)?;
        self.posts_to.get_or_init(|| target);
        ready();
        hear_all(&mut reply, hear).await
    }

    /// Lets the server forget the session. One that does not hear of it lets it expire.
    pub async fn end(&self) {
        if self.id.get().is_some() {
            let _ = timeout(
                FAREWELL_TIMEOUT,
                self.send_without_body(Method::DELETE, Vec::new()),
            )
            .await;
        }
    }

    async fn resume(&self, ended: Reply<'_>) -> Result<Reply<'_>, Fault> {
        let (last_id, retry) = (ended.events.last_id.clone(), ended.events.retry);
        drop(ended);
        sleep(retry.unwrap_or_default().max(SHORTEST_PAUSE)).await;
        let mut reply = self.get(last_id.clone()).await?;
        if !reply.is_event_stream() {
            return Err(Fault::Lost(
                "the server ended its reply without an answer, and cannot resume it".into(),
            ));
        }
        (reply.events.last_id, reply.events.retry) = (last_id, retry);
        Ok(reply)
    }

    async fn get(&self, last_id: Option<Vec<u8>>) -> Result<Reply<'_>, Fault> {
        let mut headers = vec![(ACCEPT, HeaderValue::from_static("text/event-stream"))];
        let last_id = last_id.and_then(|id| HeaderValue::from_bytes(&id).ok());
        headers.extend(last_id.map(|id| (HeaderName::from_static("last-event-id"), id)));
        self.send_without_body(Method::GET, headers).await
    }

    async fn send_without_body(
        &self,
        method: Method,
        headers: Headers,
    ) -> Result<Reply<'_>, Fault> {
        let request = Request {
            method,
            target: None,
            headers,
            body: Bytes::new(),
            // Opening a stream or ending a session starts no call.
            origin: Origin::Own,
            resend: Resend::Never,
        };
        self.endpoint.send(self.in_session(request)).await
    }

    fn in_session<'a>(&self, mut request: Request<'a>) -> Request<'a> {
        request
            .headers
            .extend(self.id.get().map(|id| (SESSION_ID, id.clone())));
        request.headers.extend(
            self.version
                .get()
                .map(|version| (VERSION_HEADER, version.clone())),
        );
        request
    }

    /// What a reply other than a success means for its request.
    async fn refusal(&self, reply: Reply<'_>) -> Result<RpcError, Fault> {
        let status = reply.status;
        let body = reply
            .whole()
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        // The reference servers answer 400 to a session that they do not know.
        let blames_session = body
            .windows(7)
            .take(1024)
            .any(|word| word.eq_ignore_ascii_case(b"session"));
        let message = Json::parse(body).unwrap_or_default();
        let error = message
            .get("error")
            .and_then(|error| RpcError::read(&error));
        let names_request = message.get("id").is_some_and(|id| !id.is_null());
        let in_session = self.id.get().is_some() || self.has_one_stream();
        let is_expired = match (status, error.as_ref().map(|error| error.code)) {
            (StatusCode::NOT_FOUND, code) => code != Some(METHOD_NOT_FOUND),
            (StatusCode::BAD_REQUEST, None | Some(-32000 | -32001 | -32600)) => blames_session,
            _ => false,
        };
        let never_started = status.is_client_error() && !matches!(status.as_u16(), 408 | 499);
        let why = format!("the server answered HTTP {status}");
        match error {
            _ if status == StatusCode::UNAUTHORIZED => {
                Err(Fault::Unreachable(format!("{why}: check its credentials")))
            }
            _ if in_session && is_expired => Err(Fault::Expired(
                "the server no longer knows the session".into(),
            )),
            Some(error) if never_started || names_request => Ok(error),
            _ if never_started => Err(Fault::Refused(why)),
            _ => Err(Fault::Lost(why)),
        }
    }
}

async fn hear_all(reply: &mut Reply<'_>, mut hear: impl FnMut(Frame)) -> Result<(), Fault> {
    while let Some(event) = reply.next_event().await? {
        if event.kind == EventKind::Message {
            hear(event.data);
        }
    }
    Ok(())
}
