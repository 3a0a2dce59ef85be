//! Requests to URLs that another party chose, which must not lead into the private network.

use std::net::SocketAddr;
use std::time::Duration;

use byleave_policy::kinds::url::is_private;
use reqwest::header::{ACCEPT, CONNECTION};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::quoted;
use crate::error::remote;
use crate::{AuthError, web};

/// How long one request may take, with its response.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

const MAX_RESPONSE_BYTES: usize = 512 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An HTTP client that goes only to public addresses, and to the hosts that the operator named.
#[derive(Clone)]
pub struct OAuthHttp {
    trusted: Vec<Url>,
}

/// A response that has been read whole.
pub struct OAuthResponse {
    pub status: StatusCode,
    host: String,
    body: Vec<u8>,
}

/// Parses a URL to which a browser or a credential may be sent. See [`is_secure`].
pub fn secure_url(text: &str) -> Result<Url, AuthError> {
    match Url::parse(text) {
        Ok(url) if is_secure(&url) && url.fragment().is_none() => Ok(url),
        _ => remote!(
            "{} is not an HTTPS or loopback address, free of user name and fragment",
            quoted(text)
        ),
    }
}

/// Whether the URL is HTTPS, or HTTP to this machine, and holds no user name or password.
pub fn is_secure(url: &Url) -> bool {
    let is_confidential = match url.scheme() {
        "https" => true,
        "http" => web::is_loopback(url),
        _ => false,
    };
    is_confidential && url.username().is_empty() && url.password().is_none()
}

impl OAuthHttp {
    /// A client that may also go to the hosts of these URLs, even if they are private.
    pub fn trusting(trusted: impl IntoIterator<Item = Url>) -> Self {
        Self {
            trusted: trusted.into_iter().collect(),
        }
    }

    /// Fetches a JSON document.
    pub async fn get(&self, url: &Url) -> Result<OAuthResponse, AuthError> {
        let request = self.request(Method::GET, url).await?;
        OAuthResponse::receive(request, url).await
    }

    /// Checks the URL and starts a request, for the caller to pass to [`OAuthResponse::receive`].
    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, AuthError> {
        let client = self.client_for(url).await?;

        // No connection is reused, because a code or refresh token that is lost on a stale one
        // cannot be sent again.
        Ok(client
            .request(method, url.clone())
            .header(ACCEPT, "application/json")
            .header(CONNECTION, "close")
            .timeout(REQUEST_TIMEOUT))
    }

    async fn client_for(&self, url: &Url) -> Result<reqwest::Client, AuthError> {
        if self.is_trusted(url)? {
            return web::client_for(url);
        }

        let host = url.host_str().unwrap_or_default();
        let addresses = resolve(url).await?;
        require_public(host, &addresses)?;

        // The request goes to the addresses that were checked, whatever a second look-up would say.
        web::build(web::builder().resolve_to_addrs(host, &addresses))
    }

    /// Whether the operator named the URL's host. A URL that is not secure is an error either way.
    fn is_trusted(&self, url: &Url) -> Result<bool, AuthError> {
        if !is_secure(url) {
            remote!("{} is not an HTTPS address", quoted(url.as_str()));
        }

        Ok(self.trusted.iter().any(|trusted| same_host(trusted, url)))
    }
}

impl OAuthResponse {
    /// Sends a request that [`OAuthHttp::request`] started for `url`, and reads the response.
    pub async fn receive(request: RequestBuilder, url: &Url) -> Result<Self, AuthError> {
        let host = url.host_str().unwrap_or_default().to_owned();
        let unreachable =
            |error| AuthError::Remote(format!("cannot reach {host}: {}", web::describe(error)));

        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                remote!("{host} answered with more than {MAX_RESPONSE_BYTES} bytes");
            }
            body.extend_from_slice(&chunk);
        }

        Ok(Self {
            status: response.status(),
            host,
            body,
        })
    }

    /// The body of a successful response. `what` names it in errors.
    pub fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T, AuthError> {
        let host = &self.host;
        if !self.status.is_success() {
            remote!("{host} answered {} when asked for {what}", self.status);
        }

        // The parser's own message may quote the body, which may hold a token.
        match self.parse() {
            Some(value) => Ok(value),
            None => remote!("{host} sent {what} in a form that is not valid"),
        }
    }

    /// The body, if it has this shape, whatever the status.
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        let body = self
            .body
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(&self.body);
        serde_json::from_slice(body).ok()
    }
}

fn same_host(one: &Url, other: &Url) -> bool {
    one.host() == other.host() || (web::is_loopback(one) && web::is_loopback(other))
}

async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, AuthError> {
    let port = url.port_or_known_default().unwrap_or_default();

    match url.host() {
        Some(Host::Domain(name)) => match tokio::net::lookup_host((name, port)).await {
            Ok(addresses) => Ok(addresses.collect()),
            Err(error) => remote!("cannot find the address of {name}: {error}"),
        },
        Some(Host::Ipv4(address)) => Ok(vec![SocketAddr::from((address, port))]),
        Some(Host::Ipv6(address)) => Ok(vec![SocketAddr::from((address, port))]),
        None => Ok(Vec::new()),
    }
}

fn require_public(host: &str, addresses: &[SocketAddr]) -> Result<(), AuthError> {
    if addresses.is_empty() || addresses.iter().any(|address| is_private(address.ip())) {
        remote!(
            "{host} is a private address that the map does not name, so byleave will not contact it"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `None` if the URL is refused outright.
    fn trusts(named: &str, url: &str) -> Option<bool> {
        let http = OAuthHttp::trusting([named.parse().unwrap()]);
        http.is_trusted(&url.parse().unwrap()).ok()
    }

    #[test]
    fn only_the_named_host_skips_the_address_check() {
        let server = "https://mcp.test/mcp";
        let cases = [
            (server, "https://mcp.test:8443/token", Some(true)),
            ("http://localhost:1/", "http://127.0.0.1:2/", Some(true)),
            (server, "https://login.mcp.test/", Some(false)),
            (server, "http://127.0.0.1:2/token", Some(false)),
            ("http://wiki.test/mcp", "http://wiki.test/metadata", None),
            (server, "http://mcp.test/token", None),
            (server, "file:///etc/passwd", None),
        ];

        for (named, url, expected) in cases {
            assert_eq!(trusts(named, url), expected, "{url}");
        }
    }

    #[test]
    fn one_private_answer_among_public_ones_refuses() {
        let public: SocketAddr = "93.184.216.34:443".parse().unwrap();
        assert!(require_public("a.test", &[public]).is_ok());
        for private in [
            "10.0.0.1:443",
            "127.0.0.1:443",
            "169.254.0.9:443",
            "[::ffff:10.0.0.1]:443",
            "[fd00::1]:443",
        ] {
            assert!(
                require_public("a.test", &[public, private.parse().unwrap()]).is_err(),
                "{private}"
            );
        }
    }

    #[test]
    fn only_web_addresses_are_fit_for_a_browser() {
        assert!(
            secure_url("https://a.test/authorize?x=1").is_ok()
                && secure_url("http://[::1]:3/cb").is_ok()
        );
        for text in [
            "demo:$(echo hi)",
            "javascript:1",
            "http://a.test/",
            "https://a@b.test/",
            "https://a.test/#x",
        ] {
            assert!(secure_url(text).is_err(), "{text}");
        }
    }
}
