//! The loopback port of a home's inbox.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use byleave_wire::Digest;
use tokio::net::{TcpListener, TcpSocket};

use super::RETRY;

/// Below the ports that systems hand out to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;
/// A host that is exiting may drop its lock a moment before its socket.
const HANDOVER: Duration = Duration::from_secs(2);

/// Keeps the remembered port if it can, so that earlier links and sessions still work.
pub async fn listen(
    home: &Path,
    remembered: Option<u16>,
) -> io::Result<(TcpListener, Option<TcpSocket>)> {
    if let Some(port) = remembered {
        for _ in 0..HANDOVER.div_duration_f32(RETRY) as u32 {
            match bind(port).await {
                Ok(bound) => return Ok(bound),
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }
    // Each home starts somewhere else, and so seldom takes the port that an idle one remembers.
    let [high, low, ..] = Digest::of(home.as_os_str().as_encoded_bytes()).0;
    let start = usize::from(u16::from_be_bytes([high, low])) % PORTS.len();
    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        match bind(port).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            bound => return bound,
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

async fn bind(port: u16) -> io::Result<(TcpListener, Option<TcpSocket>)> {
    let twin = reserve_twin(port)?;
    Ok((TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, twin))
}

/// Browsers try `localhost` on IPv6 first. Bound but not listening, that port refuses them and no stranger can have it.
pub fn reserve_twin(port: u16) -> io::Result<Option<TcpSocket>> {
    let bound = TcpSocket::new_v6()
        .and_then(|twin| twin.bind((Ipv6Addr::LOCALHOST, port).into()).map(|()| twin));
    match bound {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
        // Any other failure means that this machine has no IPv6.
        bound => Ok(bound.ok()),
    }
}
