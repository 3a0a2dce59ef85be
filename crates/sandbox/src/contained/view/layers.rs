//! Private layers over the caches of toolchains.
//!
//! A layer is an overlay: it shows what the user's cache holds, and keeps every change in the
//! project's private folder. It is mounted once, in init's mount namespace.

use std::ffi::CString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use byleave_policy::places::CACHES;
use byleave_wire::Digest;
use rustix::fs::{Mode, OFlags};
use rustix::mount::MountFlags;

use super::building::Builder;
use crate::confine::layout::{Access, Resolved, lies_in};
use crate::confine::mounts::{mount_new, path_of};
use crate::contained::storage::{Storage, make_private_folder};

/// Variables that move a folder of [`CACHES`], each with that folder's usual place.
const MOVED_FOLDERS: [(&str, &str); 8] = [
    ("BUN_INSTALL", ".bun"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("PUB_CACHE", ".pub-cache"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
];

/// Variables that name one cache.
const CACHE_VARIABLES: [&str; 19] = [
    "BUN_INSTALL_CACHE_DIR",
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "CONDA_PKGS_DIRS",
    "COREPACK_HOME",
    "CYPRESS_CACHE_FOLDER",
    "DENO_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_STORE_DIR",
    "NUGET_PACKAGES",
    "PIP_CACHE_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "POETRY_CACHE_DIR",
    "PYTHONPYCACHEPREFIX",
    "SCCACHE_DIR",
    "UV_CACHE_DIR",
    "UV_PYTHON_INSTALL_DIR",
    "YARN_CACHE_FOLDER",
];

/// How much of a place's digest names its layer's folder.
const NAME_LENGTH: usize = 16;

impl Builder<'_> {
    pub(super) fn add_layers(&mut self) -> io::Result<()> {
        let mut caches: Vec<PathBuf> = CACHES.iter().map(|name| self.home.join(name)).collect();

        for (variable, usual_place) in MOVED_FOLDERS {
            if let Some(folder) = self.path_in(variable) {
                self.add_moved_folder(&folder, usual_place)?;

                let inside = |name| Path::new(name).strip_prefix(usual_place).ok();
                caches.extend(
                    CACHES
                        .iter()
                        .filter_map(inside)
                        .map(|rest| folder.join(rest)),
                );
            }
        }

        for variable in CACHE_VARIABLES {
            caches.extend(self.path_in(variable));
        }

        // A cache inside another needs no layer of its own, and sorts after it.
        caches.sort();

        for cache in caches {
            self.add_layer(&cache)?;
        }

        Ok(())
    }

    /// The absolute path that a variable holds, or the first if it lists several.
    pub(super) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        let mut variables = self.spec.env.iter();
        let (_, value) = variables.find(|(name, _)| name.eq_ignore_ascii_case(variable))?;
        let path = PathBuf::from(value.split(':').next()?);

        path.is_absolute().then_some(path)
    }

    /// Tools keep locks beside their caches. In the home folder those are private already, and
    /// elsewhere they need a private folder too.
    fn add_moved_folder(&mut self, folder: &Path, usual_place: &str) -> io::Result<()> {
        let Some(place) = self.place_for(folder) else {
            return Ok(());
        };

        if place == self.home.join(usual_place) {
            return Ok(());
        }

        let source = self.folder_for(&place).join("plain");
        make_private_folder(&source)?;
        self.put(&place, source, Access::Write);
        self.temporary.push(place.clone());

        // A shared folder above it, such as /usr, does not show through this one.
        if let Some(commands) = self.place_for(&place.join("bin"))
            && commands.is_dir()
        {
            self.put(&commands.clone(), commands, Access::Read);
        }

        Ok(())
    }

    fn add_layer(&mut self, cache: &Path) -> io::Result<()> {
        self.depend_on(cache);

        let Some(place) = self.place_for(cache) else {
            return Ok(());
        };

        let holds_secrets = self
            .layout
            .hidden
            .outermost_beneath(&place)
            .next()
            .is_some();

        if (!place.exists() && self.can_be_made_inside(&place)) || lies_in(&place, &self.layers) {
            return Ok(());
        }

        let folder = self.folder_for(&place);
        let merged = folder.join("merged");
        make_private_folder(&merged)?;

        // Without an overlay, as on a disk that cannot hold one, this folder is an empty cache.
        if !is_mount_point(&merged)? && !holds_secrets {
            let _ = mount_overlay(&place, &folder, &merged);
        }

        // Elsewhere the rules on reading still apply to the user's files in it.
        if self.layout.access(&place) == Some(Access::Write) {
            self.temporary.push(place.clone());
        }

        // The layer shows what was shared in it, and lets that be changed.
        self.layout
            .shared
            .retain(|path, _| !path.starts_with(&place));
        self.put(&place, merged, Access::Write);
        self.layers.push(place);

        Ok(())
    }

    /// The real path at which a private folder can stand in for this one, which may be missing.
    /// `None` if it is part of the project, or would cover more than a cache.
    fn place_for(&mut self, folder: &Path) -> Option<PathBuf> {
        let (existing, resolved) = folder
            .ancestors()
            .find_map(|ancestor| Some((ancestor, Resolved::of(ancestor)?)))?;

        let missing_part = folder.strip_prefix(existing).ok()?;
        let place: PathBuf = resolved.path.join(missing_part).components().collect();

        // A scope that takes in the whole home folder still gets layers.
        let mut projects = self.spec.write.clone();
        projects.retain(|folder| !self.home.starts_with(folder));
        projects.push(self.spec.temporary.clone());

        let mut covered = self.untrusted.iter().chain([&self.home]);
        let is_too_wide = covered.any(|path| path.starts_with(&place));

        // No mount point can be made in a real folder.
        let has_no_mount_point = existing != folder && self.is_real(&resolved.path);
        let is_odd = missing_part.iter().any(|name| name == "..") || place.is_file();

        if resolved.has_link_in(&self.untrusted)
            || lies_in(&place, &projects)
            || self.layout.hidden.covers(&place)
            || is_too_wide
            || has_no_mount_point
            || is_odd
        {
            return None;
        }

        self.layout.links.extend(resolved.links);
        Some(place)
    }

    /// Whether a command could make this folder for itself, in one of its private folders. Those
    /// on the way to a shared path, such as `~/go` with its `bin`, are read-only.
    fn can_be_made_inside(&self, place: &Path) -> bool {
        let mut parents = place.ancestors().skip(1);

        let Some(area) = parents.find(|parent| self.layout.private.contains_key(*parent)) else {
            return false;
        };
        let Some(name) = place.iter().nth(area.iter().count()) else {
            return false;
        };

        let top = area.join(name);
        let is_on_the_way = self.layout.shared.keys().any(|path| path.starts_with(&top));

        name.as_encoded_bytes().starts_with(b".") || !is_on_the_way
    }

    /// Whether the view shows the real folder at this path.
    pub(super) fn is_real(&self, path: &Path) -> bool {
        let layout = &self.layout;
        let is_entry = |folder: &&Path| {
            layout.shared.contains_key(*folder) || layout.private.contains_key(*folder)
        };

        match path.ancestors().find(is_entry) {
            Some(nearest) => layout.shared.contains_key(nearest),
            None => false,
        }
    }

    fn folder_for(&self, place: &Path) -> PathBuf {
        let mut name = Digest::of(place.as_os_str().as_encoded_bytes()).to_string();
        name.truncate(NAME_LENGTH);

        self.storage.layers().join(name)
    }
}

/// Mounts the memory that all of the sandbox's commands share, unless that has been done.
pub(super) fn mount_shared_memory(storage: &Storage) -> io::Result<()> {
    let folder = storage.shared_memory();

    if is_mount_point(&folder)? {
        return Ok(());
    }

    mount_new(c"tmpfs", &folder, MountFlags::NODEV, c"mode=1777,size=25%")
}

fn mount_overlay(cache: &Path, folder: &Path, merged: &Path) -> io::Result<()> {
    let upper = folder.join("upper");
    let work = folder.join("work");
    make_private_folder(&upper)?;
    make_private_folder(&work)?;

    // The options name each folder by a descriptor, since a path may hold commas and colons.
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let lower = rustix::fs::open(cache, flags, Mode::empty())?;
    let upper = rustix::fs::open(upper, flags, Mode::empty())?;
    let work = rustix::fs::open(work, flags, Mode::empty())?;

    let options = format!(
        "lowerdir={},upperdir={},workdir={},userxattr",
        path_of(&lower).display(),
        path_of(&upper).display(),
        path_of(&work).display(),
    );

    mount_new(
        c"overlay",
        merged,
        MountFlags::NODEV,
        &CString::new(options)?,
    )
}

fn is_mount_point(folder: &Path) -> io::Result<bool> {
    Ok(folder.metadata()?.dev() != folder.join("..").metadata()?.dev())
}
