//! The files through which processes agree on who hosts the inbox, and find out where.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use url::Url;

/// The three files of one kind of host, `run` or `serve`.
///
/// | File | Meaning |
/// |---|---|
/// | `KIND.claim` | Whoever locks it is the host, or is about to be |
/// | `KIND.address` | The port and URL of the latest host |
/// | `KIND.live` | It is locked while that address is being served |
#[derive(Clone)]
pub struct HostFiles {
    folder: PathBuf,
    kind: &'static str,
}

/// The two files that are locked.
#[derive(Clone, Copy)]
pub enum Lock {
    Claim,
    Live,
}

/// Where a host listens.
pub struct Address {
    /// Behind a proxy, this is not the port of `url`.
    pub port: u16,
    pub url: Url,
}

impl HostFiles {
    pub fn of_run(home: &Path) -> Self {
        Self::new(home, "run")
    }

    pub fn of_serve(home: &Path) -> Self {
        Self::new(home, "serve")
    }

    /// Opens a lock's file, creating it if need be. It does not lock it.
    pub fn open(&self, lock: Lock) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;

        File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(self.path(lock.extension()))
    }

    /// Writes the address, and returns the lock that vouches for it. The caller holds the claim.
    pub fn publish(&self, address: &Address) -> io::Result<File> {
        let Address { port, url } = address;
        fs::write(self.path("address"), format!("{port} {url}\n"))?;

        // Other processes hold this lock only for an instant, to test it, so the wait is short.
        let live = self.open(Lock::Live)?;
        live.lock()?;
        Ok(live)
    }

    /// Whether some process holds the lock now.
    pub fn is_held(&self, lock: Lock) -> io::Result<bool> {
        let file = match File::open(self.path(lock.extension())) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(error) => return Err(error),
        };

        match file.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The address that a host of this kind is serving now, if one is.
    pub fn live_address(&self) -> io::Result<Option<Address>> {
        if !self.is_held(Lock::Live)? {
            return Ok(None);
        }
        self.last_address()
    }

    /// The address of the latest host, which may have ended. It is `None` if none is written down.
    pub fn last_address(&self) -> io::Result<Option<Address>> {
        match fs::read_to_string(self.path("address")) {
            Ok(text) => Ok(Address::parse(&text)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn new(home: &Path, kind: &'static str) -> Self {
        Self {
            folder: home.join("inbox"),
            kind,
        }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(self.kind).with_extension(extension)
    }
}

impl Lock {
    fn extension(self) -> &'static str {
        match self {
            Self::Claim => "claim",
            Self::Live => "live",
        }
    }
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let (port, url) = text.split_once(' ')?;

        Some(Self {
            port: port.parse().ok()?,
            url: url.parse().ok()?,
        })
    }
}
