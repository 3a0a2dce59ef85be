//! The only way out of the sandbox's network.
//!
//! Inside, every IPv4 address is local, and the listeners on the allowed ports are the
//! supervisor's. A server looks up a listed name, gets its real address, and connects as it would
//! anywhere, so it needs no support for proxies.
//!
//! An HTTP proxy is offered as well where that cannot work: with no network namespace, for ports
//! that cannot be foreseen, and behind another proxy.

pub(crate) mod dns;
pub(crate) mod hosts;
pub(crate) mod ports_in_use;
mod proxy;
pub(crate) mod relay;
mod route;
pub(crate) mod upstream_proxy;

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;

use self::hosts::AllowedHosts;
use self::proxy::Bypass;
use self::upstream_proxy::UpstreamProxy;
use super::Isolation;
use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::warn;

pub(crate) use route::{OWN_ADDRESS, make_every_address_local};

/// How long to wait after `accept` fails, which means that this process is out of descriptors
/// until some connections end.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// A socket that the init process opens, and the supervisor serves.
pub(crate) enum Listener {
    /// Takes the connections to one port of any address.
    Direct(TcpListener),
    Proxy(TcpListener),
    Dns(UdpSocket),
}

/// The TCP ports that a server needs to connect to.
pub(super) enum Ports {
    Any,
    Only(BTreeSet<u16>),
}

/// The network as it is set up inside the sandbox.
pub(super) struct Endpoints {
    pub listeners: Vec<Listener>,
    /// Empty if the server is offered no proxy.
    pub proxy_variables: Environment,
    pub ports: Ports,
}

/// Carries a server's connections to the hosts that it is allowed.
pub(super) struct Egress {
    hosts: AllowedHosts,
    upstream_proxy: Option<UpstreamProxy>,
    /// The ports on which a connection is taken without the proxy.
    direct_ports: BTreeSet<u16>,
}

impl Egress {
    /// `patterns` are the allowed hosts. `env` is the server's, which may name the user's proxy.
    pub fn new(patterns: &[String], profile: &Profile, env: &Environment) -> io::Result<Self> {
        let hosts = AllowedHosts::new(patterns, profile)?;
        let mut direct_ports = hosts.listed_ports();

        // A browser does not use its proxy for this machine's own addresses. If the server may be
        // allowed any port, each one that is in use here gets a listener too.
        if hosts.may_allow_unlisted_ports() {
            direct_ports.extend(ports_in_use::find());
        }

        Ok(Self {
            hosts,
            upstream_proxy: UpstreamProxy::from_environment(env),
            direct_ports,
        })
    }

    /// Opens the listeners. This runs in the init process, so that they are in its namespace.
    pub fn listen(&self, isolation: Isolation) -> io::Result<Endpoints> {
        let mut listeners = match isolation {
            Isolation::Namespaces => self.listen_directly()?,
            Isolation::LandlockOnly => Vec::new(),
        };
        let mut ports = self.hosts.listed_ports();
        let mut proxy_variables = Environment::new();

        if let Some(bypass) = self.needed_proxy(isolation) {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let port = listener.local_addr()?.port();

            listeners.push(Listener::Proxy(listener));
            ports.insert(port);
            proxy_variables = proxy::variables(port, bypass);
        }

        let ports = if self.hosts.lists_any_port() {
            Ports::Any
        } else {
            Ports::Only(ports)
        };

        Ok(Endpoints {
            listeners,
            proxy_variables,
            ports,
        })
    }

    /// Serves the listeners on a thread of its own, for as long as the supervisor lives.
    pub fn serve(self, listeners: Vec<Listener>) -> io::Result<()> {
        let egress = Arc::new(self);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;

        for listener in listeners {
            runtime.spawn(serve_listener(Arc::clone(&egress), listener));
        }

        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(())
    }

    fn listen_directly(&self) -> io::Result<Vec<Listener>> {
        let mut listeners = vec![Listener::Dns(dns::listen()?)];

        for &port in &self.direct_ports {
            let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?;
            listeners.push(Listener::Direct(listener));

            // Binding fails on a kernel without IPv6, where no server could use it either.
            if self.hosts.allows_ipv6_loopback(port)
                && let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port))
            {
                listeners.push(Listener::Direct(listener));
            }
        }

        Ok(listeners)
    }

    /// If the server needs our proxy, which hosts it should still connect to directly.
    fn needed_proxy(&self, isolation: Isolation) -> Option<Bypass> {
        if isolation == Isolation::LandlockOnly || self.hosts.may_allow_unlisted_ports() {
            return Some(Bypass::Nothing);
        }

        if self.upstream_proxy.is_some() {
            return Some(Bypass::Loopback);
        }

        None
    }
}

/// Only the allowed hosts have addresses.
impl dns::Resolver for Egress {
    async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        let ports: Vec<u16> = self.direct_ports.iter().copied().collect();

        match self.hosts.look_up(name, &ports).await {
            Ok(found) => Some(found.iter().map(SocketAddr::ip).collect()),
            Err(error) => {
                relay::warn_once(name, &error);
                None
            }
        }
    }
}

async fn serve_listener(egress: Arc<Egress>, listener: Listener) {
    let outcome = match listener {
        Listener::Direct(listener) => accept_forever(egress, listener, relay::serve).await,
        Listener::Proxy(listener) => accept_forever(egress, listener, proxy::serve).await,
        Listener::Dns(socket) => dns::serve(egress, socket).await,
    };

    if let Err(error) = outcome {
        warn(&format!("the server's network failed: {error}"));
    }
}

/// Runs `serve` for each connection, as a task of its own.
pub(crate) async fn accept_forever<T, F>(
    shared: Arc<T>,
    listener: TcpListener,
    serve: impl Fn(Arc<T>, TcpStream) -> F,
) -> io::Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;

    loop {
        let Ok((connection, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };

        tokio::spawn(serve(Arc::clone(&shared), connection));
    }
}
