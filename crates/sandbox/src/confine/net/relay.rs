//! Relays a connection from inside the sandbox to its real destination.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::net::TcpStream;

use super::Egress;
use crate::supervisor::warn;

/// Serves a connection that the server made without a proxy.
pub(super) async fn serve(egress: Arc<Egress>, inside: TcpStream) -> io::Result<()> {
    // Every address is local in the sandbox, so the one that the server dialled is this end's own.
    let destination = inside.local_addr()?;

    match connect(&egress, destination).await {
        Ok(outside) => copy_both_ways(inside, outside).await,
        Err(error) => {
            warn_once(&destination.to_string(), &error);
            Err(error)
        }
    }
}

/// Connects to an address, if it is allowed.
pub(super) async fn connect(egress: &Egress, destination: SocketAddr) -> io::Result<TcpStream> {
    let addresses = egress.hosts.check_address(destination)?;

    TcpStream::connect(addresses.as_slice()).await
}

/// Passes bytes between two connections until both have ended.
pub(crate) async fn copy_both_ways(
    mut inside: TcpStream,
    mut outside: TcpStream,
) -> io::Result<()> {
    inside.set_nodelay(true)?;
    outside.set_nodelay(true)?;

    tokio::io::copy_bidirectional(&mut inside, &mut outside).await?;
    Ok(())
}

/// Reports that a host was refused or could not be reached. A repeat is not reported, since a
/// server may retry without end.
pub(super) fn warn_once(host: &str, error: &io::Error) {
    const MAX_REMEMBERED: usize = 256;
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let sentence = match error.kind() {
        // Our own refusals name the host already.
        io::ErrorKind::PermissionDenied => error.to_string(),
        _ => format!("cannot reach {}: {error}", host.escape_debug()),
    };

    let Ok(mut reported) = REPORTED.lock() else {
        return;
    };

    if reported.len() == MAX_REMEMBERED {
        reported.clear();
    }

    if reported.insert(sentence.clone()) {
        warn(&sentence);
    }
}
