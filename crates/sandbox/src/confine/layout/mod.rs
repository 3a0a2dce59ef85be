//! Everything that a confined server can see, worked out before the init process is forked.

mod resolving;
mod scratch;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::needs::RuntimeNeeds;
use super::secrets::Hidden;
use super::{Isolation, folder_entries};
use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::{Launch, warn};

pub(crate) use resolving::{Resolved, lies_in};

/// The devices that every server may use.
pub(crate) const DEVICES: [&str; 6] = [
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// What a server may do with a path, from the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The files, variables and hosts of one sandbox.
pub(crate) struct Layout {
    pub isolation: Isolation,
    /// The real files that the server may use. No path holds a link, and none is implied by
    /// another.
    pub shared: BTreeMap<PathBuf, Access>,
    pub hidden: Hidden,
    /// Parts of the scratch folder, by the path at which the server finds them.
    pub private: BTreeMap<PathBuf, PrivatePath>,
    /// The links by which shared paths were named, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that the server expects to exist. Unless they are shared, they look empty.
    pub expected_folders: BTreeSet<PathBuf>,
    pub cwd: PathBuf,
    /// Variables to set over those of the launch.
    pub env: Environment,
    /// The patterns of the hosts that the server may connect to.
    pub hosts: Vec<String>,
}

/// A file or folder that belongs to this server alone.
pub(crate) struct PrivatePath {
    /// Where it really is, in the scratch folder.
    pub source: PathBuf,
    pub access: Access,
}

impl Layout {
    /// Joins the profile with what the server's runtime needs. This also prepares the scratch
    /// folder, and creates writable folders that are missing.
    pub fn new(launch: &Launch, profile: &Profile, isolation: Isolation) -> io::Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let home = home_of_server(launch);
        let needs = RuntimeNeeds::find(launch, profile, &cwd, &home);

        let hidden = Hidden::find(&profile.never, launch.home.as_deref());
        let mut layout = Self::empty(isolation, hidden);

        layout.cwd = cwd.clone();
        layout.env = needs.env.clone();
        layout.hosts = profile.hosts.iter().chain(&needs.hosts).cloned().collect();

        for path in profile.write.iter().chain(&needs.write) {
            create_if_missing_folder(path);
        }

        layout.share_scope(&profile.write, Access::Write);
        layout.share_scope(&profile.read, Access::Read);
        layout.share_if_available(&needs.write, Access::Write);
        layout.share_if_available(&needs.read, Access::Read);

        for folder in needs.expected_folders.iter().chain([&cwd]) {
            if let Some(folder) = layout.resolve(folder) {
                layout.expected_folders.insert(folder);
            }
        }

        layout.add_scratch(&profile.scratch, &home, &needs.settings)?;
        layout.yield_to_variables_of(launch);

        Ok(layout)
    }

    /// A layout that shares nothing.
    pub fn empty(isolation: Isolation, hidden: Hidden) -> Self {
        Self {
            isolation,
            shared: BTreeMap::new(),
            hidden,
            private: BTreeMap::new(),
            links: BTreeMap::new(),
            expected_folders: BTreeSet::new(),
            cwd: PathBuf::from("/"),
            env: Environment::new(),
            hosts: Vec::new(),
        }
    }

    /// Shares what a path leads to, and the links on the way, unless it is hidden.
    pub fn share_resolved(&mut self, resolved: Resolved, access: Access) {
        if !self.hidden.covers(&resolved.path) {
            self.links.extend(resolved.links);
            self.share(resolved.path, access);
        }
    }

    /// The widest access that the server has to a path, if it is shared or lies in a shared folder.
    pub fn access(&self, path: &Path) -> Option<Access> {
        path.ancestors()
            .filter_map(|ancestor| self.shared.get(ancestor))
            .max()
            .copied()
    }

    fn share_scope(&mut self, paths: &[PathBuf], access: Access) {
        for path in paths {
            match self.resolve_unless_hidden(path) {
                Some(real_path) => self.share(real_path, access),
                None => warn(&format!(
                    "{} is in the scope, but is missing or is always hidden",
                    path.display()
                )),
            }
        }
    }

    fn share_if_available<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a PathBuf>,
        access: Access,
    ) {
        for path in paths {
            if let Some(resolved) = Resolved::of(path) {
                self.share_resolved(resolved, access);
            }
        }
    }

    /// Shares a path that holds no links.
    fn share(&mut self, path: PathBuf, access: Access) {
        // The sandbox has a root of its own, so the real one is shared entry by entry.
        if is_root(&path) {
            return self.share_if_available(&folder_entries(&path), access);
        }

        let is_implied = self.access(&path) >= Some(access);
        if is_implied || is_kernel_interface(&path) {
            return;
        }

        // The paths beneath it are now implied, unless they have wider access.
        self.shared
            .retain(|other, other_access| !other.starts_with(&path) || *other_access > access);
        self.shared.insert(path, access);
    }

    fn resolve_unless_hidden(&mut self, path: &Path) -> Option<PathBuf> {
        let real_path = self.resolve(path)?;

        if self.hidden.covers(&real_path) {
            return None;
        }

        Some(real_path)
    }

    /// Resolves an existing path as the kernel would. The links on the way are noted, so that the
    /// same spelling works inside the sandbox.
    pub fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let resolved = Resolved::of(path)?;

        self.links.extend(resolved.links);
        Some(resolved.path)
    }

    /// Drops our variables that the launch sets itself. `TMPDIR` is the exception, because the
    /// folder that an inherited one names is not in the sandbox.
    fn yield_to_variables_of(&mut self, launch: &Launch) {
        let is_set_by_launch = |name: &str| {
            let mut own_names = launch.env.keys();
            own_names.any(|own_name| own_name.eq_ignore_ascii_case(name))
        };

        self.env
            .retain(|name, _| name == "TMPDIR" || !is_set_by_launch(name));
    }
}

/// Whether this is one of the kernel's own file systems, which are never shared whole. The sandbox
/// has its own copy of what a server needs from them.
pub(crate) fn is_kernel_interface(path: &Path) -> bool {
    path.starts_with("/proc") || path == Path::new("/dev") || path == Path::new("/sys")
}

/// Whether an absolute path is `/`.
pub(crate) fn is_root(path: &Path) -> bool {
    path.parent().is_none()
}

/// The folder that the server takes for its home.
fn home_of_server(launch: &Launch) -> PathBuf {
    let home = match launch.env.get("HOME") {
        Some(given) => Some(PathBuf::from(given)),
        None => launch.home.clone(),
    };

    match home {
        Some(home) if home.is_absolute() => home,
        _ => PathBuf::from("/nonexistent"),
    }
}

/// A scope may name a folder that the server has yet to fill, and only what exists can be shared.
/// A name with an extension is taken for a file.
fn create_if_missing_folder(path: &Path) {
    if path.extension().is_none() {
        // Usually it exists. If it cannot be made, sharing it reports that it is missing.
        let _ = fs::create_dir(path);
    }
}
