//! What the sandbox has kept one command from doing.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use byleave_policy::{FileRules, Stop};
use parking_lot::Mutex;

use super::setup::SandboxSetup;
use super::storage::{MAX_GIB, Storage};
use crate::broker::{Obstacle, OnStop};
use crate::confine::folder_entries;

/// How many stops of one command are kept. The first ones tell the most.
const MAX_STOPS: usize = 64;

/// How many missing paths are kept, and how many are reported. A command that fails for want of a
/// file tries it last.
const MAX_MISSING: usize = 256;
const MAX_UNSHARED: usize = 5;

/// Programs look for optional files in these folders all the time.
const SEARCHED_FOLDERS: [&str; 5] = ["/dev", "/etc", "/proc", "/run", "/sys"];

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
    home: PathBuf,
    private_home: PathBuf,
    /// What the private home held when the command started.
    held_at_start: Vec<(OsString, SystemTime)>,
    shared_paths: Arc<BTreeSet<PathBuf>>,
    rules: FileRules,
    certain: Mutex<Vec<Stopped>>,
    /// The latest paths that the command did not find, and that might exist outside.
    missing: Mutex<VecDeque<PathBuf>>,
}

impl Stops {
    pub fn new(
        setup: &SandboxSetup,
        shared_paths: Arc<BTreeSet<PathBuf>>,
        rules: FileRules,
    ) -> Self {
        let private_home = Storage::new(&setup.private).home();

        Self {
            home: setup.home.clone(),
            held_at_start: documents_in(&private_home),
            private_home,
            shared_paths,
            rules,
            certain: Mutex::default(),
            missing: Mutex::default(),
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
        let missing = self.missing.lock().clone();
        let latest_first = missing.into_iter().rev();

        let unshared = latest_first
            .filter(|path| path.exists())
            .take(MAX_UNSHARED)
            .map(|path| Stopped::Unshared { path });

        let certain = self.certain.lock().clone();
        let certain = certain.into_iter().chain(self.kept_private());

        certain.chain(unshared).collect()
    }

    /// Tools keep their state in dot files. Anything else in a home folder is meant for the user.
    fn kept_private(&self) -> impl Iterator<Item = Stopped> {
        let mut written = documents_in(&self.private_home);
        written.retain(|entry| !self.held_at_start.contains(entry));

        written.into_iter().map(|(name, _)| Stopped::KeptPrivate {
            path: self.home.join(name),
        })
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
            Obstacle::ReadOnly if is_bytecode_cache(&path) => {}
            Obstacle::ReadOnly => self.add(Stopped::ReadOnly { path }),
            Obstacle::Missing => self.add_missing(path),
        }
    }

    fn add_missing(&self, path: PathBuf) {
        // What is missing from a shared folder is missing outside too.
        let is_shared = path
            .ancestors()
            .any(|folder| self.shared_paths.contains(folder));

        if is_shared || self.is_optional_setting(&path) {
            return;
        }

        let mut missing = self.missing.lock();
        missing.retain(|other| *other != path);

        if missing.len() == MAX_MISSING {
            missing.pop_front();
        }
        missing.push_back(path);
    }

    /// Whether programs try this path in passing, as they do the dot files of a home folder.
    fn is_optional_setting(&self, path: &Path) -> bool {
        if let Ok(in_home) = path.strip_prefix(&self.home) {
            return in_home.as_os_str().as_encoded_bytes().starts_with(b".");
        }

        SEARCHED_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder))
    }
}

/// The first entries of a folder that are not dot files, each with its time of change. An empty
/// folder is left out, since it may be the mount point of a later command.
fn documents_in(folder: &Path) -> Vec<(OsString, SystemTime)> {
    let document = |path: PathBuf| {
        let name = path.file_name()?.to_owned();
        let metadata = path.symlink_metadata().ok()?;

        let is_dot_file = name.as_encoded_bytes().starts_with(b".");
        let is_empty_folder = || metadata.is_dir() && folder_entries(&path).is_empty();

        if is_dot_file || metadata.is_symlink() || is_empty_folder() {
            return None;
        }

        Some((name, metadata.modified().ok()?))
    };

    let entries = folder_entries(folder).into_iter();
    entries.filter_map(document).take(MAX_STOPS).collect()
}

/// Python tries to save bytecode beside every library that it loads, and does well without.
fn is_bytecode_cache(path: &Path) -> bool {
    path.iter().any(|name| name == "__pycache__")
}
