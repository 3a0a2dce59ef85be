//! Decides which names and addresses a server may reach.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use byleave_policy::kinds::url::{self, HostPattern};

use crate::{Profile, admitted};

/// The ports of a pattern that names none.
const WEB_PORTS: [u16; 2] = [80, 443];

/// Why the server may not connect to a host.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "{} is not one of this server's hosts; to allow it, add it to the server's `reach`",
        .0.escape_debug()
    )]
    Unlisted(String),

    #[error("{0} leads to a private address; to allow it, add that address to `reach`")]
    PrivateAddress(String),
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(io::ErrorKind::PermissionDenied, refusal)
    }
}

/// The hosts of one server, and the addresses at which it has found them.
pub(crate) struct AllowedHosts {
    patterns: Vec<HostPattern>,
    /// The scratch folder, if a person may admit more hosts while the server runs.
    admissions_folder: Option<PathBuf>,
    /// The allowed name that last resolved to each address.
    resolved_names: Mutex<HashMap<SocketAddr, String>>,
}

impl AllowedHosts {
    /// The hosts of a server: those of the patterns, and any that a person admits.
    pub fn new(patterns: &[String], profile: &Profile) -> io::Result<Self> {
        let mut hosts = Self::listing(patterns)?;

        if profile.admits_hosts {
            hosts.admissions_folder = Some(profile.scratch.clone());
        }

        Ok(hosts)
    }

    /// Exactly the hosts of the patterns.
    pub fn listing(patterns: &[String]) -> io::Result<Self> {
        let mut hosts = Self {
            patterns: Vec::new(),
            admissions_folder: None,
            resolved_names: Mutex::default(),
        };

        for text in patterns {
            let pattern = HostPattern::parse(text).map_err(io::Error::other)?;
            hosts.patterns.push(pattern);
        }

        Ok(hosts)
    }

    /// The ports that the server is expected to use.
    pub fn listed_ports(&self) -> BTreeSet<u16> {
        let mut ports = BTreeSet::new();

        for pattern in &self.patterns {
            match pattern.port() {
                Some(port) => {
                    ports.insert(port);
                }
                None => ports.extend(WEB_PORTS),
            }
        }

        if self.admissions_folder.is_some() {
            ports.extend(WEB_PORTS);
        }

        ports
    }

    /// Whether a port that is not among the [listed ones](Self::listed_ports) may be allowed.
    pub fn may_allow_unlisted_ports(&self) -> bool {
        self.admissions_folder.is_some() || self.lists_any_port()
    }

    /// Whether some pattern ends in `:*`.
    pub fn lists_any_port(&self) -> bool {
        self.patterns.iter().any(HostPattern::has_any_port)
    }

    pub fn allows_ipv6_loopback(&self, port: u16) -> bool {
        let address = SocketAddr::from((Ipv6Addr::LOCALHOST, port));

        self.check_address(address).is_ok()
    }

    /// Whether some pattern covers this name or address, on this port.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        self.any_covering_pattern(host, port, |_| true)
    }

    /// Checks an address that the server has dialled. It must be listed itself, or a listed name
    /// must have resolved to it. Returns the real addresses to try.
    pub fn check_address(&self, address: SocketAddr) -> Result<Vec<SocketAddr>, Refusal> {
        let port = address.port();

        // A service on `localhost` may listen on either address, whichever the server dialled.
        let localhost = [
            SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
            SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
        ];
        if localhost.contains(&address) && self.lists("localhost", port) {
            return Ok(localhost.to_vec());
        }

        if self.lists_address(address) {
            return Ok(vec![address]);
        }

        // The name is checked again, because its admission may have expired.
        if let Some(name) = self.resolved_names().get(&address)
            && self.lists(name, port)
        {
            return Ok(vec![address]);
        }

        Err(Refusal::Unlisted(address.to_string()))
    }

    /// Resolves a name, and returns the addresses at which it may be reached on any of the ports.
    pub async fn look_up(&self, host: &str, ports: &[u16]) -> io::Result<Vec<SocketAddr>> {
        // An unlisted name is not resolved, since the query itself could carry data out.
        if !ports.iter().any(|&port| self.lists(host, port)) {
            return Err(Refusal::Unlisted(host.to_owned()).into());
        }

        let mut allowed = Vec::new();

        for found in tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await? {
            for &port in ports {
                let address = SocketAddr::new(found.ip(), port);

                if self.may_lead_to(host, address) {
                    allowed.push(address);
                }
            }
        }

        if allowed.is_empty() {
            return Err(Refusal::PrivateAddress(host.to_owned()).into());
        }

        for &address in &allowed {
            self.resolved_names().insert(address, host.to_owned());
        }

        Ok(allowed)
    }

    /// Whether the server may follow a name to an address that it resolved to. Whoever controls
    /// the name chooses that address, so it could be one on the user's own network.
    fn may_lead_to(&self, host: &str, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let port = address.port();

        if self.lists_address(SocketAddr::new(ip, port)) {
            return true;
        }

        if !url::is_private(ip) {
            return self.lists(host, port);
        }

        // A name that looks public never leads to this machine or its link.
        let looks_private = url::parse(host).is_ok_and(|address| address.is_private());
        if is_on_this_link(ip) && !looks_private {
            return false;
        }

        // A wildcard leads only to public addresses.
        self.any_covering_pattern(host, port, |pattern| !pattern.has_wildcard_host())
    }

    fn lists_address(&self, address: SocketAddr) -> bool {
        let host = match address.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };

        self.lists(&host, address.port())
    }

    /// Whether a pattern that passes `is_eligible` covers the host and port, under either scheme.
    fn any_covering_pattern(
        &self,
        host: &str,
        port: u16,
        is_eligible: impl Fn(&HostPattern) -> bool,
    ) -> bool {
        // Any other character could make the URLs below name another host than `host`.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte);
        if !host.bytes().all(is_plain) {
            return false;
        }

        let urls: Vec<url::Address> = ["http", "https"]
            .iter()
            .filter_map(|scheme| url::parse(&format!("{scheme}://{host}:{port}")).ok())
            .collect();

        let covers = |pattern: &HostPattern| {
            is_eligible(pattern) && urls.iter().any(|url| pattern.covers(url))
        };

        self.patterns.iter().any(covers) || self.admitted_patterns().iter().any(covers)
    }

    /// The hosts that a person has lately approved. An approval is for one host, never a wildcard.
    fn admitted_patterns(&self) -> Vec<HostPattern> {
        let Some(folder) = &self.admissions_folder else {
            return Vec::new();
        };

        admitted::current(folder)
            .iter()
            .filter_map(|text| HostPattern::parse(text).ok())
            .filter(|pattern| !pattern.has_wildcard_host())
            .collect()
    }

    fn resolved_names(&self) -> MutexGuard<'_, HashMap<SocketAddr, String>> {
        self.resolved_names
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether an address is this machine's own or link-local, as a cloud's metadata service is.
fn is_on_this_link(ip: IpAddr) -> bool {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };

    is_link_local || ip.is_loopback() || ip.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `patterns` has spaces between them.
    fn hosts(patterns: &str) -> AllowedHosts {
        let patterns: Vec<String> = patterns.split(' ').map(String::from).collect();

        AllowedHosts::new(&patterns, &Profile::default()).unwrap()
    }

    fn leads(patterns: &str, host: &str, address: &str) -> bool {
        hosts(patterns).may_lead_to(host, address.parse().unwrap())
    }

    fn passes(patterns: &str, address: &str) -> bool {
        let address = address.parse().unwrap();

        hosts(patterns).check_address(address).is_ok()
    }

    #[test]
    fn a_name_leads_only_where_its_pattern_allows() {
        let allowed = [
            ("example.com", "example.com", "8.8.8.8:443"),
            ("*.example.com", "a.example.com", "8.8.8.8:80"),
            ("db.example.com:5432", "db.example.com", "10.0.0.5:5432"),
            ("localhost:*", "localhost", "127.0.0.1:3000"),
            ("example.com 127.0.0.1", "example.com", "127.0.0.1:443"),
        ];
        let refused = [
            ("example.com", "example.com", "8.8.8.8:22"),
            ("https://example.com", "example.com", "8.8.8.8:80"),
            ("example.com", "example.com.other.test", "8.8.8.8:443"),
            ("example.com", "example.com/.other.test", "8.8.8.8:443"),
            ("example.com", "example.com", "127.0.0.1:443"),
            ("example.com", "example.com", "[::ffff:169.254.0.1]:80"),
            ("*.example.com", "a.example.com", "10.0.0.5:443"),
            ("*:*", "localhost", "127.0.0.1:3000"),
        ];

        for (patterns, host, address) in allowed {
            assert!(leads(patterns, host, address), "{host} to {address}");
        }

        for (patterns, host, address) in refused {
            assert!(!leads(patterns, host, address), "{host} to {address}");
        }
    }

    #[test]
    fn an_address_must_be_listed_with_its_port() {
        assert!(passes("localhost:5432", "127.0.0.1:5432"));
        assert!(passes("localhost:5432", "[::1]:5432"));
        assert!(passes("10.0.0.5:5432", "10.0.0.5:5432"));

        assert!(!passes("localhost:5432", "127.0.0.2:5432"));
        assert!(!passes("localhost:5432", "127.0.0.1:5433"));
        assert!(!passes("example.com", "8.8.8.8:443"));
        assert!(!passes("*", "127.0.0.1:80"));
    }

    #[test]
    fn a_pattern_without_a_port_lists_those_of_the_web() {
        let ports = hosts("[::1] http://example.com:81/").listed_ports();

        assert_eq!(ports, BTreeSet::from([80, 81, 443]));
    }
}
