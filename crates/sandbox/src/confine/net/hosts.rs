//! Decides which names and addresses a server may reach.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use byleave_policy::kinds::url::{self, HostPattern};

const USUAL_PORTS: [u16; 2] = [80, 443];

struct Entry {
    pattern: HostPattern,
    is_wildcard: bool,
    /// What follows the last colon: a port, `*`, or something else.
    ending: String,
}

pub(super) struct Hosts {
    entries: Vec<Entry>,
    /// Where listed names were found to be.
    found: Mutex<HashSet<SocketAddr>>,
}

impl Hosts {
    pub(super) fn new(patterns: &[String]) -> Result<Self, String> {
        let entry = |text: &String| {
            let text = text.trim_end_matches('/');
            let ending = text.rsplit_once(':').map_or("", |(_, ending)| ending).to_owned();
            Ok(Entry {
                pattern: HostPattern::parse(text)?,
                is_wildcard: text.trim_end_matches(":*").contains('*'),
                ending,
            })
        };
        Ok(Self { entries: patterns.iter().map(entry).collect::<Result<_, String>>()?, found: Mutex::default() })
    }

    pub(super) fn ports(&self) -> BTreeSet<u16> {
        self.entries.iter().flat_map(|entry| entry.ending.parse().map_or(USUAL_PORTS, |port| [port; 2])).collect()
    }

    pub(super) fn has_any_port(&self) -> bool {
        self.entries.iter().any(|entry| entry.ending == "*")
    }

    pub(super) fn admits_ipv6_loopback(&self, port: u16) -> bool {
        self.for_address((Ipv6Addr::LOCALHOST, port).into()).is_ok()
    }

    pub(super) fn lists(&self, host: &str, port: u16) -> bool {
        self.covering(host, port).next().is_some()
    }

    /// Where to connect for an address that is listed, or that a listed name was found at.
    pub(super) fn for_address(&self, address: SocketAddr) -> io::Result<Vec<SocketAddr>> {
        let port = address.port();
        let localhost = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
        if localhost.contains(&address) && self.lists("localhost", port) {
            Ok(localhost.to_vec())
        } else if self.lists(&spelled(address.ip()), port) || self.found().contains(&address) {
            Ok(vec![address])
        } else {
            Err(unlisted(&address.to_string()))
        }
    }

    /// Looks a host up, and keeps the addresses that it may be reached at on any of the ports.
    /// An unlisted name is not looked up, since the question itself could carry data out.
    pub(super) async fn look_up(&self, host: &str, ports: &[u16]) -> io::Result<Vec<SocketAddr>> {
        if host != "localhost" && !ports.iter().any(|&port| self.lists(host, port)) {
            return Err(unlisted(&if let [port] = ports { format!("{host}:{port}") } else { host.to_owned() }));
        }
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await?;
        let candidates = found.flat_map(|found| ports.iter().map(move |&port| SocketAddr::new(found.ip(), port)));
        let admitted: Vec<_> = candidates.filter(|&address| self.admits(host, address)).collect();
        if admitted.is_empty() {
            let why =
                format!("{host} leads to a private address; to allow it, add that address to the server's `reach`");
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        self.found().extend(&admitted);
        Ok(admitted)
    }

    /// A wildcard leads only to public addresses, and a name that looks public never to this machine or its link.
    fn admits(&self, host: &str, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let is_near = ip.is_loopback()
            || ip.is_unspecified()
            || match ip {
                IpAddr::V4(ip) => ip.is_link_local(),
                IpAddr::V6(ip) => ip.is_unicast_link_local(),
            };
        let looks_private = url::parse(host).is_ok_and(|address| address.is_private());
        let fits = |entry: &Entry| !url::is_private(ip) || (!entry.is_wildcard && (looks_private || !is_near));
        self.lists(&spelled(ip), address.port()) || self.covering(host, address.port()).any(fits)
    }

    fn covering(&self, host: &str, port: u16) -> impl Iterator<Item = &Entry> {
        let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        let addresses = ["http", "https"].map(|scheme| url::parse(&format!("{scheme}://{host}:{port}")).ok());
        let covers = move |entry: &&Entry| addresses.iter().flatten().any(|address| entry.pattern.covers(address));
        self.entries.iter().filter(move |entry| is_plain && covers(entry))
    }

    fn found(&self) -> MutexGuard<'_, HashSet<SocketAddr>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spelled(ip: IpAddr) -> String {
    if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() }
}

fn unlisted(host: &str) -> io::Error {
    let why = format!(
        "{} is not one of this server's hosts; to allow it, add it to the server's `reach`",
        host.escape_debug()
    );
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(patterns: &[&str]) -> Hosts {
        Hosts::new(&patterns.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_name_leads_only_where_its_pattern_allows() {
        let admits = |patterns, host, address: &str| hosts(patterns).admits(host, address.parse().unwrap());
        assert!(admits(&["example.com"], "example.com", "8.8.8.8:443"));
        assert!(admits(&["*.example.com"], "a.example.com", "8.8.8.8:80"));
        assert!(admits(&["db.example.com:5432"], "db.example.com", "10.0.0.5:5432"));
        assert!(admits(&["localhost:*"], "localhost", "127.0.0.1:3000"));
        assert!(admits(&["example.com", "127.0.0.1"], "example.com", "127.0.0.1:443"));

        assert!(!admits(&["example.com"], "example.com", "8.8.8.8:22"));
        assert!(!admits(&["https://example.com"], "example.com", "8.8.8.8:80"));
        assert!(!admits(&["example.com"], "example.com.other.test", "8.8.8.8:443"));
        assert!(!admits(&["example.com"], "example.com/.other.test", "8.8.8.8:443"));
        assert!(!admits(&["example.com"], "example.com", "127.0.0.1:443"));
        assert!(!admits(&["example.com"], "example.com", "[::ffff:169.254.0.1]:80"));
        assert!(!admits(&["*.example.com"], "a.example.com", "10.0.0.5:443"));
        assert!(!admits(&["*:*"], "localhost", "127.0.0.1:3000"));
    }

    #[test]
    fn an_address_must_be_listed_with_its_port() {
        let passes = |patterns, address: &str| hosts(patterns).for_address(address.parse().unwrap()).is_ok();
        assert!(passes(&["localhost:5432"], "127.0.0.1:5432") && passes(&["localhost:5432"], "[::1]:5432"));
        assert!(passes(&["10.0.0.5:5432"], "10.0.0.5:5432"));
        assert!(!passes(&["localhost:5432"], "127.0.0.2:5432") && !passes(&["localhost:5432"], "127.0.0.1:5433"));
        assert!(!passes(&["example.com"], "8.8.8.8:443") && !passes(&["*"], "127.0.0.1:80"));
        assert_eq!(hosts(&["[::1]", "http://example.com:81/"]).ports(), BTreeSet::from([80, 81, 443]));
    }
}
