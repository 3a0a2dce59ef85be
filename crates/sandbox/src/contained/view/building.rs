//! Lays out a view and mounts it, in a child of init.
//!
//! Nothing here is decided by what a command can write. A path that leads through a writable
//! folder is not shared, since a command could have made it lead anywhere.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::{Description, Stamp, ViewSpec, layers};
use crate::confine::channel::Channel;
use crate::confine::layout::{
    Access, Layout, PrivatePath, Resolved, is_kernel_interface, is_root, lies_in,
};
use crate::confine::needs::RuntimeNeeds;
use crate::confine::secrets::Hidden;
use crate::confine::{Isolation, folder_entries, mounts, namespaces};
use crate::contained::protocol;
use crate::contained::storage::Storage;

/// Builds the view, and replies with its description and its mount namespace.
pub(in crate::contained) fn build(
    spec: &ViewSpec,
    is_idle: bool,
    replies: &Channel,
) -> io::Result<()> {
    let mut builder = Builder::new(spec);

    let needs = RuntimeNeeds::of_shell(&spec.env, &builder.home, &spec.write, &builder.untrusted);

    builder.add_scope();
    builder.add_private_folders()?;
    builder.add_toolchains(&needs);
    builder.add_layers()?;
    builder.add_settings(&needs)?;
    builder.add_shortcuts();
    builder.clear_leftovers(is_idle)?;

    // Up to here this process was in init's mount namespace, where the layers stay mounted.
    let description = builder.describe();
    namespaces::copy_mount_namespace()?;
    mounts::enter(&builder.layout)?;

    let namespace = rustix::fs::open("/proc/self/ns/mnt", OFlags::CLOEXEC, Mode::empty())?;
    protocol::send_value(replies, description, &[namespace.as_fd()])
}

/// A view while it is laid out.
pub(super) struct Builder<'a> {
    pub spec: &'a ViewSpec,
    pub storage: Storage,
    pub layout: Layout,
    /// The home folder's real path.
    pub home: PathBuf,
    /// The real folders in which commands can write.
    pub untrusted: Vec<PathBuf>,
    /// The places at which layers lie.
    pub layers: Vec<PathBuf>,
    /// The places that hold only the sandbox's own files.
    pub temporary: Vec<PathBuf>,
    pub sources: Vec<(PathBuf, Option<Stamp>)>,
}

impl<'a> Builder<'a> {
    fn new(spec: &'a ViewSpec) -> Self {
        let mut hidden = Hidden::find(&spec.never, Some(&spec.home));

        // The broker guards these by name. A mask would make Git take them for changed.
        hidden.leave_out_files_in(&spec.write);
        hidden.leave_out_files_in(&spec.read);

        let mut layout = Layout::empty(Isolation::Namespaces, hidden);
        let home = layout
            .resolve(&spec.home)
            .unwrap_or_else(|| spec.home.clone());
        layout.set_variable("HOME", &spec.home);

        // A folder that is only read now may have been written by an earlier command.
        let mut untrusted = [&spec.write[..], &spec.read[..]].concat();
        untrusted.retain(|folder| !home.starts_with(folder));
        untrusted.extend([spec.temporary.clone(), spec.private.clone()]);
        untrusted.extend_from_slice(&spec.write);

        Self {
            spec,
            storage: Storage::new(&spec.private),
            layout,
            home,
            untrusted,
            layers: Vec::new(),
            temporary: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// Notes that the view is outdated once this path changes. Call it before reading the path.
    pub fn depend_on(&mut self, path: &Path) {
        if path.to_str().is_some() {
            self.sources.push((path.to_owned(), Stamp::of(path)));
        }
    }

    /// Shows a private file or folder at a place.
    pub fn put(&mut self, place: &Path, source: PathBuf, access: Access) {
        let private = PrivatePath { source, access };

        self.layout.private.insert(place.to_owned(), private);
    }

    /// These paths were real when the line was judged, so one with a link has been tampered with.
    fn add_scope(&mut self) {
        let spec = self.spec;

        for (paths, access) in [(&spec.write, Access::Write), (&spec.read, Access::Read)] {
            for path in paths {
                self.depend_on(path);

                if let Some(resolved) = Resolved::of(path)
                    && resolved.links.is_empty()
                {
                    self.layout.share_resolved(resolved, access);
                }
            }
        }
    }

    /// A real folder of the scope takes the place of a private one.
    fn add_private_folders(&mut self) -> io::Result<()> {
        self.depend_on(&self.spec.temporary);
        layers::mount_shared_memory(&self.storage)?;

        for (place, source) in [
            ("/tmp", self.spec.temporary.clone()),
            ("/var/tmp", self.storage.var_tmp()),
            ("/dev/shm", self.storage.shared_memory()),
        ] {
            if self.layout.access(Path::new(place)).is_none() {
                self.put(Path::new(place), source, Access::Write);
                self.temporary.push(place.into());
            }
        }

        if self.layout.access(&self.home).is_none() && !is_root(&self.home) {
            self.put(&self.home.clone(), self.storage.home(), Access::Write);
            self.temporary.push(self.home.clone());
        }

        self.layout.add_name_service(&self.storage.settings())
    }

    fn add_toolchains(&mut self, needs: &RuntimeNeeds) {
        for path in &needs.read {
            self.share_if_trusted(path);
        }
    }

    /// Lets commands read a path, unless they could have chosen where it leads.
    fn share_if_trusted(&mut self, path: &Path) {
        let Some(resolved) = Resolved::of(path) else {
            // What appears in a shared folder shows by itself.
            if self.layout.access(path).is_none() {
                self.depend_on(path);
            }
            return;
        };

        if resolved.has_link_in(&self.untrusted) {
            return;
        }

        if self.layout.access(&resolved.path).is_some() || is_kernel_interface(&resolved.path) {
            self.layout.links.extend(resolved.links);
        } else if !lies_in(&resolved.path, &self.untrusted) {
            self.depend_on(path);
            self.layout.share_resolved(resolved, Access::Read);
        }
    }

    /// Copies the links in the root and the home folder that lead to the scope, as `~/code` may,
    /// so that a line can spell a path as the user does.
    fn add_shortcuts(&mut self) {
        let scope = [&self.spec.write[..], &self.spec.read[..]].concat();
        let mut entries = folder_entries(Path::new("/"));
        entries.extend(folder_entries(&self.home));

        for entry in entries.iter().filter(|entry| entry.is_symlink()) {
            if let Some(resolved) = Resolved::of(entry)
                && !resolved.has_link_in(&self.untrusted)
                && scope.iter().any(|path| path.starts_with(&resolved.path))
            {
                self.layout.links.extend(resolved.links);
            }
        }
    }

    fn describe(&mut self) -> Description {
        let shared = &self.layout.shared;
        let writable = shared
            .iter()
            .filter(|(_, access)| **access == Access::Write);
        let readable = shared.keys().chain(&self.layers);

        Description {
            env: self.layout.env.clone(),
            shared: Arc::new(
                readable
                    .filter(|path| path.to_str().is_some())
                    .cloned()
                    .collect(),
            ),
            writable: writable.map(|(path, _)| path.clone()).collect(),
            temporary: self.temporary.clone(),
            sources: std::mem::take(&mut self.sources),
        }
    }
}
