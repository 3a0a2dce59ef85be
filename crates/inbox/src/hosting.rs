//! Which process is the inbox, and where.
//!
//! A host holds a file lock for as long as it listens. The system drops the lock with the process, so
//! nobody is sent to a port that a dead host has left to a stranger, and a successor starts at once.

use std::fs::{self, File, TryLockError};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use byleave_wire::Digest;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use url::Url;

/// Below the ports that systems hand out to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;
/// A host that is exiting may drop its lock a moment before its socket.
const HANDOVER: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(10);

/// Proof that this process is the inbox at `url`. Keep it for as long as the listener.
pub struct Host {
    pub url: Url,
    /// Behind a proxy, this is not the port of `url`.
    pub(crate) port: u16,
    _locks: Vec<File>,
    _twin: Option<TcpSocket>,
}

/// For `run`: waits until no other process of this home hosts the inbox, then listens on the home's port.
pub async fn claim(home: &Path) -> io::Result<(TcpListener, Host)> {
    let (post, serve) = (Post::of_run(home), Post::of_serve(home));
    let claim = on_own_thread({
        let post = post.clone();
        move || {
            let claim = post.open("claim")?;
            claim.lock()?;
            serve.open("live")?.lock_shared()?;
            Ok(claim)
        }
    })
    .await?;
    let (listener, twin) = listen(home, post.address().map(|(port, _)| port)).await?;
    let port = listener.local_addr()?.port();
    let url = web_url("http", &format!("localhost:{port}"))?;
    let live = post.publish(port, &url)?;
    Ok((listener, Host { url, port, _locks: vec![live, claim], _twin: twin }))
}

/// For `serve`: makes its listener the inbox of this home. Of several, other processes link to the first.
pub fn announce(home: &Path, address: SocketAddr, public_url: Option<&Url>, tls: bool) -> io::Result<Host> {
    let port = address.port();
    let by_name = address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv4Addr::UNSPECIFIED;
    let (authority, twin) = match by_name.then(|| reserve_twin(port)) {
        Some(Ok(twin)) => (format!("localhost:{port}"), twin),
        Some(Err(_)) => (format!("127.0.0.1:{port}"), None),
        None if address.ip().is_unspecified() => (format!("[::1]:{port}"), None),
        None => (address.to_string(), None),
    };
    let url = match public_url {
        Some(url) => url.clone(),
        None => web_url(if tls { "https" } else { "http" }, &authority)?,
    };
    let post = Post::of_serve(home);
    let claim = post.open("claim")?;
    let locks = match claim.try_lock() {
        Ok(()) => vec![post.publish(port, &url)?, claim],
        Err(TryLockError::WouldBlock) => Vec::new(),
        Err(TryLockError::Error(error)) => return Err(error),
    };
    Ok(Host { url, port, _locks: locks, _twin: twin })
}

/// The inbox that a process of this home is hosting right now.
pub fn live_url(home: &Path) -> Option<Url> {
    live_addresses(home).next().map(|(_, url)| url)
}

/// The ports on which processes of this home are listening.
pub fn ports(home: &Path) -> Vec<u16> {
    live_addresses(home).map(|(port, _)| port).collect()
}

/// The address of a request's page. It signs nobody in.
pub fn link(base: &Url, id: &str) -> String {
    format!("{}/requests/{id}", base.origin().ascii_serialization())
}

fn live_addresses(home: &Path) -> impl Iterator<Item = (u16, Url)> {
    [Post::of_serve(home), Post::of_run(home)].into_iter().filter(Post::is_live).filter_map(|post| post.address())
}

/// As [`live_url`], but gives a host that is starting or taking over the time to do so.
pub(crate) async fn await_url(home: &Path) -> Option<Url> {
    let found = async {
        loop {
            match live_url(home) {
                Some(url) => return url,
                None => tokio::time::sleep(RETRY).await,
            }
        }
    };
    tokio::time::timeout(2 * HANDOVER, found).await.ok()
}

/// The files of one kind of host: `claim` elects it, and `live` vouches for its `address`.
#[derive(Clone)]
struct Post(PathBuf);

impl Post {
    fn of_run(home: &Path) -> Self {
        Self(home.join("inbox").join("run"))
    }

    fn of_serve(home: &Path) -> Self {
        Self(home.join("inbox").join("serve"))
    }

    fn open(&self, lock: &str) -> io::Result<File> {
        self.0.parent().map(fs::create_dir_all).transpose()?;
        File::options().create(true).truncate(false).write(true).open(self.0.with_extension(lock))
    }

    fn publish(&self, port: u16, url: &Url) -> io::Result<File> {
        fs::write(self.0.with_extension("address"), format!("{port} {url}\n"))?;
        let live = self.open("live")?;
        // Others only ever hold this lock for an instant.
        live.lock()?;
        Ok(live)
    }

    fn is_live(&self) -> bool {
        let live = File::open(self.0.with_extension("live"));
        live.is_ok_and(|live| matches!(live.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn address(&self) -> Option<(u16, Url)> {
        let text = fs::read_to_string(self.0.with_extension("address")).ok()?;
        let (port, url) = text.split_once(' ')?;
        port.parse().ok().zip(url.parse().ok())
    }
}

/// Keeps the remembered port if it can, so that earlier links and sessions still work.
async fn listen(home: &Path, remembered: Option<u16>) -> io::Result<(TcpListener, Option<TcpSocket>)> {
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
fn reserve_twin(port: u16) -> io::Result<Option<TcpSocket>> {
    let bound = TcpSocket::new_v6().and_then(|twin| twin.bind((Ipv6Addr::LOCALHOST, port).into()).map(|()| twin));
    match bound {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
        // Any other failure means that this machine has no IPv6.
        bound => Ok(bound.ok()),
    }
}

fn web_url(scheme: &str, authority: &str) -> io::Result<Url> {
    Url::parse(&format!("{scheme}://{authority}")).map_err(io::Error::other)
}

/// The wait may last as long as the process, and must not hold up the runtime's shutdown.
async fn on_own_thread(wait: impl FnOnce() -> io::Result<File> + Send + 'static) -> io::Result<File> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name("inbox-claim".into()).spawn(move || drop(sender.send(wait())))?;
    receiver.await.map_err(io::Error::other)?
}
