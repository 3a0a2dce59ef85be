//! Where a keeper listens, and which processes share one.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use byleave_gate::environment::{self, EnvironmentError};
use byleave_policy::Dirs;
use byleave_wire::{Digest, Secret};
use tokio::net::{UnixListener, UnixStream};

/// How many hexadecimal digits a keeper's name has.
const NAME_LENGTH: usize = 16;

/// The fields of a process's status that say what it may do.
const POWERS: [&str; 5] = ["Uid:", "Gid:", "CapEff:", "NoNewPrivs:", "Seccomp_filters:"];

/// A keeper's Unix socket, in byleave's folder. No contained command can see that folder.
#[derive(Clone)]
pub struct Address {
    folder: PathBuf,
    name: String,
}

/// While this is held, no other keeper of byleave's folder starts or stops listening.
pub struct ListeningLock(#[expect(dead_code, reason = "closing it unlocks")] File);

impl Address {
    /// The address of the keeper that this process would start for an agent. Its project is the
    /// working folder of `dirs`.
    ///
    /// A keeper has the binary, the store and the powers of the process that started it. So it is
    /// shared only with processes that have the same.
    pub fn for_project(dirs: &Dirs, agent: Option<&str>) -> Result<Self, EnvironmentError> {
        let secret = match agent {
            Some(agent) => environment::agent_secret(agent, &dirs.byleave_home)?,
            None => None,
        };
        let secret = secret.as_ref().map_or("", Secret::expose);
        let store = std::env::var_os("BYLEAVE_STORE").unwrap_or_default();
        let process = describe_this_process().map_err(EnvironmentError::OwnProcess)?;

        let digest = Digest::of_parts([
            dirs.cwd.as_os_str().as_encoded_bytes(),
            dirs.home.as_os_str().as_encoded_bytes(),
            agent.unwrap_or_default().as_bytes(),
            secret.as_bytes(),
            store.as_encoded_bytes(),
            process.as_bytes(),
        ]);

        let mut name = digest.to_string();
        name.truncate(NAME_LENGTH);

        Ok(Self {
            folder: keepers_folder(&dirs.byleave_home),
            name,
        })
    }

    /// The address whose name the text starts with, as a ticket does.
    pub fn named(byleave_home: &Path, text: &str) -> Option<Self> {
        let name = text.get(..NAME_LENGTH)?;
        if !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }

        Some(Self {
            folder: keepers_folder(byleave_home),
            name: name.to_owned(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file to which the keeper writes its diagnostics.
    pub fn diagnostics(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.name))
    }

    /// Makes the folder of the sockets, which only this user can enter.
    pub fn create_folder(&self) -> io::Result<()> {
        create_private_folder(&self.folder)
    }

    /// Waits for the lock under which [`Self::listen`] and [`Self::remove`] must be called.
    pub fn lock(&self) -> io::Result<ListeningLock> {
        let folder = File::open(&self.folder)?;
        folder.lock()?;

        Ok(ListeningLock(folder))
    }

    pub async fn connect(&self) -> io::Result<UnixStream> {
        let folder = File::open(&self.folder)?;
        UnixStream::connect(self.short_path(&folder)).await
    }

    /// Listens here, in place of a keeper that has died.
    pub fn listen(&self, _lock: &ListeningLock) -> io::Result<UnixListener> {
        let folder = File::open(&self.folder)?;

        let _ = fs::remove_file(self.socket());
        UnixListener::bind(self.short_path(&folder))
    }

    /// Stops new connections, and removes the diagnostics if there are none.
    pub fn remove(&self, _lock: &ListeningLock) {
        let _ = fs::remove_file(self.socket());

        let diagnostics = self.diagnostics();
        if diagnostics.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(diagnostics);
        }
    }

    /// The socket's inode. It tells whether the socket has been removed or replaced.
    pub fn inode(&self) -> Option<u64> {
        Some(self.socket().symlink_metadata().ok()?.ino())
    }

    fn socket(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// A socket's path may have only 107 bytes, and byleave's folder may have more.
    fn short_path(&self, folder: &File) -> PathBuf {
        PathBuf::from(format!(
            "/proc/self/fd/{}/{}",
            folder.as_raw_fd(),
            self.name
        ))
    }
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn keepers_folder(byleave_home: &Path) -> PathBuf {
    byleave_home.join("keepers")
}

fn describe_this_process() -> io::Result<String> {
    let binary = fs::metadata("/proc/self/exe")?;
    let mut description = format!("{} {} {}", binary.dev(), binary.ino(), binary.mtime());

    for namespace in ["user", "mnt", "net"] {
        let link = fs::read_link(format!("/proc/self/ns/{namespace}"))?;
        description.push_str(&link.to_string_lossy());
    }

    for line in fs::read_to_string("/proc/self/status")?.lines() {
        if POWERS.iter().any(|field| line.starts_with(field)) {
            description.push_str(line);
        }
    }

    Ok(description)
}
