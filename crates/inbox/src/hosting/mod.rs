//! Which process hosts the inbox, and where.
//!
//! A `serve` always hosts it. Without one, the `run` processes of a home elect one of themselves.
//! A host holds a file lock for as long as it listens, and the system drops that lock with the
//! process. So nobody is sent to a port that a dead host has left to a stranger, and a successor
//! starts at once.

mod locks;
mod port;

use std::fs::{File, TryLockError};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use url::Url;

use self::locks::{Address, HostFiles, Lock};

/// How long a link waits for some process to claim the inbox.
const WAIT_FOR_CLAIM: Duration = Duration::from_secs(1);

/// How long a link waits for a process that has claimed the inbox to start listening.
const WAIT_FOR_LISTENER: Duration = Duration::from_secs(10);

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// This process's place as the host of the inbox at `url`. Keep it for as long as the listener.
pub struct Host {
    pub url: Url,
    /// Behind a proxy, this is not the port of `url`.
    pub(crate) port: u16,
    _locks: Vec<File>,
    _ipv6_reservation: Option<TcpSocket>,
}

/// For `run`: waits until no other process of this home hosts the inbox, and then listens.
pub async fn claim(home: &Path) -> io::Result<(TcpListener, Host)> {
    let claim = wait_for_claim(home).await?;

    // An address that cannot be read costs only the old links, so any port will do then.
    let files = HostFiles::of_run(home);
    let last_port = match files.last_address() {
        Ok(Some(address)) => Some(address.port),
        Ok(None) | Err(_) => None,
    };
    let bound = port::listen(home, last_port).await?;

    let port = bound.listener.local_addr()?.port();
    let url = web_url("http", &format!("localhost:{port}"))?;
    let address = Address { port, url };
    let live = files.publish(&address)?;

    let host = Host {
        url: address.url,
        port,
        _locks: vec![live, claim],
        _ipv6_reservation: bound.ipv6_reservation,
    };
    Ok((bound.listener, host))
}

/// For `serve`: makes its listener the inbox of this home.
///
/// If a home has several `serve` processes, its other processes link to the first.
pub fn announce(
    home: &Path,
    address: SocketAddr,
    public_url: Option<&Url>,
    tls: bool,
) -> io::Result<Host> {
    let (authority, ipv6_reservation) = local_authority(address);
    let scheme = if tls { "https" } else { "http" };
    let url = match public_url {
        Some(url) => checked_public_url(url)?,
        None => web_url(scheme, &authority)?,
    };
    let address = Address {
        port: address.port(),
        url,
    };

    let files = HostFiles::of_serve(home);
    let claim = files.open(Lock::Claim)?;
    let locks = match claim.try_lock() {
        Ok(()) => vec![files.publish(&address)?, claim],
        Err(TryLockError::WouldBlock) => Vec::new(),
        Err(TryLockError::Error(error)) => return Err(error),
    };

    Ok(Host {
        url: address.url,
        port: address.port,
        _locks: locks,
        _ipv6_reservation: ipv6_reservation,
    })
}

/// The URL of the inbox that a process of this home is hosting now, if one can be found.
pub fn live_url(home: &Path) -> Option<Url> {
    let addresses = live_addresses(home).ok()?;
    let first = addresses.into_iter().next()?;
    Some(first.url)
}

/// The ports on which processes of this home are listening.
///
/// Calls to those ports are refused, so a caller must not take a failure for an empty list.
pub fn ports(home: &Path) -> io::Result<Vec<u16>> {
    let addresses = live_addresses(home)?;
    Ok(addresses.iter().map(|address| address.port).collect())
}

/// The ports on which this home's inbox is or was last hosted. Old links and browsers' sessions lead
/// there, so no other program should listen on them.
pub fn last_ports(home: &Path) -> io::Result<Vec<u16>> {
    let mut ports = Vec::new();

    for files in [HostFiles::of_serve(home), HostFiles::of_run(home)] {
        if let Some(address) = files.last_address()? {
            ports.push(address.port);
        }
    }
    Ok(ports)
}

/// The URL of a request's page. It signs nobody in.
pub fn link(base: &Url, id: &str) -> String {
    format!("{}/requests/{id}", base.origin().ascii_serialization())
}

/// As [`live_url`], but gives a host that is starting or taking over the time to do so.
pub(crate) async fn await_url(home: &Path) -> Option<Url> {
    let started = Instant::now();

    loop {
        let is_claimed = matches!(HostFiles::of_run(home).is_held(Lock::Claim), Ok(true));
        let timeout = if is_claimed {
            WAIT_FOR_LISTENER
        } else {
            WAIT_FOR_CLAIM
        };

        let url = live_url(home);
        if url.is_some() || started.elapsed() >= timeout {
            return url;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// A `serve` comes before a `run`.
fn live_addresses(home: &Path) -> io::Result<Vec<Address>> {
    let mut addresses = Vec::new();

    for files in [HostFiles::of_serve(home), HostFiles::of_run(home)] {
        if let Some(address) = files.live_address()? {
            addresses.push(address);
        }
    }
    Ok(addresses)
}

/// Waits until this process holds the claim among the `run` processes, and no `serve` is live.
async fn wait_for_claim(home: &Path) -> io::Result<File> {
    let run = HostFiles::of_run(home);
    let serve = HostFiles::of_serve(home);
    let wait = move || {
        let claim = run.open(Lock::Claim)?;
        claim.lock()?;
        serve.open(Lock::Live)?.lock_shared()?;
        Ok(claim)
    };

    // The wait may last as long as the process. In the runtime's own pool of blocking threads, it
    // would keep the runtime from shutting down.
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .name("inbox-claim".into())
        .spawn(move || {
            // If nobody waits for the claim any more, dropping it releases the lock.
            let _ = sender.send(wait());
        })?;
    receiver.await.map_err(io::Error::other)?
}

/// The host and port by which a browser on this machine reaches a listener.
///
/// The name `localhost` is preferred, since passkeys need a name. It is safe only while no other
/// program can have the same port on IPv6, so the reservation of that port is returned too.
fn local_authority(address: SocketAddr) -> (String, Option<TcpSocket>) {
    let ip = address.ip();
    let port = address.port();

    if ip == Ipv4Addr::LOCALHOST || ip == Ipv4Addr::UNSPECIFIED {
        match port::reserve_on_ipv6(port) {
            Ok(reservation) => (format!("localhost:{port}"), reservation),
            Err(_) => (format!("127.0.0.1:{port}"), None),
        }
    } else if ip.is_unspecified() {
        (format!("[::1]:{port}"), None)
    } else {
        (address.to_string(), None)
    }
}

fn checked_public_url(url: &Url) -> io::Result<Url> {
    if !matches!(url.scheme(), "http" | "https") || url.path() != "/" {
        return Err(io::Error::other(
            "the public URL must have no path, as in https://byleave.example.com",
        ));
    }
    Ok(url.clone())
}

fn web_url(scheme: &str, authority: &str) -> io::Result<Url> {
    Url::parse(&format!("{scheme}://{authority}")).map_err(io::Error::other)
}
