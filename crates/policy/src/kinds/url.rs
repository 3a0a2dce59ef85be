//! Web addresses, and the host patterns that cover them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::{Facts, Problem, excerpt};

/// An HTTP or HTTPS address whose scheme, host and port every parser reads alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    url: Url,
    host: Host,
    port: u16,
}

/// Reads an address. With no scheme it is HTTPS.
pub fn parse(text: &str) -> Result<Address, Problem> {
    read(text).map_err(|why| Problem::Refused(super::Message::new().quote(text).say(" ").say(why)))
}

fn read(text: &str) -> Result<Address, &'static str> {
    if text.contains(char::is_control) {
        return Err("holds a control character");
    }
    let (scheme, rest) = split_scheme(text)?;
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.contains('@') {
        return Err("has a user name before its host, which parsers read differently");
    }
    let url = Url::parse(&format!("{}://{rest}", scheme.unwrap_or("https")))
        .map_err(|_| "is not a web address")?;
    let (Some(host), Some(port)) = (url.host(), url.port_or_known_default()) else {
        return Err("has no host");
    };
    if !is_spelled_plainly(split_port(authority).0, &host) {
        return Err("spells its host in a way that parsers read differently");
    }
    let host = match host {
        Host::Domain(name) => Host::Domain(name.strip_suffix('.').unwrap_or(name).to_owned()),
        Host::Ipv6(address) => address
            .to_ipv4_mapped()
            .map_or(Host::Ipv6(address), Host::Ipv4),
        Host::Ipv4(address) => Host::Ipv4(address),
    };
    Ok(Address { url, host, port })
}

fn split_scheme(text: &str) -> Result<(Option<&'static str>, &str), &'static str> {
    let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) else {
        return Ok((None, text));
    };
    let web = ["http", "https"]
        .into_iter()
        .find(|web| scheme.eq_ignore_ascii_case(web));
    match (web, rest.strip_prefix("//")) {
        (Some(web), Some(rest)) => Ok((Some(web), rest)),
        (None, None) if rest.starts_with(|first: char| first.is_ascii_digit() || first == '*') => {
            Ok((None, text))
        }
        _ => Err("is not an http:// or https:// address"),
    }
}

pub(super) fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn split_port(authority: &str) -> (&str, Option<&str>) {
    let parts = authority
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'));
    parts.map_or((authority, None), |(host, port)| (host, Some(port)))
}

/// Rules out escapes, look-alike dots, numbers in octal or hexadecimal, and whatever else the parser tidied away.
fn is_spelled_plainly(written: &str, host: &Host<&str>) -> bool {
    // The two editions of IDNA map these to different hosts.
    const DISPUTED: [char; 4] = ['ß', 'ς', '\u{200c}', '\u{200d}'];
    match host {
        Host::Ipv4(address) => written.parse() == Ok(*address),
        Host::Ipv6(address) => written.trim_matches(['[', ']']).parse() == Ok(*address),
        Host::Domain(name) => {
            let is_label = |label: &str| {
                !label.is_empty()
                    && label
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            };
            let lower = written.to_lowercase();
            name.strip_suffix('.')
                .unwrap_or(name)
                .split('.')
                .all(is_label)
                && (written.eq_ignore_ascii_case(name)
                    || (!lower.is_ascii()
                        && !lower.contains(DISPUTED)
                        && lower == url::quirks::domain_to_unicode(name)))
        }
    }
}

impl Address {
    /// In lower-case ASCII with no final dot. An IPv6 address has its brackets.
    pub fn host(&self) -> String {
        self.host.to_string()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether the host, by its spelling alone, is on this machine or a private network.
    pub fn is_private(&self) -> bool {
        const LOCAL_ENDINGS: [&str; 6] = [
            ".localhost",
            ".local",
            ".localdomain",
            ".internal",
            ".lan",
            ".home.arpa",
        ];
        match &self.host {
            Host::Domain(name) => {
                !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
            }
            Host::Ipv4(address) => is_private_v4(*address),
            Host::Ipv6(address) => is_private_v6(*address),
        }
    }

    /// Whether this may be byleave's own listener, which any private name could lead to.
    pub fn is_own(&self, facts: &dyn Facts) -> bool {
        self.is_private() && facts.is_own_port(self.port)
    }
}

impl fmt::Display for Address {
    /// The scheme, host and port.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.url.scheme(), self.host)?;
        self.url
            .port()
            .map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

/// Whether an address is anything but a public one.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || matches!(
            address.octets(),
            [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
        )
}

/// Only 2000::/3 is public, less the Teredo and 6to4 ranges, which wrap an IPv4 address.
fn is_private_v6(address: Ipv6Addr) -> bool {
    !matches!(address.segments(), [0x2000..0x4000, ..])
        || matches!(address.segments(), [0x2001, 0, ..] | [0x2002, ..])
}

/// An entry of `hosts`: `example.com`, `*.example.com` or `*`, with an optional scheme, and an optional port or `:*`.
/// Without a scheme it covers both; without a port, the scheme's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    scheme: Option<&'static str>,
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    /// The ending, with its leading dot.
    Beneath(String),
    One(Host),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ports {
    Any,
    Usual,
    One(u16),
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|why| {
            format!(
                "{} {why}; write `example.com`, `*.example.com` or `localhost:3000`",
                excerpt(text)
            )
        })
    }

    fn read(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = split_scheme(text)?;
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        if authority.contains(['/', '?', '#']) {
            return Err("is more than a scheme, host and port");
        }
        let (host, port) = split_port(authority);
        let ports = match port {
            None => Ports::Usual,
            Some("*") => Ports::Any,
            Some(port) => Ports::One(port.parse().map_err(|_| "has no valid port")?),
        };
        let hosts = match host.strip_prefix("*.") {
            None if host == "*" => Hosts::Any,
            None => Hosts::One(read(host)?.host),
            Some(parent) => match read(parent)?.host {
                Host::Domain(name) => Hosts::Beneath(format!(".{name}")),
                _ => return Err("puts a wildcard before a numeric address"),
            },
        };
        Ok(Self {
            scheme,
            hosts,
            ports,
        })
    }

    /// For scopes and allow rules. No wildcard covers a private address.
    pub fn covers(&self, address: &Address) -> bool {
        let port_fits = match self.ports {
            Ports::Any => true,
            Ports::Usual => address.url.port().is_none(),
            Ports::One(port) => port == address.port,
        };
        port_fits
            && self
                .scheme
                .is_none_or(|scheme| scheme == address.url.scheme())
            && self.names_host(address)
            && (matches!(self.hosts, Hosts::One(_)) || !address.is_private())
    }

    /// For deny and ask rules: on any scheme, and on any port unless the pattern names one.
    pub fn reaches(&self, address: &Address) -> bool {
        self.names_host(address) && !matches!(self.ports, Ports::One(port) if port != address.port)
    }

    /// Whether it bounds nothing: every host, or a whole top-level domain.
    pub fn is_boundless(&self) -> bool {
        match &self.hosts {
            Hosts::Any => true,
            Hosts::Beneath(ending) => ending.matches('.').count() == 1,
            Hosts::One(_) => false,
        }
    }

    fn names_host(&self, address: &Address) -> bool {
        match (&self.hosts, &address.host) {
            (Hosts::Any, _) => true,
            (Hosts::Beneath(ending), Host::Domain(name)) => name.ends_with(ending),
            (Hosts::Beneath(_), _) => false,
            (Hosts::One(host), other) => host == other,
        }
    }
}
