//! The user's own HTTP proxy, which the server would have used if it were not confined.

use std::io;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use url::{Position, Url};

use super::proxy::{LOOPBACK_HOSTS, read_head};
use crate::environment::Environment;

const DEFAULT_PORT: u16 = 80;

/// The proxies and exceptions that the server's variables name.
pub(crate) struct UpstreamProxy(Matcher);

/// The proxy through which one host is reached.
pub(crate) struct Tunnel(Intercept);

impl UpstreamProxy {
    /// `None` if the variables name no proxy.
    pub fn from_environment(env: &Environment) -> Option<Self> {
        let http = variable(env, "http_proxy");
        let https = variable(env, "https_proxy");

        if http.is_empty() && https.is_empty() {
            return None;
        }

        let exceptions = format!("{},{LOOPBACK_HOSTS}", variable(env, "no_proxy"));
        let matcher = Matcher::builder()
            .http(http)
            .https(https)
            .no(exceptions)
            .build_lossy();

        Some(Self(matcher))
    }

    /// `None` if the URL's host is to be reached directly.
    pub fn tunnel_for(&self, url: &Url) -> Option<Tunnel> {
        let origin = url[..Position::BeforePath].parse().ok()?;

        self.0.intercept(&origin).map(Tunnel)
    }
}

impl Tunnel {
    /// Asks the proxy for a connection to `host:port`.
    pub async fn connect(&self, authority: &str) -> io::Result<TcpStream> {
        let mut stream = self.connect_to_proxy().await?;
        stream.write_all(self.request(authority).as_bytes()).await?;

        let response = read_head(&mut stream).await?;
        let status = response.split(' ').nth(1).unwrap_or_default();

        if status != "200" {
            let status = status.escape_debug();
            let why = format!("your proxy answered {status} for {authority}");
            return Err(io::Error::other(why));
        }

        Ok(stream)
    }

    async fn connect_to_proxy(&self) -> io::Result<TcpStream> {
        let uri = self.0.uri();

        let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
            let why = "the sandbox can use only a proxy with an http:// address";
            return Err(io::Error::other(why));
        };

        let host = host.trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(DEFAULT_PORT);

        TcpStream::connect((host, port)).await
    }

    fn request(&self, authority: &str) -> String {
        let mut request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n");

        if let Some(header) = self.0.basic_auth()
            && let Ok(credentials) = header.to_str()
        {
            request.push_str(&format!("Proxy-Authorization: {credentials}\r\n"));
        }

        request.push_str("\r\n");
        request
    }
}

/// A proxy variable's value, under its lower-case name or else in capitals. Empty if it is unset.
fn variable(env: &Environment, name: &str) -> String {
    let value = env.get(name).or_else(|| env.get(&name.to_uppercase()));

    value.cloned().unwrap_or_default()
}
