//! Sets up the keeper's network namespace, through rtnetlink(7).

use std::io;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The index of the loopback interface in every namespace.
const LOOPBACK: [u8; 4] = 1u32.to_ne_bytes();
const IPV4: u8 = libc::AF_INET as u8;

/// Does what `ip link set lo up`, `ip address add 192.0.0.8/32 dev lo` and `ip route add local default dev lo` do.
pub(in crate::confine) fn make_every_address_local() -> io::Result<()> {
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    request(libc::RTM_NEWLINK, &[[0; 4], LOOPBACK, up, up])?;
    // Resolvers ask for no IPv4 address until the machine has one that is not loopback. This one is reserved as a dummy.
    request(
        libc::RTM_NEWADDR,
        &[
            [IPV4, 32, 0, 0],
            LOOPBACK,
            attribute(libc::IFA_LOCAL),
            [192, 0, 0, 8],
        ],
    )?;
    let route = [
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ];
    request(
        libc::RTM_NEWROUTE,
        &[
            [IPV4, 0, 0, 0],
            route,
            [0; 4],
            attribute(libc::RTA_OIF),
            LOOPBACK,
        ],
    )
}

/// The head of an attribute whose value is the next word.
fn attribute(kind: u16) -> [u8; 4] {
    pair(8, kind)
}

fn pair(first: u16, second: u16) -> [u8; 4] {
    let ([a, b], [c, d]) = (first.to_ne_bytes(), second.to_ne_bytes());
    [a, b, c, d]
}

fn request(kind: u16, body: &[[u8; 4]]) -> io::Result<()> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let header = [
        (16 + 4 * body.len() as u32).to_ne_bytes(),
        pair(kind, flags),
        [0; 4],
        [0; 4],
    ];
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    rustix::net::send(
        &socket,
        [&header, body].concat().as_flattened(),
        SendFlags::empty(),
    )?;
    // The answer is a header and then a negated error number.
    let mut answer = [[0; 4]; 5];
    rustix::net::recv(&socket, answer.as_flattened_mut(), RecvFlags::empty())?;
    match i32::from_ne_bytes(answer[4]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
