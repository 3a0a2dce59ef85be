//! What the sandbox has kept one command from doing.

mod missing;
mod private_home;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_policy::{FileRules, Stop};
use parking_lot::Mutex;
use rustix::fs::Access;

use self::missing::MissingPaths;
use self::private_home::PrivateHome;
use super::setup::SandboxSetup;
use super::storage::MAX_GIB;
use crate::broker::{Obstacle, OnStop};

/// How many stops of one command are kept. The first ones tell the most.
const MAX_STOPS: usize = 64;

/// One thing that the sandbox stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stopped {
    /// A rule covers this file. With `is_write`, the command may read it but not change it.
    File {
        path: PathBuf,
        stop: Stop,
        is_write: bool,
    },
    /// The journal could not keep this file's earlier state, so it was not changed.
    Unjournalled { path: PathBuf, why: String },
    /// The command looked for this path, which exists only outside. It may not have needed it.
    Unshared { path: PathBuf },
    /// The command looked for these credentials of the user's. It may not have needed them.
    Credential { path: PathBuf },
    /// The command tried to change this path, which it may only read.
    ReadOnly { path: PathBuf },
    /// The command wrote this path in its private home, and not in the user's.
    KeptPrivate { path: PathBuf },
    /// This host is unlisted. The request for it was refused, or is still waiting.
    Host { host: String, port: u16 },
    /// This host is allowed, but the connection to it failed.
    Unreachable {
        host: String,
        port: u16,
        why: String,
    },
    /// The command tried to listen on, or connect to, one of byleave's own ports.
    ReservedPort { port: u16 },
    /// A server listens on this port inside, but the port could not be opened outside.
    Unpublished { port: u16 },
    /// The private folders outgrew their limit, so the command was killed.
    OutOfSpace,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File { path, stop, .. } => write!(f, "{}: {stop}", path.display()),
            Self::Unjournalled { path, why } => write!(
                f,
                "{} was not changed, since the journal cannot keep it: {why}",
                path.display()
            ),
            Self::Unshared { path } => {
                write!(f, "{} exists, but is outside the sandbox", path.display())
            }
            Self::Credential { path } => {
                write!(
                    f,
                    "{} holds credentials, which the sandbox lacks",
                    path.display()
                )
            }
            Self::ReadOnly { path } => write!(f, "{} is read-only in the sandbox", path.display()),
            Self::KeptPrivate { path } => write!(
                f,
                "{} was written to the sandbox's private home, where the user will not find it",
                path.display()
            ),
            Self::Host { host, port } => {
                write!(
                    f,
                    "{host}:{port} is not in `reach`, and has not been approved"
                )
            }
            Self::Unreachable { host, port, why } => write!(f, "cannot reach {host}:{port}: {why}"),
            Self::ReservedPort { port } => write!(
                f,
                "port {port} is byleave's own, so the sandbox neither publishes it nor connects to it"
            ),
            Self::Unpublished { port } => write!(
                f,
                "port {port} could not be opened outside the sandbox, where it may be in use or \
                 privileged, so only contained commands reach this server; choose another port"
            ),
            Self::OutOfSpace => write!(
                f,
                "the sandbox's temporary files and caches passed {MAX_GIB} GiB or nearly filled \
                 the disk, so its commands were ended and those files are being removed"
            ),
        }
    }
}

/// Collects one command's stops.
pub(super) struct Stops {
    rules: FileRules,
    certain: Mutex<Vec<Stopped>>,
    missing: Mutex<MissingPaths>,
    private_home: PrivateHome,
}

impl Stops {
    pub fn new(
        setup: &SandboxSetup,
        shared_paths: Arc<BTreeSet<PathBuf>>,
        rules: FileRules,
    ) -> Self {
        Self {
            rules,
            certain: Mutex::default(),
            missing: Mutex::new(MissingPaths::new(&setup.home, shared_paths)),
            private_home: PrivateHome::as_it_is_now(setup),
        }
    }

    pub fn add(&self, stopped: Stopped) {
        let mut certain = self.certain.lock();

        if certain.len() < MAX_STOPS && !certain.contains(&stopped) {
            certain.push(stopped);
        }
    }

    pub fn remove(&self, stopped: &Stopped) {
        self.certain.lock().retain(|other| other != stopped);
    }

    /// The function through which the command's broker reports.
    pub fn listener(self: &Arc<Self>) -> OnStop {
        let stops = Arc::clone(self);

        Arc::new(move |path, obstacle| stops.add_obstacle(path.to_owned(), obstacle))
    }

    pub fn list(&self) -> Vec<Stopped> {
        let mut stops = self.certain.lock().clone();

        stops.extend(self.private_home.saved_since());
        stops.extend(self.missing.lock().likely_stops(&self.rules));
        stops
    }

    fn add_obstacle(&self, path: PathBuf, obstacle: Obstacle) {
        match obstacle {
            Obstacle::Rule(stop) => {
                let is_write = self.rules.may_read(&path).is_ok();
                self.add(Stopped::File {
                    path,
                    stop,
                    is_write,
                });
            }
            Obstacle::Journal(why) => self.add(Stopped::Unjournalled { path, why }),
            Obstacle::ReadOnly if is_bytecode_cache(&path) || !is_writable_outside(&path) => {}
            Obstacle::ReadOnly => self.add(Stopped::ReadOnly { path }),
            Obstacle::Missing => self.missing.lock().add(&path),
        }
    }
}

/// If the user could not change or make this path either, the sandbox has stopped nothing.
fn is_writable_outside(path: &Path) -> bool {
    let nearest = path.ancestors().find(|step| step.exists());

    nearest.is_some_and(|step| rustix::fs::access(step, Access::WRITE_OK).is_ok())
}

/// Python tries to save bytecode beside every library that it loads, and does well without.
fn is_bytecode_cache(path: &Path) -> bool {
    path.iter().any(|name| name == "__pycache__")
}
