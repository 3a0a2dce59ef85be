//! Opens the ports of the sandbox's servers on the user's loopback, for as long as they listen.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::Shutdown;
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::confine::net::relay::copy_both_ways;
use crate::confine::net::{accept_forever, ports_in_use};
use crate::contained::protocol::{self, Line, Request};

/// The kernel does not tell when a listener closes, so its tables are read this often while any is
/// open.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// Each published port takes four of this process's descriptors.
const MAX_PUBLISHED: usize = 128;

/// The sandbox's servers on one port.
#[derive(Default)]
struct Port {
    /// Where they listen inside.
    addresses: BTreeSet<SocketAddr>,
    /// Their listeners outside. There are none if the port is not published.
    listeners: Vec<TcpListener>,
    accepting: JoinSet<io::Result<()>>,
}

impl Drop for Port {
    /// The tasks close their copies a moment later, and a server may restart sooner than that.
    fn drop(&mut self) {
        for listener in &self.listeners {
            let _ = rustix::net::shutdown(listener, Shutdown::Read);
        }
    }
}

pub(super) struct Publisher {
    init: Arc<Line>,
    socket_tables: PathBuf,
    ports: Mutex<BTreeMap<u16, Port>>,
    has_new_port: Notify,
    /// Ports are published from brokers' threads, which are outside the runtime.
    runtime: Handle,
}

impl Publisher {
    pub fn new(init: &Arc<Line>, socket_tables: PathBuf) -> Self {
        Self {
            init: Arc::clone(init),
            socket_tables,
            ports: Mutex::default(),
            has_new_port: Notify::new(),
            runtime: Handle::current(),
        }
    }

    /// Whether a command listens on this port, or did so a moment ago.
    pub fn has_server_on(&self, port: u16) -> bool {
        self.ports.lock().contains_key(&port)
    }

    pub fn note_without_publishing(&self, address: SocketAddr) {
        let mut ports = self.ports.lock();

        ports
            .entry(address.port())
            .or_default()
            .addresses
            .insert(address);
        self.has_new_port.notify_one();
    }

    /// Opens a server's port outside. If that fails it is not tried again, since the port would
    /// be taken from the user's own server as soon as that restarts.
    pub fn publish(self: &Arc<Self>, address: SocketAddr) -> io::Result<()> {
        if self.published_count() >= MAX_PUBLISHED {
            self.withdraw_closed();
        }

        let is_full = self.published_count() >= MAX_PUBLISHED;
        self.note_without_publishing(address);

        let mut ports = self.ports.lock();
        let port = ports.entry(address.port()).or_default();

        if !port.listeners.is_empty() {
            return Ok(());
        }

        if is_full {
            return Err(io::Error::other("too many ports are published"));
        }

        for listener in listen_on_loopback(address.port())? {
            port.listeners.push(listener.try_clone()?);

            let accepting = accept_forever(Arc::clone(self), listener, Self::carry);
            port.accepting.spawn_on(accepting, &self.runtime);
        }

        Ok(())
    }

    fn published_count(&self) -> usize {
        let ports = self.ports.lock();

        ports
            .values()
            .filter(|port| !port.listeners.is_empty())
            .count()
    }

    /// This never returns. It sleeps while no command listens.
    pub async fn watch_for_closed_ports(self: Arc<Self>) {
        loop {
            if self.ports.lock().is_empty() {
                self.has_new_port.notified().await;
            }

            tokio::time::sleep(CHECK_INTERVAL).await;
            self.withdraw_closed();
        }
    }

    pub fn withdraw_closed(&self) {
        // The lock is held throughout, so that a server which starts meanwhile is not withdrawn.
        let mut ports = self.ports.lock();
        let addresses = || ports.values().flat_map(|port| &port.addresses);

        let closed_ipv4 = self.closed("tcp", addresses().filter(|address| address.is_ipv4()));
        let closed_ipv6 = self.closed("tcp6", addresses().filter(|address| address.is_ipv6()));

        let is_closed = |address: &SocketAddr| match address {
            SocketAddr::V4(address) => closed_ipv4.contains(&address.port()),
            SocketAddr::V6(address) => closed_ipv6.contains(&address.port()),
        };

        for port in ports.values_mut() {
            port.addresses.retain(|address| !is_closed(address));
        }
        ports.retain(|_, port| !port.addresses.is_empty());
    }

    pub fn withdraw_all(&self) {
        self.ports.lock().clear();
    }

    /// The ports of these addresses that the table lacks. It is read no further than need be.
    fn closed<'a>(
        &self,
        table: &str,
        addresses: impl Iterator<Item = &'a SocketAddr>,
    ) -> BTreeSet<u16> {
        let mut unseen: BTreeSet<u16> = addresses.map(SocketAddr::port).collect();

        if unseen.is_empty() {
            return unseen;
        }

        for port in ports_in_use::in_table(&self.socket_tables.join(table)) {
            unseen.remove(&port);

            if unseen.is_empty() {
                break;
            }
        }

        unseen
    }

    /// Serves one connection from outside.
    async fn carry(self: Arc<Self>, outside: TcpStream) -> io::Result<()> {
        let addresses = match self.ports.lock().get(&outside.local_addr()?.port()) {
            Some(port) => port.addresses.clone(),
            None => BTreeSet::new(),
        };

        for address in addresses {
            if let Ok(inside) = self.connect_inside(address).await {
                return copy_both_ways(inside, outside).await;
            }
        }

        Ok(())
    }

    /// To connect to an unspecified address is to connect to loopback.
    async fn connect_inside(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let is_ipv6 = address.is_ipv6();
        let replies = self
            .init
            .request(&Request::OpenSocket { is_ipv6 }, &[])
            .await?;

        let ((), descriptors) = replies.reply().await?;
        let [socket] = protocol::exactly(descriptors)?;

        TcpSocket::from_std_stream(socket.into())
            .connect(address)
            .await
    }
}

/// Listens on both addresses of `localhost` or on neither, since taking one would draw away the
/// clients of a server that has the other.
fn listen_on_loopback(port: u16) -> io::Result<Vec<TcpListener>> {
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port))?];

    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
        Ok(listener) => listeners.push(listener),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        // This machine has no IPv6.
        Err(_) => {}
    }

    Ok(listeners)
}
