//! Choosing the loopback port on which a `run` process hosts the inbox.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::path::Path;

use byleave_wire::Digest;
use tokio::net::{TcpListener, TcpSocket};

use super::POLL_INTERVAL;

/// These are below the ports that systems give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

/// How often the last host's port is tried, which takes about two seconds in all. A host that is
/// exiting may drop its lock a moment before its socket.
const TRIES_AT_LAST_PORT: u32 = 200;

/// A port on `localhost` that this process holds.
pub struct BoundPort {
    pub listener: TcpListener,
    /// See [`reserve_on_ipv6`].
    pub ipv6_reservation: Option<TcpSocket>,
}

/// Listens on the last host's port if it can, so that earlier links and sessions still work.
pub async fn listen(home: &Path, last_port: Option<u16>) -> io::Result<BoundPort> {
    if let Some(port) = last_port {
        for _ in 0..TRIES_AT_LAST_PORT {
            if let Ok(bound) = bind(port).await {
                return Ok(bound);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    // Each home starts its search somewhere else, and so seldom takes an idle home's last port.
    let [high, low, ..] = Digest::of(home.as_os_str().as_encoded_bytes()).0;
    let start = usize::from(u16::from_be_bytes([high, low])) % PORTS.len();

    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        match bind(port).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => continue,
            outcome => return outcome,
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// Keeps other programs off this port of `::1`, which browsers try first for `localhost`.
///
/// The socket is bound but does not listen, so a browser is refused there and goes on to IPv4. It
/// is `None` on a machine without IPv6.
pub fn reserve_on_ipv6(port: u16) -> io::Result<Option<TcpSocket>> {
    let Ok(socket) = TcpSocket::new_v6() else {
        return Ok(None);
    };

    match socket.bind((Ipv6Addr::LOCALHOST, port).into()) {
        Ok(()) => Ok(Some(socket)),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
        Err(_) => Ok(None),
    }
}

async fn bind(port: u16) -> io::Result<BoundPort> {
    let ipv6_reservation = reserve_on_ipv6(port)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;

    Ok(BoundPort {
        listener,
        ipv6_reservation,
    })
}
