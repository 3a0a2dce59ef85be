//! One HTTP/1.1 connection to a Streamable HTTP endpoint on loopback.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::client::{Messages, excerpt};

const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const REVISION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");

/// A connection, with the headers of its session. It reconnects when it has to.
pub struct HttpConnection {
    address: SocketAddr,
    path: Uri,
    headers: HeaderMap,
    /// Empty while a request is in flight, so an abandoned request never taints the next.
    idle: Option<SendRequest<Full<Bytes>>>,
}

impl HttpConnection {
    /// Checks the address, and does not connect yet.
    pub fn new(url: &Uri, extra_headers: &[String]) -> Result<Self> {
        ensure!(url.scheme_str() == Some("http"), "{url} is not an http URL");
        let authority = url.authority().context("the URL has no host")?;
        let ip = match authority.host() {
            "localhost" => Some(IpAddr::from(Ipv4Addr::LOCALHOST)),
            host => host.trim_matches(['[', ']']).parse().ok(),
        };
        let Some(ip) = ip.filter(IpAddr::is_loopback) else {
            bail!("{url} is not on loopback");
        };

        let mut headers = HeaderMap::new();
        headers.insert(HOST, authority.as_str().parse()?);
        headers.insert(CONTENT_TYPE, "application/json".parse()?);
        headers.insert(ACCEPT, "application/json, text/event-stream".parse()?);
        for header in extra_headers {
            let (name, value) = header.split_once(':').context("a header needs a colon")?;
            headers.insert(name.parse::<HeaderName>()?, value.trim().parse()?);
        }

        let path = url.path_and_query().map_or("/", |path| path.as_str());
        Ok(Self {
            address: SocketAddr::new(ip, authority.port_u16().unwrap_or(80)),
            path: path.parse()?,
            headers,
            idle: None,
        })
    }

    /// Names this revision in every later request.
    pub fn set_revision(&mut self, revision: &str) -> Result<()> {
        self.headers.insert(REVISION_HEADER, revision.parse()?);
        Ok(())
    }

    /// Whether the server has given this connection a session.
    pub fn has_session(&self) -> bool {
        self.headers.contains_key(SESSION_HEADER)
    }

    /// Sets the headers in which the stateless revision mirrors the body.
    pub fn describe_request(&mut self, method: &'static str, tool: Option<&str>) -> Result<()> {
        self.headers
            .insert(METHOD_HEADER, HeaderValue::from_static(method));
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

    /// Returns the messages of the response, and when its last byte arrived.
    pub async fn send(&mut self, method: Method, body: String) -> Result<(Messages, Instant)> {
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

        ensure!(
            head.status.is_success(),
            "HTTP {}: {}",
            head.status,
            excerpt(&body)
        );
        if let Some(session) = head.headers.get(SESSION_HEADER) {
            // The value is copied, so that it does not keep the connection's read buffer alive.
            let session = HeaderValue::from_bytes(session.as_bytes())?;
            self.headers.insert(SESSION_HEADER, session);
        }

        let messages = if is_event_stream(&head.headers) {
            sse_data(&body)
        } else {
            vec![body]
        };
        Ok((messages, received))
    }
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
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
            if let Some(event) = data.take()
                && !event.is_empty()
            {
                events.push(event);
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sse_keeps_only_complete_events_with_data() {
        let stream = "id: 0\ndata:\n\n: ping\n\ndata: a\r\ndata:b\r\n\r\ndata: cut\n";
        assert_eq!(sse_data(&stream.into()), ["a\nb"]);
    }

    #[test]
    fn only_loopback_urls_are_accepted() {
        let accepted = |url: &str| HttpConnection::new(&url.parse().unwrap(), &[]).is_ok();
        assert!(accepted("http://127.0.0.1:8000/mcp"));
        assert!(accepted("http://[::1]:8000/mcp"));
        assert!(!accepted("http://gateway.invalid/mcp"));
    }
}
