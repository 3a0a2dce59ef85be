//! The network of a project's commands.
//!
//! Their namespace has no way out, and that is what confines them. The broker shows this module
//! each connect(2) and listen(2), so that it can open ways:
//!
//! - A connection to the outside is redirected to one listener, whose other side is [`outgoing`].
//!   It therefore works on any port, with no proxy, and takes no port that a program might want.
//! - A name resolves to a made-up address that stands for it ([`names`]), so that nothing is
//!   looked up outside before its host is allowed.
//! - A listening port is opened on the user's loopback too ([`publishing`]).

mod address;
mod calls;
mod names;
mod outgoing;
mod publishing;
mod unix_sockets;

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, SocketAddrV4, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use self::calls::CommandSockets;
use self::names::Names;
use self::outgoing::{Destination, Route};
use self::publishing::Publisher;
use self::unix_sockets::UnixServers;
use super::protocol::{Greeting, Line};
use super::setup::Watcher;
use super::stops::Stops;
use crate::broker::SocketCalls;
use crate::confine::net::{OWN_ADDRESS, accept_forever, dns};
use crate::environment::Environment;

/// Where redirected connections arrive. Outside, an ordinary user could not bind this port anyway.
const RELAY: SocketAddrV4 = SocketAddrV4::new(OWN_ADDRESS, 1);

/// A package manager opens hundreds of connections at once.
const RELAY_BACKLOG: i32 = 4096;

/// Opens the relay's listener, in the caller's network namespace.
pub(super) fn listen_for_redirected() -> io::Result<TcpListener> {
    let listener = TcpListener::bind(RELAY)?;
    rustix::net::listen(&listener, RELAY_BACKLOG)?;

    Ok(listener)
}

/// What the commands of one sandbox share of the network.
pub(super) struct Network {
    names: Arc<Names>,
    /// The redirected connections that have yet to be accepted, by the address that they come from.
    redirected: Mutex<HashMap<SocketAddr, (Arc<Route>, Destination)>>,
    publisher: Arc<Publisher>,
    unix_servers: UnixServers,
    watcher: Arc<dyn Watcher>,
}

impl Network {
    pub fn new(init: &Arc<Line>, greeting: Greeting, watcher: Arc<dyn Watcher>) -> Arc<Self> {
        Arc::new(Self {
            names: Arc::default(),
            redirected: Mutex::default(),
            publisher: Arc::new(Publisher::new(init, greeting.socket_tables)),
            unix_servers: UnixServers::default(),
            watcher,
        })
    }

    /// Serves the sockets of init's greeting, until the tasks are dropped.
    pub fn serve(self: &Arc<Self>, [name_server, relay]: [OwnedFd; 2]) -> JoinSet<()> {
        let resolving = dns::serve(Arc::clone(&self.names), name_server.into());
        let relaying = accept_forever(Arc::clone(self), relay.into(), Self::relay);

        // If either fails, connections fail, which is safe and which their commands report.
        let mut tasks = JoinSet::new();
        tasks.spawn(async { drop(resolving.await) });
        tasks.spawn(async { drop(relaying.await) });
        tasks.spawn(Arc::clone(&self.publisher).watch_for_closed_ports());

        tasks
    }

    /// The way out for one command. `client_env` may name the user's proxy.
    pub fn route(
        &self,
        command: u64,
        hosts: &[String],
        client_env: &Environment,
        stops: &Arc<Stops>,
    ) -> io::Result<Route> {
        Route::new(command, hosts, client_env, &self.watcher, stops)
    }

    /// What that command's broker passes its calls to.
    pub fn socket_calls(self: &Arc<Self>, route: Route, root: OwnedFd) -> Arc<dyn SocketCalls> {
        Arc::new(CommandSockets {
            network: Arc::clone(self),
            route: Arc::new(route),
            root,
        })
    }

    pub fn withdraw_closed_ports(&self) {
        self.publisher.withdraw_closed();
    }

    pub fn withdraw_all_ports(&self) {
        self.publisher.withdraw_all();
    }

    /// A connection that was not redirected leads nowhere.
    async fn relay(self: Arc<Self>, inside: TcpStream) -> io::Result<()> {
        let redirected = self.redirected.lock().remove(&inside.peer_addr()?);

        match redirected {
            Some((route, destination)) => route.carry(inside, destination).await,
            None => Ok(()),
        }
    }
}
