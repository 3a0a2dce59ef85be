//! Decides which names and addresses a server may reach.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use byleave_policy::kinds::url::{self, HostPattern};

use crate::admitted;

const USUAL_PORTS: [u16; 2] = [80, 443];

#[derive(Clone)]
struct Entry {
    pattern: HostPattern,
    is_wildcard: bool,
    /// What follows the last colon: a port, `*`, or something else.
    ending: String,
}

impl Entry {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_end_matches('/');
        let ending = text
            .rsplit_once(':')
            .map_or("", |(_, ending)| ending)
            .to_owned();
        Ok(Self {
            pattern: HostPattern::parse(text)?,
            is_wildcard: text.trim_end_matches(":*").contains('*'),
            ending,
        })
    }
}

pub(super) struct Hosts {
    entries: Vec<Entry>,
    /// The scratch folder, if hosts may be admitted while the server runs.
    admitting: Option<PathBuf>,
    /// The listed name that was last found at each address.
    found: Mutex<HashMap<SocketAddr, String>>,
}

impl Hosts {
    pub(super) fn new(patterns: &[String], admitting: Option<PathBuf>) -> Result<Self, String> {
        let entries = patterns
            .iter()
            .map(|text| Entry::parse(text))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            entries,
            admitting,
            found: Mutex::default(),
        })
    }

    pub(super) fn ports(&self) -> BTreeSet<u16> {
        let listed = self
            .entries
            .iter()
            .flat_map(|entry| entry.ending.parse().map_or(USUAL_PORTS, |port| [port; 2]));
        listed
            .chain(self.admitting.iter().flat_map(|_| USUAL_PORTS))
            .collect()
    }

    /// Whether a port that [`Self::ports`] lacks may be allowed.
    pub(super) fn is_open_ended(&self) -> bool {
        self.admitting.is_some() || self.has_any_port()
    }

    pub(super) fn has_any_port(&self) -> bool {
        self.entries.iter().any(|entry| entry.ending == "*")
    }

    pub(super) fn allows_ipv6_loopback(&self, port: u16) -> bool {
        self.for_address((Ipv6Addr::LOCALHOST, port).into()).is_ok()
    }

    pub(super) fn lists(&self, host: &str, port: u16) -> bool {
        self.covering(host, port).next().is_some()
    }

    /// Where to connect for an address that is listed, or that a listed name was found at.
    pub(super) fn for_address(&self, address: SocketAddr) -> io::Result<Vec<SocketAddr>> {
        let port = address.port();
        let localhost = [
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
        ];
        if localhost.contains(&address) && self.lists("localhost", port) {
            Ok(localhost.to_vec())
        } else if self.lists(&spelled(address.ip()), port)
            || self
                .found()
                .get(&address)
                .is_some_and(|host| self.lists(host, port))
        {
            Ok(vec![address])
        } else {
            Err(unlisted(&address.to_string()))
        }
    }

    /// Looks a host up, and keeps the addresses that it may be reached at on any of the ports.
    /// An unlisted name is not looked up, since the question itself could carry data out.
    pub(super) async fn look_up(&self, host: &str, ports: &[u16]) -> io::Result<Vec<SocketAddr>> {
        if !ports.iter().any(|&port| self.lists(host, port)) {
            return Err(unlisted(host));
        }
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await?;
        let candidates = found.flat_map(|found| {
            ports
                .iter()
                .map(move |&port| SocketAddr::new(found.ip(), port))
        });
        let allowed: Vec<_> = candidates
            .filter(|&address| self.allows(host, address))
            .collect();
        if allowed.is_empty() {
            let why = format!(
                "{host} leads to a private address; to allow it, add that address to the server's `reach`"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        self.found()
            .extend(allowed.iter().map(|&address| (address, host.to_owned())));
        Ok(allowed)
    }

    /// A wildcard leads only to public addresses, and a name that looks public never to this machine or its link.
    fn allows(&self, host: &str, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let is_near = ip.is_loopback()
            || ip.is_unspecified()
            || match ip {
                IpAddr::V4(ip) => ip.is_link_local(),
                IpAddr::V6(ip) => ip.is_unicast_link_local(),
            };
        let looks_private = url::parse(host).is_ok_and(|address| address.is_private());
        let fits = |entry: Entry| {
            !url::is_private(ip) || (!entry.is_wildcard && (looks_private || !is_near))
        };
        self.lists(&spelled(ip), address.port()) || self.covering(host, address.port()).any(fits)
    }

    fn covering(&self, host: &str, port: u16) -> impl Iterator<Item = Entry> {
        let is_plain = host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        let addresses =
            ["http", "https"].map(|scheme| url::parse(&format!("{scheme}://{host}:{port}")).ok());
        let covers = move |entry: &Entry| {
            addresses
                .iter()
                .flatten()
                .any(|address| entry.pattern.covers(address))
        };
        let admitted = self
            .admitting
            .iter()
            .flat_map(|scratch| admitted::current(scratch));
        let admitted = admitted
            .filter_map(|text| Entry::parse(&text).ok())
            .filter(|entry| !entry.is_wildcard);
        self.entries
            .iter()
            .cloned()
            .chain(admitted)
            .filter(move |entry| is_plain && covers(entry))
    }

    fn found(&self) -> MutexGuard<'_, HashMap<SocketAddr, String>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spelled(ip: IpAddr) -> String {
    if ip.is_ipv6() {
        format!("[{ip}]")
    } else {
        ip.to_string()
    }
}

pub(super) fn unlisted(host: &str) -> io::Error {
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
        Hosts::new(
            &patterns.iter().map(ToString::to_string).collect::<Vec<_>>(),
            None,
        )
        .unwrap()
    }

    #[test]
    fn a_name_leads_only_where_its_pattern_allows() {
        let allows =
            |patterns, host, address: &str| hosts(patterns).allows(host, address.parse().unwrap());
        assert!(allows(&["example.com"], "example.com", "8.8.8.8:443"));
        assert!(allows(&["*.example.com"], "a.example.com", "8.8.8.8:80"));
        assert!(allows(
            &["db.example.com:5432"],
            "db.example.com",
            "10.0.0.5:5432"
        ));
        assert!(allows(&["localhost:*"], "localhost", "127.0.0.1:3000"));
        assert!(allows(
            &["example.com", "127.0.0.1"],
            "example.com",
            "127.0.0.1:443"
        ));

        assert!(!allows(&["example.com"], "example.com", "8.8.8.8:22"));
        assert!(!allows(
            &["https://example.com"],
            "example.com",
            "8.8.8.8:80"
        ));
        assert!(!allows(
            &["example.com"],
            "example.com.other.test",
            "8.8.8.8:443"
        ));
        assert!(!allows(
            &["example.com"],
            "example.com/.other.test",
            "8.8.8.8:443"
        ));
        assert!(!allows(&["example.com"], "example.com", "127.0.0.1:443"));
        assert!(!allows(
            &["example.com"],
            "example.com",
            "[::ffff:169.254.0.1]:80"
        ));
        assert!(!allows(&["*.example.com"], "a.example.com", "10.0.0.5:443"));
        assert!(!allows(&["*:*"], "localhost", "127.0.0.1:3000"));
    }

    #[test]
    fn an_address_must_be_listed_with_its_port() {
        let passes = |patterns, address: &str| {
            hosts(patterns)
                .for_address(address.parse().unwrap())
                .is_ok()
        };
        assert!(
            passes(&["localhost:5432"], "127.0.0.1:5432")
                && passes(&["localhost:5432"], "[::1]:5432")
        );
        assert!(passes(&["10.0.0.5:5432"], "10.0.0.5:5432"));
        assert!(
            !passes(&["localhost:5432"], "127.0.0.2:5432")
                && !passes(&["localhost:5432"], "127.0.0.1:5433")
        );
        assert!(!passes(&["example.com"], "8.8.8.8:443") && !passes(&["*"], "127.0.0.1:80"));
        assert_eq!(
            hosts(&["[::1]", "http://example.com:81/"]).ports(),
            BTreeSet::from([80, 81, 443])
        );
    }
}
