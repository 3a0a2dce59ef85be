//! The patterns by which scopes and rules name hosts.

use url::Host;

use super::{Address, UrlError, split_port, split_scheme};
use crate::kinds::{InvalidPattern, excerpt};

/// An entry of `hosts`: `example.com`, `*.example.com` or `*`, with an optional scheme, and an
/// optional port or `:*`.
///
/// Without a scheme it covers HTTP and HTTPS. Without a port it covers the scheme's default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    scheme: Option<&'static str>,
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    /// Every name with this suffix, which starts with a dot.
    Subdomains(String),
    One(Host),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ports {
    Any,
    /// 80 for HTTP and 443 for HTTPS.
    SchemeDefault,
    One(u16),
}

impl HostPattern {
    /// Reads a pattern.
    pub fn parse(text: &str) -> Result<Self, InvalidPattern> {
        Self::parse_parts(text).map_err(|error| InvalidPattern {
            cause: format!("{} {error}", excerpt(text)),
            suggestion: "write `example.com`, `*.example.com` or `localhost:3000`",
        })
    }

    /// Whether a scope or an allow rule with this pattern admits the address.
    ///
    /// No wildcard covers a private address.
    pub fn covers(&self, address: &Address) -> bool {
        let scheme_fits = match self.scheme {
            Some(scheme) => scheme == address.url.scheme(),
            None => true,
        };

        let port_fits = match self.ports {
            Ports::Any => true,
            Ports::SchemeDefault => address.url.port().is_none(),
            Ports::One(port) => port == address.port,
        };

        if !scheme_fits || !port_fits || !self.matches_host(address) {
            return false;
        }

        !self.has_wildcard_host() || !address.is_private()
    }

    /// Whether a deny or ask rule with this pattern applies to the address.
    ///
    /// It applies on any scheme, and on any port unless the pattern names one.
    pub fn reaches(&self, address: &Address) -> bool {
        let port_fits = match self.ports {
            Ports::Any | Ports::SchemeDefault => true,
            Ports::One(port) => port == address.port,
        };

        port_fits && self.matches_host(address)
    }

    /// Whether it limits nothing in practice: it covers every host, or a whole top-level domain.
    pub fn is_boundless(&self) -> bool {
        match &self.hosts {
            Hosts::Any => true,
            Hosts::Subdomains(suffix) => suffix.matches('.').count() == 1,
            Hosts::One(_) => false,
        }
    }

    /// Whether it stands for many hosts, as `*` and `*.example.com` do.
    pub fn has_wildcard_host(&self) -> bool {
        !matches!(self.hosts, Hosts::One(_))
    }

    /// Whether it ends in `:*`.
    pub fn has_any_port(&self) -> bool {
        self.ports == Ports::Any
    }

    /// The port that it names by number.
    pub fn port(&self) -> Option<u16> {
        match self.ports {
            Ports::One(port) => Some(port),
            Ports::Any | Ports::SchemeDefault => None,
        }
    }

    fn parse_parts(text: &str) -> Result<Self, UrlError> {
        let (scheme, rest) = split_scheme(text)?;
        let authority = rest.strip_suffix('/').unwrap_or(rest);

        if authority.contains(['/', '?', '#']) {
            return Err(UrlError::PatternWithPath);
        }

        let (host, port) = split_port(authority);

        let ports = match port {
            None => Ports::SchemeDefault,
            Some("*") => Ports::Any,
            Some(number) => Ports::One(number.parse().map_err(|_| UrlError::InvalidPort)?),
        };

        Ok(Self {
            scheme,
            hosts: Hosts::parse(host)?,
            ports,
        })
    }

    fn matches_host(&self, address: &Address) -> bool {
        match (&self.hosts, &address.host) {
            (Hosts::Any, _) => true,
            (Hosts::Subdomains(suffix), Host::Domain(name)) => name.ends_with(suffix),
            (Hosts::Subdomains(_), _) => false,
            (Hosts::One(listed), host) => listed == host,
        }
    }
}

impl Hosts {
    fn parse(text: &str) -> Result<Self, UrlError> {
        if text == "*" {
            return Ok(Self::Any);
        }

        let Some(parent) = text.strip_prefix("*.") else {
            return Ok(Self::One(Address::parse(text)?.host));
        };

        match Address::parse(parent)?.host {
            Host::Domain(name) => Ok(Self::Subdomains(format!(".{name}"))),
            Host::Ipv4(_) | Host::Ipv6(_) => Err(UrlError::WildcardBeforeNumber),
        }
    }
}
