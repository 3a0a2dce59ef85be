//! Sets up the sandbox's network namespace, through rtnetlink(7).
//!
//! The structures of these three requests are all multiples of four bytes long, so each request is
//! written as a list of four-byte words.

use std::io;
use std::net::Ipv4Addr;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

type Word = [u8; 4];

const ZERO: Word = [0; 4];
const IPV4: u8 = libc::AF_INET as u8;

/// The index of the loopback interface in every namespace.
const LOOPBACK: Word = 1u32.to_ne_bytes();

/// The sandbox's one address that is not loopback. RFC 7600 reserves it as a dummy.
pub(crate) const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 0, 8);

/// The length of `nlmsghdr`.
const HEADER_WORDS: usize = 4;

/// Makes every IPv4 address lead to this namespace's own listeners.
pub(crate) fn make_every_address_local() -> io::Result<()> {
    bring_loopback_up()?;
    add_dummy_address()?;
    add_local_default_route()
}

/// Does what `ip link set lo up` does.
fn bring_loopback_up() -> io::Result<()> {
    let flags = (libc::IFF_UP as u32).to_ne_bytes();
    let flags_to_change = flags;

    // This is an `ifinfomsg`.
    send_request(libc::RTM_NEWLINK, &[ZERO, LOOPBACK, flags, flags_to_change])
}

/// Does what `ip address add 192.0.0.8/32 dev lo` does. Resolvers ask for no IPv4 address until
/// the machine has one that is not loopback.
fn add_dummy_address() -> io::Result<()> {
    let prefix_length = 32;

    // This is an `ifaddrmsg` and one attribute.
    let body = [
        [IPV4, prefix_length, 0, 0],
        LOOPBACK,
        attribute_header(libc::IFA_LOCAL),
        OWN_ADDRESS.octets(),
    ];

    send_request(libc::RTM_NEWADDR, &body)
}

/// Does what `ip route add local default dev lo src 192.0.0.8` does.
fn add_local_default_route() -> io::Result<()> {
    let route = [
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ];

    // This is an `rtmsg` and two attributes.
    let body = [
        [IPV4, 0, 0, 0],
        route,
        ZERO,
        attribute_header(libc::RTA_OIF),
        LOOPBACK,
        attribute_header(libc::RTA_PREFSRC),
        OWN_ADDRESS.octets(),
    ];

    send_request(libc::RTM_NEWROUTE, &body)
}

/// The header of an attribute whose value is the next word.
fn attribute_header(attribute_type: u16) -> Word {
    let length = 2 * size_of::<Word>() as u16;

    join_halves(length, attribute_type)
}

fn join_halves(first: u16, second: u16) -> Word {
    let first = first.to_ne_bytes();
    let second = second.to_ne_bytes();

    [first[0], first[1], second[0], second[1]]
}

/// Sends one request, and waits for the kernel to acknowledge it.
fn send_request(message_type: u16, body: &[Word]) -> io::Result<()> {
    let length = ((HEADER_WORDS + body.len()) * size_of::<Word>()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;

    // The header's sequence number and sender are left at zero.
    let mut message = vec![
        length.to_ne_bytes(),
        join_halves(message_type, flags),
        ZERO,
        ZERO,
    ];
    message.extend(body);

    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    rustix::net::send(&socket, message.as_flattened(), SendFlags::empty())?;

    // The acknowledgement is a header and then a negated error number.
    let mut reply = [ZERO; HEADER_WORDS + 1];
    rustix::net::recv(&socket, reply.as_flattened_mut(), RecvFlags::empty())?;

    match i32::from_ne_bytes(reply[HEADER_WORDS]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
