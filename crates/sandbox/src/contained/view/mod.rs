//! The file system that a command sees.
//!
//! Finding the user's toolchains and mounting them is slow, so a child of init does it once, in a
//! mount namespace that is then kept as a view. Each command takes a copy of that namespace.

mod building;
mod cache;
mod layers;
mod leftovers;
mod settings;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_policy::Containment;
use serde::{Deserialize, Serialize};

use super::protocol::{self, Line, Request};
use super::setup::SandboxSetup;
use crate::environment::Environment;

pub(super) use building::build;
pub(super) use cache::{ViewInUse, Views};

/// The client's variables that tell who the user is, and where their settings are.
const ALSO_CONSULTED: [&str; 3] = ["GIT_CONFIG_GLOBAL", "USER", "XDG_CONFIG_HOME"];

/// All that decides what a view holds, besides what is on disk.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ViewSpec {
    private: PathBuf,
    home: PathBuf,
    temporary: PathBuf,
    write: Vec<PathBuf>,
    read: Vec<PathBuf>,
    never: Vec<PathBuf>,
    /// The command's variables that may name a path, and those of [`ALSO_CONSULTED`].
    env: Environment,
}

impl ViewSpec {
    /// `env` is the part of `client_env` that the command inherits.
    pub fn new(
        setup: &SandboxSetup,
        containment: &Containment,
        env: &Environment,
        client_env: &Environment,
    ) -> Self {
        let mut never = containment.never.clone();
        never.extend([setup.byleave_home.clone(), setup.private.clone()]);

        let mut env = env.clone();
        env.retain(|_, value| value.contains('/'));

        for name in ALSO_CONSULTED {
            if let Some(value) = client_env.get(name) {
                env.insert(name.to_owned(), value.clone());
            }
        }

        Self {
            private: setup.private.clone(),
            home: setup.home.clone(),
            temporary: containment.temporary.clone(),
            write: containment.write.clone(),
            read: containment.read.clone(),
            never,
            env,
        }
    }
}

/// What the builder of a view tells about it.
#[derive(Serialize, Deserialize)]
struct Description {
    /// The variables that commands need in it.
    env: Environment,
    /// The real files and folders in it.
    shared: Arc<BTreeSet<PathBuf>>,
    /// Those of them that can be changed.
    writable: Vec<PathBuf>,
    /// The mount points that hold only the sandbox's own files.
    temporary: Vec<PathBuf>,
    /// The real paths that it was built from, also those that were missing.
    sources: Vec<(PathBuf, Option<Stamp>)>,
}

/// Changes when a folder is replaced, or a file is replaced or written to.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    device: u64,
    inode: u64,
    changed: Option<(i64, i64)>,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let changed = (metadata.ctime(), metadata.ctime_nsec());

        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            changed: metadata.is_file().then_some(changed),
        })
    }
}

/// A view that has been built.
pub(super) struct View {
    spec: ViewSpec,
    description: Description,
    namespace: OwnedFd,
}

impl View {
    /// Has init build a view. `is_idle` says that no command is using an earlier one.
    async fn request(init: &Line, spec: ViewSpec, is_idle: bool) -> io::Result<Self> {
        let request = Request::BuildView {
            spec: spec.clone(),
            is_idle,
        };
        let replies = init.request(&request, &[]).await?;

        let (mut description, descriptors) = replies.reply::<Description>().await?;
        let [namespace] = protocol::exactly(descriptors)?;

        // Whatever cleans up /tmp may remove a mount point, and the mounts on it go too.
        for path in description.shared.iter() {
            if let Some(name) = path
                .strip_prefix("/tmp")
                .ok()
                .and_then(|rest| rest.iter().next())
            {
                let mount_point = spec.temporary.join(name);
                let stamp = Stamp::of(&mount_point);

                description.sources.push((mount_point, stamp));
            }
        }

        Ok(Self {
            spec,
            description,
            namespace,
        })
    }

    /// Whether a new view for this spec would be the same.
    fn still_serves(&self, spec: &ViewSpec) -> bool {
        let mut sources = self.description.sources.iter();

        self.spec == *spec && sources.all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    pub fn namespace(&self) -> BorrowedFd<'_> {
        self.namespace.as_fd()
    }

    pub fn env(&self) -> &Environment {
        &self.description.env
    }

    pub fn shared_paths(&self) -> Arc<BTreeSet<PathBuf>> {
        Arc::clone(&self.description.shared)
    }

    pub fn writable_paths(&self) -> &[PathBuf] {
        &self.description.writable
    }

    pub fn temporary_paths(&self) -> &[PathBuf] {
        &self.description.temporary
    }
}
