//! Which process is the inbox, and where.
//!
//! A host holds a file lock for as long as it listens. The system drops the lock with the process, so
//! nobody is sent to a port that a dead host has left to a stranger, and a successor starts at once.

mod port;

use std::fs::{self, File, TryLockError};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use url::Url;

use self::port::{listen, reserve_twin};

/// How long a link waits for some process to take the post, and then for that one to listen.
const ELECTION: Duration = Duration::from_secs(1);
const TAKING_OFFICE: Duration = Duration::from_secs(10);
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
    Ok((
        listener,
        Host {
            url,
            port,
            _locks: vec![live, claim],
            _twin: twin,
        },
    ))
}

/// For `serve`: makes its listener the inbox of this home. Of several, other processes link to the first.
pub fn announce(
    home: &Path,
    address: SocketAddr,
    public_url: Option<&Url>,
    tls: bool,
) -> io::Result<Host> {
    let port = address.port();
    let by_name = address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv4Addr::UNSPECIFIED;
    let (authority, twin) = match by_name.then(|| reserve_twin(port)) {
        Some(Ok(twin)) => (format!("localhost:{port}"), twin),
        Some(Err(_)) => (format!("127.0.0.1:{port}"), None),
        None if address.ip().is_unspecified() => (format!("[::1]:{port}"), None),
        None => (address.to_string(), None),
    };
    let url = match public_url {
        Some(url) if matches!(url.scheme(), "http" | "https") && url.path() == "/" => url.clone(),
        Some(_) => {
            return Err(io::Error::other(
                "the public URL must have no path, as in https://byleave.example.com",
            ));
        }
        None => web_url(if tls { "https" } else { "http" }, &authority)?,
    };
    let post = Post::of_serve(home);
    let claim = post.open("claim")?;
    let locks = match claim.try_lock() {
        Ok(()) => vec![post.publish(port, &url)?, claim],
        Err(TryLockError::WouldBlock) => Vec::new(),
        Err(TryLockError::Error(error)) => return Err(error),
    };
    Ok(Host {
        url,
        port,
        _locks: locks,
        _twin: twin,
    })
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
    [Post::of_serve(home), Post::of_run(home)]
        .into_iter()
        .filter(|post| post.is_held("live"))
        .filter_map(|post| post.address())
}

/// As [`live_url`], but gives a host that is starting or taking over the time to do so.
pub(crate) async fn await_url(home: &Path) -> Option<Url> {
    let started = Instant::now();
    loop {
        let patience = if Post::of_run(home).is_held("claim") {
            TAKING_OFFICE
        } else {
            ELECTION
        };
        match live_url(home) {
            None if started.elapsed() < patience => tokio::time::sleep(RETRY).await,
            found => return found,
        }
    }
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
        File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(self.0.with_extension(lock))
    }

    fn publish(&self, port: u16, url: &Url) -> io::Result<File> {
        fs::write(self.0.with_extension("address"), format!("{port} {url}\n"))?;
        let live = self.open("live")?;
        // Others only ever hold this lock for an instant.
        live.lock()?;
        Ok(live)
    }

    fn is_held(&self, lock: &str) -> bool {
        let file = File::open(self.0.with_extension(lock));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn address(&self) -> Option<(u16, Url)> {
        let text = fs::read_to_string(self.0.with_extension("address")).ok()?;
        let (port, url) = text.split_once(' ')?;
        port.parse().ok().zip(url.parse().ok())
    }
}

fn web_url(scheme: &str, authority: &str) -> io::Result<Url> {
    Url::parse(&format!("{scheme}://{authority}")).map_err(io::Error::other)
}

/// The wait may last as long as the process, and must not hold up the runtime's shutdown.
async fn on_own_thread(
    wait: impl FnOnce() -> io::Result<File> + Send + 'static,
) -> io::Result<File> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new()
        .name("inbox-claim".into())
        .spawn(move || drop(sender.send(wait())))?;
    receiver.await.map_err(io::Error::other)?
}
