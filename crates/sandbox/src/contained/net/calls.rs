//! Answers one command's connect(2) and listen(2), on its broker's thread.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketType};
use rustix::process::Pid;

use super::address::Address;
use super::outgoing::{Destination, Route};
use super::{Network, RELAY, unix_sockets};
use crate::broker::SocketCalls;
use crate::confine::mounts::path_of;
use crate::confine::net::{OWN_ADDRESS, ports_in_use};
use crate::contained::stops::Stopped;
use crate::contained::support;

/// Every connection that is made here is local, so it waits only for a listener whose queue is
/// full. The command's other calls wait with it.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// From here up, the kernel may have chosen the port, and a program expects it to be free.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

/// The network, as one command sees it.
pub(super) struct CommandSockets {
    pub network: Arc<Network>,
    pub route: Arc<Route>,
    /// The command's root folder.
    pub root: OwnedFd,
}

impl SocketCalls for CommandSockets {
    fn connect(&self, socket: OwnedFd, address: &[u8], thread: Pid) -> Option<io::Result<()>> {
        let address = Address::parse(address);

        if let Some(Address::Internet(address)) = address
            && is_unconnected_tcp(&socket)
            && let Some(destination) = self.outside_destination(address)
        {
            return Some(self.redirect(&socket, destination));
        }

        if let Some(Address::Path(path)) = address
            && let Some(outcome) = self.connect_to_file(&socket, path, thread)
        {
            return Some(outcome);
        }

        if support::kernel_guards_sockets() {
            return None;
        }

        // If the kernel took over, another thread could by then have changed the address to that
        // of one of the user's sockets.
        Some(connect_within_namespace(&socket, address))
    }

    fn listen(&self, socket: OwnedFd, backlog: i32) -> Option<io::Result<()>> {
        if !is_tcp(&socket) {
            self.network.unix_servers.note(&socket);
            return None;
        }

        Some(self.listen_and_publish(&socket, backlog))
    }
}

impl CommandSockets {
    /// `None` if the connection stays inside, where it succeeds or is refused as usual.
    fn outside_destination(&self, address: SocketAddr) -> Option<Destination> {
        let ip = address.ip().to_canonical();
        let port = address.port();

        if ip == OWN_ADDRESS || port == 0 {
            return None;
        }

        if let Some(name) = self.network.names.name_of(ip) {
            return Some(Destination { host: name, port });
        }

        if !ip.is_loopback() && !ip.is_unspecified() {
            return Some(Destination::at(ip, port));
        }

        // A script that waits for its server to start must be refused, and nobody be asked.
        if !self.is_served_only_outside(port) {
            return None;
        }

        if ip.is_unspecified() {
            return Some(Destination::at(Ipv4Addr::LOCALHOST.into(), port));
        }

        Some(Destination::at(ip, port))
    }

    fn is_served_only_outside(&self, port: u16) -> bool {
        let is_served_inside = || self.network.publisher.has_server_on(port);

        // The second look is for a server that has just started, whose listener outside is ours.
        !is_served_inside() && ports_in_use::find().contains(&port) && !is_served_inside()
    }

    /// Connects the socket to the relay, which will know it by its own address.
    fn redirect(&self, socket: &OwnedFd, destination: Destination) -> io::Result<()> {
        if self.route.is_reserved_on_loopback(&destination) {
            let port = destination.port;

            self.route.stops.add(Stopped::ReservedPort { port });
            return Err(Errno::CONNREFUSED.into());
        }

        let own_ip = if sockopt::socket_domain(socket)? == AddressFamily::INET6 {
            // This fails for a socket that is bound already, which may well not need it.
            let _ = sockopt::set_ipv6_v6only(socket, false);
            IpAddr::V6(OWN_ADDRESS.to_ipv6_mapped())
        } else {
            IpAddr::V4(OWN_ADDRESS)
        };

        let source = bind_if_unbound(socket, own_ip)?;
        let entry = (Arc::clone(&self.route), destination);
        self.network.redirected.lock().insert(source, entry);

        let relay = SocketAddr::new(own_ip, RELAY.port());
        let outcome = without_long_wait(socket, || rustix::net::connect(socket, &relay));

        if !matches!(outcome, Ok(()) | Err(Errno::INPROGRESS | Errno::ALREADY)) {
            self.network.redirected.lock().remove(&source);
        }

        Ok(outcome?)
    }

    /// Connects to a Unix socket that some command listens on. Any other is left to Landlock where
    /// the kernel has that rule, and is refused where it has not.
    fn connect_to_file(
        &self,
        socket: &OwnedFd,
        path: &Path,
        thread: Pid,
    ) -> Option<io::Result<()>> {
        let refusal = match unix_sockets::find(&self.root, path, thread) {
            Ok(file) if self.network.unix_servers.contains(&file) => {
                return Some(connect_to_open_file(socket, &file));
            }
            Ok(_unknown) => Errno::CONNREFUSED.into(),
            Err(error) => error,
        };

        if support::kernel_guards_sockets() {
            return None;
        }

        Some(Err(refusal))
    }

    /// The port is open outside by the time that the program learns that it listens.
    fn listen_and_publish(&self, socket: &OwnedFd, backlog: i32) -> io::Result<()> {
        rustix::net::listen(socket, backlog)?;

        let address = own_address(socket)?;
        let port = address.port();
        let publisher = &self.network.publisher;

        if self.network.watcher.is_reserved_port(port) {
            publisher.note_without_publishing(address);
            self.route.stops.add(Stopped::ReservedPort { port });
            return Ok(());
        }

        let Err(error) = publisher.publish(address) else {
            return Ok(());
        };

        // A development server then moves to the next port, where the user's browser finds it.
        if error.kind() == io::ErrorKind::AddrInUse && port < FIRST_EPHEMERAL_PORT {
            rustix::net::shutdown(socket, Shutdown::Read)?;
            publisher.withdraw_closed();
            return Err(error);
        }

        self.route.stops.add(Stopped::Unpublished { port });
        Ok(())
    }
}

/// Does what the kernel would, for an address that means nothing outside the socket's namespace.
fn connect_within_namespace(socket: &OwnedFd, address: Option<Address>) -> io::Result<()> {
    let connect = || match address {
        Some(Address::Internet(address)) => rustix::net::connect(socket, &address),
        Some(Address::Abstract(name)) => {
            rustix::net::connect(socket, &SocketAddrUnix::new_abstract_name(name)?)
        }
        Some(Address::Unspecified) => rustix::net::connect_unspec(socket),
        Some(Address::Path(_)) | None => Err(Errno::AFNOSUPPORT),
    };

    Ok(without_long_wait(socket, connect)?)
}

fn connect_to_open_file(socket: &OwnedFd, file: &OwnedFd) -> io::Result<()> {
    let address = SocketAddrUnix::new(path_of(file))?;

    Ok(without_long_wait(socket, || {
        rustix::net::connect(socket, &address)
    })?)
}

fn without_long_wait(
    socket: &OwnedFd,
    connect: impl FnOnce() -> rustix::io::Result<()>,
) -> rustix::io::Result<()> {
    let own_timeout = sockopt::socket_timeout(socket, Timeout::Send)?;

    sockopt::set_socket_timeout(socket, Timeout::Send, Some(MAX_WAIT))?;
    let outcome = connect();
    sockopt::set_socket_timeout(socket, Timeout::Send, own_timeout)?;

    outcome
}

/// Returns the address from which the relay will see the socket connect.
fn bind_if_unbound(socket: &OwnedFd, own_ip: IpAddr) -> io::Result<SocketAddr> {
    if own_address(socket)?.port() == 0 {
        rustix::net::bind(socket, &SocketAddr::new(own_ip, 0))?;
    }

    let bound = own_address(socket)?;
    let ip = bound.ip().to_canonical();

    if ip.is_unspecified() {
        return Ok(SocketAddr::new(OWN_ADDRESS.into(), bound.port()));
    }

    Ok(SocketAddr::new(ip, bound.port()))
}

fn own_address(socket: &OwnedFd) -> io::Result<SocketAddr> {
    Ok(rustix::net::getsockname(socket)?.try_into()?)
}

fn is_tcp(socket: &OwnedFd) -> bool {
    let family = sockopt::socket_domain(socket);
    let is_internet = matches!(family, Ok(AddressFamily::INET | AddressFamily::INET6));

    is_internet && sockopt::socket_type(socket) == Ok(SocketType::STREAM)
}

/// Some programs call connect(2) again to learn whether the first call has succeeded.
fn is_unconnected_tcp(socket: &OwnedFd) -> bool {
    is_tcp(socket) && rustix::net::getpeername(socket).is_err()
}
