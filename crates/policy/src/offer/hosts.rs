//! The hosts that may be offered, and how a rule spells them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::Facts;
use crate::kinds::url::{self, Address};

/// The names under which clouds hand a machine its credentials, at a link-local address.
const METADATA_NAMES: [&str; 5] = [
    "instance-data",
    "instance-data.ec2.internal",
    "metadata",
    "metadata.goog",
    "metadata.google.internal",
];

/// The addresses at which some clouds do the same, and that are not link-local.
const METADATA_ADDRESSES: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// The host and port of a connection, as `reach` lists them.
pub(super) fn endpoint(text: &str, facts: &dyn Facts) -> Option<String> {
    let address = offerable(text, facts)?;

    Some(format!("{}:{}", address.host(), address.port()))
}

/// The host of a web address, with its port unless that is the scheme's default.
pub(super) fn site(text: &str, facts: &dyn Facts) -> Option<String> {
    let address = offerable(text, facts)?;

    match address.url().port() {
        Some(port) => Some(format!("{}:{port}", address.host())),
        None => Some(address.host()),
    }
}

fn offerable(text: &str, facts: &dyn Facts) -> Option<Address> {
    let address = url::parse(text).ok()?;
    let host = address.host();

    let is_pattern = host.contains('*');
    if is_pattern || is_link_local(&host) || address.is_own(facts) {
        return None;
    }
    Some(address)
}

/// Whether the host is link-local, or else stands for a cloud's metadata service.
fn is_link_local(host: &str) -> bool {
    let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() else {
        return METADATA_NAMES.contains(&host);
    };

    let address = address.to_canonical();
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || METADATA_ADDRESSES.contains(&address)
}
