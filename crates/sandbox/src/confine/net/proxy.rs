//! The filtering HTTP proxy. A connection is tied to one checked host before any of its bytes pass.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::{Position, Url};

use super::hosts::unlisted;
use super::{Gate, complain, join};
use crate::environment::Environment;

const MAX_HEAD: usize = 64 * 1024;
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

/// The proxy that the server would have used, were it not confined.
pub(super) struct Onward(Matcher);

impl Onward {
    pub(super) fn from(env: &Environment) -> Option<Self> {
        let value = |name: &str| {
            env.get(name)
                .or(env.get(&name.to_uppercase()))
                .cloned()
                .unwrap_or_default()
        };
        let (http, https, except) = (value("http_proxy"), value("https_proxy"), value("no_proxy"));
        let is_set = !http.is_empty() || !https.is_empty();
        is_set.then(|| {
            Self(
                Matcher::builder()
                    .http(http)
                    .https(https)
                    .no(format!("{except},{LOOPBACK}"))
                    .build_lossy(),
            )
        })
    }
}

/// The variables that send a server to our proxy.
pub(super) fn variables(port: u16, except_loopback: bool) -> Vec<(String, String)> {
    let address = format!("http://127.0.0.1:{port}");
    let except = if except_loopback { LOOPBACK } else { "" };
    [
        ("http_proxy", address.as_str()),
        ("https_proxy", &address),
        ("no_proxy", except),
    ]
    .into_iter()
    .flat_map(|(name, value)| {
        [name.to_owned(), name.to_uppercase()].map(|name| (name, value.to_owned()))
    })
    .chain([("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned())])
    .collect()
}

pub(super) async fn serve(gate: Arc<Gate>, mut client: TcpStream) -> io::Result<()> {
    match open(&gate, &mut client).await {
        Ok(outside) => join(client, outside).await,
        Err(error) => {
            complain("a host through the proxy", &error);
            let status = if error.kind() == io::ErrorKind::PermissionDenied {
                "403 Forbidden"
            } else {
                "502 Bad Gateway"
            };
            let body = format!("byleave sandbox: {error}\n");
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            client.write_all((head + &body).as_bytes()).await
        }
    }
}

async fn open(gate: &Gate, client: &mut TcpStream) -> io::Result<TcpStream> {
    let malformed = || io::Error::other("the server sent its proxy a request that is not HTTP");
    let head = read_head(client).await?;
    let (first, headers) = head.split_once("\r\n").ok_or_else(malformed)?;
    let [method, target, version] = first.split(' ').collect::<Vec<_>>()[..] else {
        return Err(malformed());
    };
    if method == "CONNECT" {
        let outside = dial(
            gate,
            &Url::parse(&format!("https://{target}")).map_err(|_| malformed())?,
        )
        .await?;
        client
            .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            .await?;
        return Ok(outside);
    }
    let url = Url::parse(target)
        .ok()
        .filter(|url| url.scheme() == "http")
        .ok_or_else(malformed)?;
    let mut outside = dial(gate, &url).await?;
    // The next request on this connection might be meant for another host, so there must be none.
    let is_for_this_hop = |line: &str| {
        let line = line.to_ascii_lowercase();
        line.starts_with("proxy-") || (line.starts_with("connection:") && !line.contains("upgrade"))
    };
    let headers: String = headers
        .split_inclusive('\n')
        .filter(|line| !is_for_this_hop(line))
        .collect();
    let path = &url[Position::BeforePath..Position::AfterQuery];
    outside
        .write_all(
            format!("{method} {path} {version}\r\nConnection: close\r\n{headers}").as_bytes(),
        )
        .await?;
    Ok(outside)
}

async fn dial(gate: &Gate, url: &Url) -> io::Result<TcpStream> {
    let (host, port) = (
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default(),
    );
    let target = format!("{host}:{port}");
    // Without the proxy, either name for this machine would make the same connection.
    if matches!(host, "localhost" | "127.0.0.1") {
        return TcpStream::connect(
            &gate.hosts.for_address((Ipv4Addr::LOCALHOST, port).into())?[..],
        )
        .await;
    }
    if !gate.hosts.lists(host, port) {
        return Err(unlisted(&target));
    }
    let onward = gate
        .onward
        .as_ref()
        .zip(url[..Position::BeforePath].parse().ok());
    match onward.and_then(|(onward, origin)| onward.0.intercept(&origin)) {
        Some(proxy) => tunnel(&proxy, &target).await,
        None => TcpStream::connect(&gate.hosts.look_up(host, &[port]).await?[..]).await,
    }
}

async fn tunnel(proxy: &Intercept, target: &str) -> io::Result<TcpStream> {
    let Some(host) = proxy
        .uri()
        .host()
        .filter(|_| proxy.uri().scheme_str() == Some("http"))
    else {
        return Err(io::Error::other(
            "a confined server's proxy must be an http:// address",
        ));
    };
    let mut stream = TcpStream::connect((
        host.trim_matches(['[', ']']),
        proxy.uri().port_u16().unwrap_or(80),
    ))
    .await?;
    let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let credentials = credentials
        .map(|value| format!("Proxy-Authorization: {value}\r\n"))
        .unwrap_or_default();
    stream
        .write_all(
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{credentials}\r\n").as_bytes(),
        )
        .await?;
    match read_head(&mut stream)
        .await?
        .split(' ')
        .nth(1)
        .unwrap_or_default()
    {
        "200" => Ok(stream),
        status => Err(io::Error::other(format!(
            "your proxy answered {} for {target}",
            status.escape_debug()
        ))),
    }
}

/// Reads byte by byte, so that what follows the head stays in the socket.
async fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == MAX_HEAD {
            return Err(io::Error::other("an HTTP head is longer than 64 KiB"));
        }
        head.push(stream.read_u8().await?);
    }
    String::from_utf8(head).map_err(io::Error::other)
}
