//! Keeping other sites' pages away.
//!
//! A page in the user's browser can send requests across origins, which the `Origin` header shows.
//! It can also point its own host name at this address, which the `Host` header shows.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use http::uri::Scheme;
use url::Url;

/// The host names and origins under which this listener is meant to be reached.
pub struct OwnOrigins {
    is_loopback_only: bool,
    scheme: Scheme,
    public_host: Option<String>,
    public_origin: Option<String>,
}

/// The header that gives a request away as another site's.
pub enum ForeignRequest {
    Host,
    Origin,
}

impl OwnOrigins {
    /// The names of a listener at this address, and those of its public URL.
    pub fn new(listener: SocketAddr, scheme: Scheme, public_url: Option<&Url>) -> Self {
        Self {
            is_loopback_only: listener.ip().is_loopback(),
            scheme,
            public_host: public_url.and_then(Url::host_str).map(Into::into),
            public_origin: public_url.map(|url| url.origin().ascii_serialization()),
        }
    }

    /// A request needs exactly one `Host`, which is ours, and no `Origin` but ours.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), ForeignRequest> {
        let mut hosts = headers.get_all(HOST).iter();
        let Some(Ok(host)) = hosts.next().map(|host| host.to_str()) else {
            return Err(ForeignRequest::Host);
        };
        if hosts.next().is_some() || !self.is_own_host(host) {
            return Err(ForeignRequest::Host);
        }

        for origin in headers.get_all(ORIGIN) {
            if !origin
                .to_str()
                .is_ok_and(|origin| self.is_own_origin(origin, host))
            {
                return Err(ForeignRequest::Origin);
            }
        }
        Ok(())
    }

    /// Any port will do, because tunnels and containers change it.
    fn is_own_host(&self, authority: &str) -> bool {
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => authority,
        };

        // An IP address is safe, since no site can make it point somewhere else.
        let unbracketed = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        let address = unbracketed.unwrap_or(host).parse::<IpAddr>();
        if address.is_ok_and(|address| address.is_loopback() || !self.is_loopback_only) {
            return true;
        }

        let public_host = self.public_host.as_deref();
        host.eq_ignore_ascii_case("localhost")
            || public_host.is_some_and(|public| public.eq_ignore_ascii_case(host))
    }

    /// `host` is the request's own `Host`, which has been checked.
    fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        if let Some((scheme, authority)) = origin.split_once("://")
            && scheme == self.scheme.as_str()
            && authority.eq_ignore_ascii_case(host)
        {
            return true;
        }

        let public_origin = self.public_origin.as_deref();
        public_origin.is_some_and(|public| public.eq_ignore_ascii_case(origin))
    }
}

impl ForeignRequest {
    /// The body of the response that refuses it.
    pub fn explanation(&self) -> &'static str {
        match self {
            Self::Host => {
                "This server does not answer to that host name. \
                 Its operator can set a public URL.\n"
            }
            Self::Origin => "Requests from other sites' pages are refused.\n",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOPBACK: &str = "127.0.0.1:80";
    const EVERYWHERE: &str = "0.0.0.0:80";

    fn passes(listener: &str, host: &str, origin: Option<&str>) -> bool {
        let public_url = "https://gate.test/".parse().unwrap();
        let origins = OwnOrigins::new(listener.parse().unwrap(), Scheme::HTTP, Some(&public_url));

        let mut headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
        if let Some(origin) = origin {
            headers.insert(ORIGIN, origin.parse().unwrap());
        }
        origins.check(&headers).is_ok()
    }

    #[test]
    fn only_our_own_names_are_answered() {
        for host in [
            "127.0.0.1:80",
            "LOCALHOST:9",
            "localhost",
            "[::1]:80",
            "[::1]",
            "gate.test",
            "Gate.test:443",
        ] {
            assert!(passes(LOOPBACK, host, None), "{host}");
        }

        for host in [
            "",
            "other.test",
            "localhost.other.test",
            "127.0.0.1.other.test:80",
            "localhost:80@other.test",
        ] {
            assert!(!passes(LOOPBACK, host, None), "{host}");
            assert!(!passes(EVERYWHERE, host, None), "{host}");
        }

        assert!(passes(EVERYWHERE, "192.0.2.7:80", None));
        assert!(!passes(LOOPBACK, "192.0.2.7:80", None));
    }

    #[test]
    fn only_our_own_pages_may_ask() {
        for origin in ["http://localhost:80", "https://gate.test"] {
            assert!(passes(LOOPBACK, "localhost:80", Some(origin)), "{origin}");
        }

        for origin in [
            "null",
            "",
            "http://localhost:81",
            "http://other.test",
            "http://gate.test",
            "https://gate.test:8",
        ] {
            assert!(!passes(LOOPBACK, "localhost:80", Some(origin)), "{origin}");
        }
    }
}
