//! A minimal MCP client over Streamable HTTP or stdio.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::Stdio;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, Uri};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, oneshot};

use crate::{HANDSHAKE_REVISION, STATELESS_REVISION};

const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const REVISION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Revision {
    #[value(name = HANDSHAKE_REVISION)]
    Handshake,
    #[value(name = STATELESS_REVISION)]
    Stateless,
}

pub struct Client {
    transport: Transport,
    /// The `_meta` member of every request, in the stateless revision only.
    meta: Option<String>,
}

enum Transport {
    Http(Box<HttpConnection>),
    Stdio(Rc<Pipe>),
}

impl Client {
    pub fn http(url: &Uri, headers: &[String], revision: Revision) -> Result<Self> {
        let mut connection = HttpConnection::new(url, headers)?;
        if revision == Revision::Stateless {
            let version = HeaderValue::from_static(STATELESS_REVISION);
            connection.headers.insert(REVISION_HEADER, version);
        }
        Ok(Self::new(Transport::Http(connection.into()), revision))
    }

    pub fn stdio(server: &StdioServer, revision: Revision) -> Self {
        Self::new(Transport::Stdio(Rc::clone(&server.pipe)), revision)
    }

    fn new(transport: Transport, revision: Revision) -> Self {
        let meta = (revision == Revision::Stateless).then(|| {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            format!(r#""_meta":{meta}"#)
        });
        Self { transport, meta }
    }

    /// Opens a session, if the revision has them. The server may choose an earlier revision.
    pub async fn handshake(&mut self) -> Result<()> {
        if self.meta.is_some() {
            return Ok(());
        }
        let params =
            format!(r#""protocolVersion":"{HANDSHAKE_REVISION}","capabilities":{{}},"clientInfo":{}"#, client_info());
        let result: Value = self.request("initialize", None, &params).await?.result()?;
        let agreed = result["protocolVersion"].as_str().context("no revision")?;
        let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned();
        match &mut self.transport {
            Transport::Http(http) => {
                http.headers.insert(REVISION_HEADER, agreed.parse()?);
                http.send(Method::POST, initialized).await.map(drop)
            }
            Transport::Stdio(pipe) => pipe.write_line(initialized).await,
        }
    }

    /// Sends a request. `params` holds the members of the parameter object, without braces.
    pub async fn request(&mut self, method: &'static str, tool: Option<&str>, params: &str) -> Result<Reply> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let meta = self.meta.as_deref().unwrap_or_default();
        let comma = if params.is_empty() || meta.is_empty() { "" } else { "," };
        let message =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}{comma}{meta}}}}}"#);
        let sent = Instant::now();
        let (body, received) = match &mut self.transport {
            Transport::Http(http) => {
                if self.meta.is_some() {
                    http.describe_request(method, tool)?;
                }
                http.send(Method::POST, message).await?
            }
            Transport::Stdio(pipe) => pipe.exchange(id, message).await?,
        };
        let latency = received - sent;
        Ok(Reply { id, body, latency })
    }

    pub async fn close(self) -> Result<()> {
        if let Transport::Http(mut http) = self.transport
            && http.headers.contains_key(SESSION_HEADER)
        {
            http.send(Method::DELETE, String::new()).await?;
        }
        Ok(())
    }
}

fn client_info() -> Value {
    json!({ "name": "mcp-load", "version": env!("CARGO_PKG_VERSION") })
}

/// The start of a message, for an error report.
pub fn excerpt(message: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&message[..message.len().min(300)])
}

/// The JSON-RPC messages that answered one request.
type Messages = Vec<Bytes>;

pub struct Reply {
    id: u64,
    body: Messages,
    /// From just before the request was written until the last byte of the reply was read.
    pub latency: Duration,
}

impl Reply {
    /// The result, provided that the last message is a success with the request's id.
    pub fn result<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        #[derive(Deserialize)]
        struct Response<'a, T> {
            jsonrpc: &'a str,
            id: u64,
            result: Option<T>,
            error: Option<IgnoredAny>,
        }
        let message = self.body.last().context("empty reply")?;
        let response: Response<T> =
            serde_json::from_slice(message).with_context(|| format!("unexpected reply: {}", excerpt(message)))?;
        ensure!(response.jsonrpc == "2.0", "not JSON-RPC 2.0");
        ensure!(response.id == self.id, "wrong id: {}", excerpt(message));
        match (response.result, response.error) {
            (Some(result), None) => Ok(result),
            _ => bail!("error reply: {}", excerpt(message)),
        }
    }
}

struct HttpConnection {
    address: SocketAddr,
    path: Uri,
    headers: HeaderMap,
    /// Empty while a request is in flight, so an abandoned request never taints the next.
    idle: Option<SendRequest<Full<Bytes>>>,
}

impl HttpConnection {
    fn new(url: &Uri, extra_headers: &[String]) -> Result<Self> {
        ensure!(url.scheme_str() == Some("http"), "{url} is not an http URL");
        let authority = url.authority().context("the URL has no host")?;
        let ip: Option<IpAddr> = match authority.host() {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            host => host.trim_matches(['[', ']']).parse().ok(),
        };
        let ip = (ip.filter(IpAddr::is_loopback)).with_context(|| format!("{url} is not on loopback"))?;
        let mut headers = HeaderMap::new();
        headers.insert(HOST, authority.as_str().parse()?);
        headers.insert(CONTENT_TYPE, "application/json".parse()?);
        headers.insert(ACCEPT, "application/json, text/event-stream".parse()?);
        for header in extra_headers {
            let (name, value) = header.split_once(':').context("a header needs a colon")?;
            headers.insert(name.parse::<HeaderName>()?, value.trim().parse()?);
        }
        Ok(Self {
            address: SocketAddr::new(ip, authority.port_u16().unwrap_or(80)),
            path: url.path_and_query().map_or("/", |path| path.as_str()).parse()?,
            headers,
            idle: None,
        })
    }

    /// Sets the headers in which the stateless revision mirrors the body.
    fn describe_request(&mut self, method: &'static str, tool: Option<&str>) -> Result<()> {
        self.headers.insert(METHOD_HEADER, HeaderValue::from_static(method));
        match tool {
            Some(tool) => self.headers.insert(NAME_HEADER, tool.parse()?),
            None => self.headers.remove(NAME_HEADER),
        };
        Ok(())
    }

    async fn ready_sender(&mut self) -> Result<SendRequest<Full<Bytes>>> {
        if let Some(mut sender) = self.idle.take()
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::task::spawn_local(connection);
        Ok(sender)
    }

    async fn send(&mut self, method: Method, body: String) -> Result<(Messages, Instant)> {
        let mut request = hyper::Request::new(Full::from(body));
        *request.method_mut() = method;
        *request.uri_mut() = self.path.clone();
        *request.headers_mut() = self.headers.clone();
        let mut sender = self.ready_sender().await?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = body.collect().await?;
        let received = Instant::now();
        let body = body.to_bytes();
        self.idle = Some(sender);

        ensure!(head.status.is_success(), "HTTP {}: {}", head.status, excerpt(&body));
        if let Some(session) = head.headers.get(SESSION_HEADER) {
            // Copied, so as not to pin the connection's read buffer.
            let session = HeaderValue::from_bytes(session.as_bytes())?;
            self.headers.insert(SESSION_HEADER, session);
        }
        let is_stream =
            (head.headers.get(CONTENT_TYPE)).is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"));
        Ok((if is_stream { sse_data(&body) } else { vec![body] }, received))
    }
}

/// The data of each complete, non-empty event in an SSE stream.
fn sse_data(stream: &Bytes) -> Messages {
    let mut events = Vec::new();
    let mut data: Option<Bytes> = None;
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', stream) {
        let line = &stream[start..end];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        start = end + 1;
        if line.is_empty() {
            events.extend(data.take().filter(|data| !data.is_empty()));
        } else if let Some(value) = line.strip_prefix(b"data:") {
            let value = value.strip_prefix(b" ").unwrap_or(value);
            data = Some(match data {
                None => stream.slice_ref(value),
                Some(earlier) => [&earlier[..], b"\n", value].concat().into(),
            });
        }
    }
    events
}

/// A child process that speaks MCP on its standard input and output.
pub struct StdioServer {
    child: Child,
    pipe: Rc<Pipe>,
}

impl StdioServer {
    pub fn spawn(command: &[String]) -> Result<Self> {
        let (program, arguments) = command.split_first().context("no command")?;
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let pipe = Rc::new(Pipe { input: Mutex::new(child.stdin.take()), waiting: RefCell::new(Some(HashMap::new())) });
        let output = child.stdout.take().context("no standard output")?;
        tokio::task::spawn_local(Rc::clone(&pipe).route_replies(output));
        Ok(Self { child, pipe })
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    /// Closes the child's input, and kills the child if it does not then exit.
    pub async fn shut_down(mut self) {
        self.pipe.input.lock().await.take();
        let _ = tokio::time::timeout(Duration::from_secs(3), self.child.wait()).await;
    }
}

type Waiter = oneshot::Sender<(Messages, Instant)>;

struct Pipe {
    input: Mutex<Option<ChildStdin>>,
    /// Requests in flight by id, or `None` once the child's output has ended.
    waiting: RefCell<Option<HashMap<u64, Waiter>>>,
}

impl Pipe {
    async fn write_line(&self, mut message: String) -> Result<()> {
        message.push('\n');
        let mut input = self.input.lock().await;
        let input = input.as_mut().context("the server's input is closed")?;
        Ok(input.write_all(message.as_bytes()).await?)
    }

    async fn exchange(&self, id: u64, message: String) -> Result<(Messages, Instant)> {
        const ENDED: &str = "the server's output ended";
        let (waiter, reply) = oneshot::channel();
        (self.waiting.borrow_mut().as_mut().context(ENDED)?).insert(id, waiter);
        self.write_line(message).await?;
        reply.await.context(ENDED)
    }

    /// Hands each response to its request. One with an unknown id leaves that request to time out.
    async fn route_replies(self: Rc<Self>, output: ChildStdout) {
        #[derive(Deserialize)]
        struct Envelope {
            id: u64,
            method: Option<IgnoredAny>,
        }
        let mut lines = BufReader::with_capacity(64 << 10, output).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let received = Instant::now();
            if let Ok(Envelope { id, method: None }) = serde_json::from_slice(&line)
                && let Some(waiting) = self.waiting.borrow_mut().as_mut()
                && let Some(waiter) = waiting.remove(&id)
            {
                let _ = waiter.send((vec![line.into()], received));
            }
        }
        self.waiting.take();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sse_keeps_only_complete_events_with_data() {
        let stream = "id: 0\ndata:\n\n: ping\n\ndata: a\r\ndata:b\r\n\r\ndata: cut\n";
        assert_eq!(sse_data(&stream.into()), ["a\nb"]);
    }

    #[test]
    fn a_reply_needs_the_right_id_and_a_result() {
        let passes = |message: &'static str| {
            let (body, latency) = (vec![message.into()], Duration::ZERO);
            Reply { id: 7, body, latency }.result::<Value>().is_ok()
        };
        assert!(passes(r#"{"jsonrpc":"2.0","id":7,"result":{}}"#));
        assert!(!passes(r#"{"jsonrpc":"2.0","id":8,"result":{}}"#));
        assert!(!passes(r#"{"jsonrpc":"2.0","id":"7","result":{}}"#));
        assert!(!passes(r#"{"jsonrpc":"2.0","id":7,"error":{"code":1}}"#));
    }

    #[test]
    fn only_loopback_urls_are_accepted() {
        let accepted = |url: &str| HttpConnection::new(&url.parse().unwrap(), &[]).is_ok();
        assert!(accepted("http://127.0.0.1:8000/mcp"));
        assert!(accepted("http://[::1]:8000/mcp"));
        assert!(!accepted("http://gateway.invalid/mcp"));
    }
}
