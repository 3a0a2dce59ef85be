//! The sandbox's filtering HTTP proxy. A connection is tied to one allowed host before any of its
//! bytes pass.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::{Position, Url};

use super::hosts::Refusal;
use super::{Egress, relay};
use crate::environment::Environment;

const MAX_HEAD_BYTES: usize = 64 * 1024;

/// This machine's own names, as `no_proxy` lists them.
pub(super) const LOOPBACK_HOSTS: &str = "localhost,127.0.0.1,::1";

/// The hosts that a server is told to connect to without the proxy.
#[derive(Clone, Copy)]
pub(super) enum Bypass {
    Nothing,
    Loopback,
}

/// The connection to the host that a server asked for.
enum Outside {
    Tunnel(TcpStream),
    /// The host has been told to close it after its answer.
    OneRequest(TcpStream),
}

/// The variables that send a server to our proxy on this port.
pub(super) fn variables(port: u16, bypass: Bypass) -> Environment {
    let address = format!("http://127.0.0.1:{port}");
    let exceptions = match bypass {
        Bypass::Nothing => "",
        Bypass::Loopback => LOOPBACK_HOSTS,
    };

    let settings = [
        ("http_proxy", address.as_str()),
        ("https_proxy", address.as_str()),
        ("no_proxy", exceptions),
    ];

    // Node ignores the other variables without this one.
    let mut variables = Environment::from([("NODE_USE_ENV_PROXY".into(), "1".into())]);

    for (name, value) in settings {
        variables.insert(name.to_owned(), value.to_owned());
        variables.insert(name.to_uppercase(), value.to_owned());
    }

    variables
}

/// Serves one connection from the server.
pub(super) async fn serve(egress: Arc<Egress>, mut inside: TcpStream) -> io::Result<()> {
    match open(&egress, &mut inside).await {
        Ok(Outside::Tunnel(outside)) => relay::copy_both_ways(inside, outside).await,
        Ok(Outside::OneRequest(outside)) => relay_one_request(inside, outside).await,
        Err(error) => {
            relay::warn_once("a host through the proxy", &error);
            inside.write_all(error_response(&error).as_bytes()).await
        }
    }
}

/// Reads an HTTP message up to its blank line. It reads byte by byte, so that what follows stays
/// in the socket.
pub(super) async fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();

    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == MAX_HEAD_BYTES {
            return Err(io::Error::other("an HTTP head is longer than 64 KiB"));
        }

        head.push(stream.read_u8().await?);
    }

    String::from_utf8(head).map_err(io::Error::other)
}

/// Reads the server's request, and returns the connection to which the rest of its bytes go.
async fn open(egress: &Egress, inside: &mut TcpStream) -> io::Result<Outside> {
    let head = read_head(inside).await?;

    let Some(request) = RequestHead::parse(&head) else {
        let why = "the server sent its proxy a request that is not HTTP";
        return Err(io::Error::other(why));
    };

    let mut outside = connect(egress, &request.url).await?;

    if request.method == "CONNECT" {
        let established = b"HTTP/1.1 200 Connection established\r\n\r\n";
        inside.write_all(established).await?;
        return Ok(Outside::Tunnel(outside));
    }

    outside.write_all(request.for_origin().as_bytes()).await?;
    Ok(Outside::OneRequest(outside))
}

/// Passes the rest of a request out, and its answer in.
async fn relay_one_request(mut inside: TcpStream, mut outside: TcpStream) -> io::Result<()> {
    inside.set_nodelay(true)?;
    outside.set_nodelay(true)?;
    let (mut from_inside, to_inside) = inside.split();
    let (from_outside, mut to_outside) = outside.split();

    let request = async {
        let copied = tokio::io::copy(&mut from_inside, &mut to_outside).await;
        to_outside.shutdown().await.and(copied)
    };

    // A host may answer and close before it has read the whole request.
    let (_, answer) = tokio::join!(request, pass_last_answer(from_outside, to_inside));
    answer
}

/// Passes an answer on, saying that it is the connection's last. Not every host says so itself, and
/// the server's next request would then meet a closed connection.
async fn pass_last_answer(
    from_host: impl AsyncRead + Unpin,
    mut to_server: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut from_host = BufReader::new(from_host);

    let passing = async {
        let mut start = Vec::new();
        let mut limited = (&mut from_host).take(MAX_HEAD_BYTES as u64);
        limited.read_until(b'\n', &mut start).await?;

        // After a status such as 101 the connection goes on.
        let status = start.split(|byte| *byte == b' ').nth(1);
        if status.is_some_and(|status| !status.starts_with(b"1")) {
            start.extend_from_slice(b"Connection: close\r\n");
        }

        to_server.write_all(&start).await?;
        tokio::io::copy_buf(&mut from_host, &mut to_server).await
    };

    // The server must learn that the host has gone, even if the answer broke off.
    let passed = passing.await;
    to_server.shutdown().await?;
    passed.map(drop)
}

/// Connects to the URL's host and port, if they are allowed.
async fn connect(egress: &Egress, url: &Url) -> io::Result<TcpStream> {
    let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else {
        return Err(io::Error::other("the request names no host"));
    };

    // Without the proxy, either name of this machine would make the same connection.
    if matches!(host, "localhost" | "127.0.0.1") {
        return relay::connect(egress, (Ipv4Addr::LOCALHOST, port).into()).await;
    }

    let authority = format!("{host}:{port}");

    if !egress.hosts.lists(host, port) {
        return Err(Refusal::Unlisted(authority).into());
    }

    if let Some(upstream_proxy) = &egress.upstream_proxy
        && let Some(tunnel) = upstream_proxy.tunnel_for(url)
    {
        return tunnel.connect(&authority).await;
    }

    let addresses = egress.hosts.look_up(host, &[port]).await?;
    TcpStream::connect(addresses.as_slice()).await
}

fn error_response(error: &io::Error) -> String {
    let status = match error.kind() {
        io::ErrorKind::PermissionDenied => "403 Forbidden",
        _ => "502 Bad Gateway",
    };

    let body = format!("byleave sandbox: {error}\n");
    let length = body.len();

    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}

/// A request to a proxy: either `CONNECT host:port`, or any other method with an `http://` URL.
struct RequestHead<'a> {
    method: &'a str,
    url: Url,
    version: &'a str,
    /// The header lines, with the blank line after them.
    headers: &'a str,
}

impl<'a> RequestHead<'a> {
    fn parse(head: &'a str) -> Option<Self> {
        let (request_line, headers) = head.split_once("\r\n")?;
        let fields: Vec<&str> = request_line.split(' ').collect();

        let [method, target, version] = fields[..] else {
            return None;
        };

        let url = if method == "CONNECT" {
            Url::parse(&format!("https://{target}")).ok()?
        } else {
            Url::parse(target)
                .ok()
                .filter(|url| url.scheme() == "http")?
        };

        Some(Self {
            method,
            url,
            version,
            headers,
        })
    }

    /// The head to send on to the host. It closes the connection afterwards, because a second
    /// request on it might be meant for another host.
    fn for_origin(&self) -> String {
        let Self {
            method, version, ..
        } = self;
        let path = &self.url[Position::BeforePath..Position::AfterQuery];

        let mut head = format!("{method} {path} {version}\r\nConnection: close\r\n");

        for line in self.headers.split_inclusive('\n') {
            if !is_meant_for_proxy(line) {
                head.push_str(line);
            }
        }

        head
    }
}

/// `Connection: upgrade` is passed on, since WebSockets need it.
fn is_meant_for_proxy(header_line: &str) -> bool {
    let line = header_line.to_ascii_lowercase();

    line.starts_with("proxy-") || (line.starts_with("connection:") && !line.contains("upgrade"))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn passed(answer: &str) -> String {
        let mut received = Vec::new();
        pass_last_answer(answer.as_bytes(), &mut received)
            .await
            .unwrap();
        String::from_utf8(received).unwrap()
    }

    #[tokio::test]
    async fn an_answer_says_that_the_connection_ends_unless_it_is_upgraded() {
        assert_eq!(
            passed("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi").await,
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"
        );

        let upgrade = "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\n\r\nframes";
        assert_eq!(passed(upgrade).await, upgrade);
        assert_eq!(passed("").await, "");
    }
}
