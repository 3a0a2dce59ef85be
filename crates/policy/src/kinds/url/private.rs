//! Which names and addresses are not on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The endings of names that are reserved for local networks, or commonly used on them.
const LOCAL_SUFFIXES: [&str; 6] = [
    ".localhost",
    ".local",
    ".localdomain",
    ".internal",
    ".lan",
    ".home.arpa",
];

/// Whether an IP address is anything but a public one: private, loopback, link-local or reserved.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

pub(super) fn is_private_name(name: &str) -> bool {
    !name.contains('.') || LOCAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

pub(super) fn is_private_v4(address: Ipv4Addr) -> bool {
    if address.is_private() || address.is_loopback() || address.is_link_local() {
        return true;
    }

    match address.octets() {
        // "This network", multicast and the reserved range above it.
        [0 | 224.., ..] => true,
        // Carrier-grade NAT.
        [100, 64..128, ..] => true,
        // Protocol assignments and benchmarking.
        [192, 0, 0, _] | [198, 18 | 19, ..] => true,
        _ => false,
    }
}

pub(super) fn is_private_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Teredo and 6to4 wrap an IPv4 address, which could be a private one.
        [0x2001, 0, ..] | [0x2002, ..] => true,
        // Only 2000::/3 is global unicast.
        [0x2000..0x4000, ..] => false,
        _ => true,
    }
}
