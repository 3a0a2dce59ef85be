//! The only way out of the sandbox's network.
//!
//! Inside, every IPv4 address is local, and the listeners on the allowed ports are the supervisor's. A server looks up
//! a listed name, gets its real address, and connects as it would anywhere; so it needs no support for proxies. An HTTP
//! proxy is offered as well where that cannot work: with no namespace, for unforeseen ports, and behind another proxy.

mod dns;
mod hosts;
mod proxy;
mod route;

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::TcpStream;

use self::hosts::Hosts;
use self::proxy::Onward;
use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::say;

pub(super) use route::make_every_address_local;

/// A socket that the keeper opens and the supervisor serves.
pub(super) enum Listener {
    Direct(TcpListener),
    Proxy(TcpListener),
    Names(UdpSocket),
}

/// The server's side of the gate.
pub(super) struct Entrance {
    pub listeners: Vec<Listener>,
    pub variables: Vec<(String, String)>,
    /// The TCP ports that the server needs, unless it may use any.
    pub ports: Option<Vec<u16>>,
}

pub(super) struct Gate {
    hosts: Hosts,
    onward: Option<Onward>,
    /// The ports on which a connection is taken directly.
    ports: BTreeSet<u16>,
    /// More of them, in case the server is allowed a port that the patterns do not spell out.
    local_ports: BTreeSet<u16>,
}

impl Gate {
    pub(super) fn new(
        patterns: &[String],
        profile: &Profile,
        env: &Environment,
    ) -> io::Result<Self> {
        let hosts = Hosts::new(
            patterns,
            profile.admits_hosts.then(|| profile.scratch.clone()),
        )
        .map_err(io::Error::other)?;
        let ports = hosts.ports();
        let local_ports = if hosts.is_open_ended() {
            ports_in_use()
        } else {
            BTreeSet::new()
        };
        Ok(Self {
            hosts,
            onward: Onward::from(env),
            ports,
            local_ports,
        })
    }

    /// Runs in the keeper.
    pub(super) fn listen(&self, isolated: bool) -> io::Result<Entrance> {
        let (mut listeners, mut variables, mut ports) =
            (Vec::new(), Vec::new(), Vec::from_iter(self.ports.clone()));
        let is_open_ended = self.hosts.is_open_ended();
        if isolated {
            listeners.push(Listener::Names(UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?));
            // A browser does not use its proxy for this machine's own addresses.
            for &port in self.ports.union(&self.local_ports) {
                listeners.push(Listener::Direct(TcpListener::bind((
                    Ipv4Addr::UNSPECIFIED,
                    port,
                ))?));
                // The kernel may have no IPv6.
                if self.hosts.allows_ipv6_loopback(port) {
                    listeners.extend(
                        TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(Listener::Direct),
                    );
                }
            }
        }
        if !isolated || self.onward.is_some() || is_open_ended {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let port = listener.local_addr()?.port();
            variables = proxy::variables(port, isolated && !is_open_ended);
            ports.push(port);
            listeners.push(Listener::Proxy(listener));
        }
        Ok(Entrance {
            listeners,
            variables,
            ports: (!self.hosts.has_any_port()).then_some(ports),
        })
    }

    /// Serves the listeners on a thread of its own, for as long as the supervisor lives.
    pub(super) fn serve(self, listeners: Vec<Listener>) -> io::Result<()> {
        let gate = Arc::new(self);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        for listener in listeners {
            let gate = Arc::clone(&gate);
            runtime.spawn(async move {
                let outcome = match listener {
                    Listener::Direct(listener) => {
                        accept(listener, |client| pass(Arc::clone(&gate), client)).await
                    }
                    Listener::Proxy(listener) => {
                        accept(listener, |client| proxy::serve(Arc::clone(&gate), client)).await
                    }
                    Listener::Names(socket) => dns::serve(gate, socket).await,
                };
                outcome
                    .unwrap_or_else(|error| say(&format!("the server's network failed: {error}")));
            });
        }
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))
            .map(drop)
    }
}

async fn accept<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> io::Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(serve(client))),
            // Out of descriptors, until some connections end.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// The address that the server connected to is this end's own.
async fn pass(gate: Arc<Gate>, client: TcpStream) -> io::Result<()> {
    let wanted = client.local_addr()?;
    let outside = async { TcpStream::connect(&gate.hosts.for_address(wanted)?[..]).await }.await;
    join(
        client,
        outside.inspect_err(|error| complain(&wanted.to_string(), error))?,
    )
    .await
}

/// Says each thing once, since a server may retry without end.
fn complain(host: &str, error: &io::Error) {
    const REMEMBERED: usize = 256;
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let sentence = match error.kind() {
        io::ErrorKind::PermissionDenied => error.to_string(),
        _ => format!("cannot reach {}: {error}", host.escape_debug()),
    };
    let Ok(mut said) = SAID.lock() else { return };
    if said.len() == REMEMBERED {
        said.clear();
    }
    if said.insert(sentence.clone()) {
        say(&sentence);
    }
}

async fn join(mut client: TcpStream, mut outside: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    outside.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut outside)
        .await
        .map(drop)
}

/// The TCP ports on which this machine listens now.
fn ports_in_use() -> BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(std::fs::File::open);
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok(),
        _ => None,
    };
    // The kernel lists the listeners first, and after them every connection on the machine.
    let rows = |table| {
        std::io::BufRead::lines(std::io::BufReader::new(table))
            .map_while(Result::ok)
            .skip(1)
    };
    tables
        .flat_map(|table| rows(table).map_while(|line| port(&line)))
        .collect()
}
