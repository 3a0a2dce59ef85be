//! Requests to addresses that another party chose, which must not lead into the private network.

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

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 512 * 1024;

/// Where requests may go: over HTTPS to public addresses, and to the hosts that the operator named.
#[derive(Clone)]
pub struct Reach {
    named: Vec<Url>,
}

pub struct Reply {
    pub status: StatusCode,
    host: String,
    body: Vec<u8>,
}

/// Parses an address that is HTTPS, or HTTP to this machine. Only these get a browser or a credential.
pub fn secure_url(text: &str) -> Result<Url, AuthError> {
    match Url::parse(text) {
        Ok(url) if is_secure(&url) && url.fragment().is_none() => Ok(url),
        _ => remote!(
            "{} is not an HTTPS or loopback address, free of user name and fragment",
            quoted(text)
        ),
    }
}

pub fn is_secure(url: &Url) -> bool {
    let private_channel =
        url.scheme() == "https" || (url.scheme() == "http" && web::is_loopback(url));
    private_channel && url.username().is_empty() && url.password().is_none()
}

impl Reach {
    pub fn new(named: impl IntoIterator<Item = Url>) -> Self {
        Self {
            named: named.into_iter().collect(),
        }
    }

    pub async fn get(&self, url: &Url) -> Result<Reply, AuthError> {
        self.send(Method::GET, url, |request| request).await
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, AuthError> {
        let host = url.host_str().unwrap_or_default().to_owned();
        let failed =
            |error| AuthError::Remote(format!("cannot reach {host}: {}", web::describe(error)));
        let request = self
            .client(url)
            .await?
            .request(method, url.clone())
            .header(ACCEPT, "application/json");
        // A code or refresh token that is lost on a stale connection cannot be sent again.
        let request = request.header(CONNECTION, "close");
        let mut response = complete(request.timeout(REQUEST_TIMEOUT))
            .send()
            .await
            .map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                remote!("{host} answered with more than {MAX_REPLY_BYTES} bytes");
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply {
            status: response.status(),
            host,
            body,
        })
    }

    async fn client(&self, url: &Url) -> Result<reqwest::Client, AuthError> {
        if self.is_named(url)? {
            return web::client_for(url);
        }
        let port = url.port_or_known_default().unwrap_or_default();
        let addresses: Vec<SocketAddr> = match url.host() {
            Some(Host::Domain(name)) => match tokio::net::lookup_host((name, port)).await {
                Ok(found) => found.collect(),
                Err(error) => remote!("cannot find the address of {name}: {error}"),
            },
            Some(Host::Ipv4(address)) => vec![(address, port).into()],
            Some(Host::Ipv6(address)) => vec![(address, port).into()],
            None => Vec::new(),
        };
        let host = url.host_str().unwrap_or_default();
        require_public(host, &addresses)?;
        // The request goes to the addresses that were checked, whatever a second look-up would say.
        web::build(web::builder().resolve_to_addrs(host, &addresses))
    }

    /// Whether the operator vouches for the host.
    fn is_named(&self, url: &Url) -> Result<bool, AuthError> {
        if !is_secure(url) {
            remote!("{} is not an HTTPS address", quoted(url.as_str()));
        }
        let same_host = |named: &Url| {
            named.host() == url.host() || (web::is_loopback(named) && web::is_loopback(url))
        };
        Ok(self.named.iter().any(same_host))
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

impl Reply {
    /// The body of a successful reply. `what` names it in errors.
    pub fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T, AuthError> {
        if !self.status.is_success() {
            remote!(
                "{} answered {} when asked for {what}",
                self.host,
                self.status
            );
        }
        // A parser's message may quote the body, which may hold a token.
        self.parse().ok_or_else(|| {
            AuthError::Remote(format!(
                "{} sent {what} in a form that is not valid",
                self.host
            ))
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(
            self.body
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&self.body),
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_named(named: &str, url: &str) -> Option<bool> {
        Reach::new([named.parse().unwrap()])
            .is_named(&url.parse().unwrap())
            .ok()
    }

    #[test]
    fn only_the_named_host_skips_the_address_check() {
        assert_eq!(
            is_named("https://mcp.test/mcp", "https://mcp.test:8443/token"),
            Some(true)
        );
        assert_eq!(
            is_named("http://localhost:1/mcp", "http://127.0.0.1:2/token"),
            Some(true)
        );
        assert_eq!(
            is_named("http://wiki.test/mcp", "http://wiki.test/metadata"),
            None
        );
        assert_eq!(
            is_named("https://mcp.test/mcp", "https://login.mcp.test/"),
            Some(false)
        );
        assert_eq!(
            is_named("https://mcp.test/mcp", "http://127.0.0.1:2/token"),
            Some(false)
        );
        assert_eq!(
            is_named("https://mcp.test/mcp", "http://mcp.test/token"),
            None
        );
        assert_eq!(is_named("https://mcp.test/mcp", "file:///etc/passwd"), None);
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
