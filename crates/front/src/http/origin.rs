//! Keeping other sites' pages away: they can point their own name at this address, or send requests across origins.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use url::Url;

pub struct Origins {
    is_loopback: bool,
    scheme: &'static str,
    public_host: Option<String>,
    public_origin: Option<String>,
}

impl Origins {
    pub fn new(listener: SocketAddr, public_url: Option<&Url>, has_tls: bool) -> Self {
        Self {
            is_loopback: listener.ip().is_loopback(),
            scheme: if has_tls { "https://" } else { "http://" },
            public_host: public_url.and_then(Url::host_str).map(Into::into),
            public_origin: public_url.map(|url| url.origin().ascii_serialization()),
        }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let mut hosts = headers
            .get_all(HOST)
            .iter()
            .map(|host| host.to_str().unwrap_or_default());
        let host = hosts
            .next()
            .filter(|host| hosts.next().is_none() && self.is_ours(host));
        let host = host.ok_or(
            "This server does not answer to that host name. Its operator can set a public URL.\n",
        )?;
        let is_ours = |origin: &str| {
            origin
                .strip_prefix(self.scheme)
                .is_some_and(|rest| rest.eq_ignore_ascii_case(host))
                || self
                    .public_origin
                    .as_ref()
                    .is_some_and(|public| public.eq_ignore_ascii_case(origin))
        };
        let all_ours = headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| origin.to_str().is_ok_and(is_ours));
        if all_ours {
            Ok(())
        } else {
            Err("Requests from other sites' pages are refused.\n")
        }
    }

    /// Any port will do, as tunnels and containers change it. Nobody can point an IP address elsewhere.
    fn is_ours(&self, authority: &str) -> bool {
        let with_port = authority
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok());
        let host = with_port.map_or(authority, |(host, _)| host);
        let bare = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
            .unwrap_or(host);
        bare.parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || !self.is_loopback)
            || host.eq_ignore_ascii_case("localhost")
            || self
                .public_host
                .as_ref()
                .is_some_and(|public| public.eq_ignore_ascii_case(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(listener: &str, host: &str, origin: Option<&str>) -> bool {
        let origins = Origins::new(
            listener.parse().unwrap(),
            Some(&"https://gate.test/".parse().unwrap()),
            false,
        );
        let mut headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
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
            assert!(passes("127.0.0.1:80", host, None), "{host}");
        }
        for host in [
            "",
            "other.test",
            "localhost.other.test",
            "127.0.0.1.other.test:80",
            "localhost:80@other.test",
        ] {
            assert!(
                !passes("127.0.0.1:80", host, None) && !passes("0.0.0.0:80", host, None),
                "{host}"
            );
        }
        assert!(
            passes("0.0.0.0:80", "192.0.2.7:80", None)
                && !passes("127.0.0.1:80", "192.0.2.7:80", None)
        );
    }

    #[test]
    fn only_our_own_pages_may_ask() {
        for origin in ["http://localhost:80", "https://gate.test"] {
            assert!(
                passes("127.0.0.1:80", "localhost:80", Some(origin)),
                "{origin}"
            );
        }
        for origin in [
            "null",
            "",
            "http://localhost:81",
            "http://other.test",
            "http://gate.test",
            "https://gate.test:8",
        ] {
            assert!(
                !passes("127.0.0.1:80", "localhost:80", Some(origin)),
                "{origin}"
            );
        }
    }
}
