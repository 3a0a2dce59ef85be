//! Carries one command's connections to the hosts that are listed or approved.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use url::Url;

use crate::confine::net::hosts::AllowedHosts;
use crate::confine::net::relay::copy_both_ways;
use crate::confine::net::upstream_proxy::UpstreamProxy;
use crate::contained::setup::Watcher;
use crate::contained::stops::{Stopped, Stops};
use crate::environment::Environment;

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// A program that means `localhost` may dial either address, so each of these stands for all.
const LOCALHOST_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// How many hosts one command may be waiting for. A connection to a further one is refused.
const MAX_WAITING: usize = 16;

/// The host that a command dialled: a name, or an address as a URL writes it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub host: String,
    pub port: u16,
}

impl Destination {
    pub fn at(ip: IpAddr, port: u16) -> Self {
        let host = match ip {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) if ip.is_loopback() => "localhost".to_owned(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };

        Self { host, port }
    }

    fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// This destination, and then its other spellings.
    fn spellings(&self) -> Vec<Self> {
        let mut spellings = vec![self.clone()];

        if LOCALHOST_NAMES.contains(&self.host.as_str()) {
            let port = self.port;
            let with_port = |host: &str| Self {
                host: host.to_owned(),
                port,
            };

            spellings.extend(LOCALHOST_NAMES.map(with_port));
        }

        spellings
    }
}

/// One command's way out.
pub(in crate::contained) struct Route {
    /// The command's number.
    command: u64,
    listed: AllowedHosts,
    /// The answers for unlisted hosts that are a yes, or are still awaited.
    answers: Mutex<HashMap<Destination, Arc<OnceCell<bool>>>>,
    upstream_proxy: Option<UpstreamProxy>,
    watcher: Arc<dyn Watcher>,
    pub(super) stops: Arc<Stops>,
}

impl Route {
    pub(super) fn new(
        command: u64,
        hosts: &[String],
        client_env: &Environment,
        watcher: &Arc<dyn Watcher>,
        stops: &Arc<Stops>,
    ) -> io::Result<Self> {
        Ok(Self {
            command,
            listed: AllowedHosts::listing(hosts)?,
            answers: Mutex::default(),
            upstream_proxy: UpstreamProxy::from_environment(client_env),
            watcher: Arc::clone(watcher),
            stops: Arc::clone(stops),
        })
    }

    /// Whether this is plainly byleave itself, about which nobody need be asked.
    pub(super) fn is_reserved_on_loopback(&self, destination: &Destination) -> bool {
        let ip = destination.host.parse::<IpAddr>();
        let is_loopback = destination.host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback());

        is_loopback && self.watcher.is_reserved_port(destination.port)
    }

    /// Serves one redirected connection to its end.
    pub(super) async fn carry(&self, inside: TcpStream, dialled: Destination) -> io::Result<()> {
        match self.open(&dialled).await {
            Ok(Some(outside)) => return copy_both_ways(inside, outside).await,
            Ok(None) => {}
            Err(error) => self.stops.add(Stopped::Unreachable {
                host: dialled.host,
                port: dialled.port,
                why: error.to_string(),
            }),
        }

        // A reset tells the program of a failure, where a plain close would seem an empty answer.
        let at_once = Some(std::time::Duration::ZERO);
        Ok(rustix::net::sockopt::set_socket_linger(&inside, at_once)?)
    }

    /// `None` if the host is not allowed.
    async fn open(&self, dialled: &Destination) -> io::Result<Option<TcpStream>> {
        let is_listed = |spelling: &Destination| self.listed.lists(&spelling.host, spelling.port);

        if let Some(listed) = dialled.spellings().into_iter().find(is_listed) {
            return self.connect(&listed, &self.listed).await.map(Some);
        }

        if !self.is_approved(dialled).await {
            return Ok(None);
        }

        let approved = AllowedHosts::listing(&[dialled.authority()])?;
        self.connect(dialled, &approved).await.map(Some)
    }

    /// Connections that are made at the same time share one question.
    async fn is_approved(&self, destination: &Destination) -> bool {
        let Destination { host, port } = destination.clone();
        let stopped = Stopped::Host { host, port };

        let Some(answer) = self.answer_for(destination) else {
            self.stops.add(stopped);
            return false;
        };

        let ask = || async {
            // The command may well end before the answer comes.
            self.stops.add(stopped.clone());
            let answer = self
                .watcher
                .may_connect(self.command, &destination.host, port);
            let is_approved = answer.await;

            if is_approved {
                self.stops.remove(&stopped);
            } else {
                self.answers.lock().remove(destination);
            }

            is_approved
        };

        *answer.get_or_init(ask).await
    }

    /// `None` if too many answers are awaited already.
    fn answer_for(&self, destination: &Destination) -> Option<Arc<OnceCell<bool>>> {
        let mut answers = self.answers.lock();
        let waiting = answers.values().filter(|answer| !answer.initialized());

        if !answers.contains_key(destination) && waiting.count() >= MAX_WAITING {
            return None;
        }

        Some(Arc::clone(answers.entry(destination.clone()).or_default()))
    }

    /// Only here is a name looked up, and `allowed` decides to which addresses it may lead.
    async fn connect(&self, to: &Destination, allowed: &AllowedHosts) -> io::Result<TcpStream> {
        if let Some(tunnelled) = self.connect_through_proxy(to).await {
            // Only web clients would have used the proxy, and many proxies refuse other ports.
            if tunnelled.is_ok() || [HTTP_PORT, HTTPS_PORT].contains(&to.port) {
                return tunnelled;
            }
        }

        let addresses = allowed.look_up(&to.host, &[to.port]).await?;

        if addresses.iter().any(|address| self.is_byleave(*address)) {
            return Err(io::Error::other("that port is byleave's own"));
        }

        TcpStream::connect(addresses.as_slice()).await
    }

    /// `None` if the user's variables name no proxy for this host.
    async fn connect_through_proxy(&self, to: &Destination) -> Option<io::Result<TcpStream>> {
        let scheme = if to.port == HTTP_PORT {
            "http"
        } else {
            "https"
        };
        let url = Url::parse(&format!("{scheme}://{}", to.authority())).ok()?;
        let tunnel = self.upstream_proxy.as_ref()?.tunnel_for(&url)?;

        Some(tunnel.connect(&to.authority()).await)
    }

    /// Only an address of this machine can be bound.
    fn is_byleave(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();

        UdpSocket::bind((ip, 0)).is_ok() && self.watcher.is_reserved_port(address.port())
    }
}
