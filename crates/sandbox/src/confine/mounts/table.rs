//! Turns the layout into a table of what to put at each path of the new root.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;

use super::syscalls::{DEVICE, READ_ONLY, WRITABLE, attach, detached_copy, mount_new};
use crate::confine::layout::{Access, DEVICES, Layout, is_kernel_interface, is_root};
use crate::confine::with_path;

const TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

/// The usual links in `/dev`, with their targets.
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];

/// What the new root has at one path.
pub(super) enum Mount {
    /// A detached copy of a real file or folder.
    Copy(OwnedFd),
    /// A copy of a writable folder that has hidden paths inside.
    ///
    /// If the server renamed a folder on the way to one, the next run would not hide it. The kernel
    /// refuses to rename a mount point, so each of those `folders` is made one, in a second copy
    /// that lies `underneath` the first.
    CopyWithPinnedFolders {
        copy: OwnedFd,
        underneath: OwnedFd,
        folders: BTreeSet<PathBuf>,
    },
    /// A symbolic link, which needs no mount.
    Link { target: PathBuf },
    /// A new, writable folder in memory.
    Temporary,
    /// A new set of pseudo-terminals.
    Terminals,
    /// A read-only folder that holds only the way to other entries.
    EmptyFolder,
}

/// Every entry of the new root, by its path.
pub(super) type Table = BTreeMap<PathBuf, Mount>;

/// Makes the detached copies. On the way, it masks the hidden paths in this mount namespace.
pub(super) fn prepare(layout: &Layout) -> io::Result<Table> {
    let mut table = standard_mounts()?;

    // The scratch folder may lie inside a hidden one, so it is copied before anything is masked.
    for (place, private) in &layout.private {
        let copy = detached_copy(&private.source, attributes(private.access))?;
        table.insert(place.clone(), Mount::Copy(copy));
    }

    for (path, &access) in &layout.shared {
        // The copy takes these masks with it.
        for hidden in layout.hidden.outermost_beneath(path) {
            mask(hidden).map_err(with_path(hidden))?;
        }

        table.insert(path.clone(), copy_shared(layout, path, access)?);
    }

    for (path, target) in &layout.links {
        if is_free(layout, path) {
            let target = target.clone();
            table.entry(path.clone()).or_insert(Mount::Link { target });
        }
    }

    let mut empty_folders = stand_in_folders(layout, &table);
    empty_folders.extend(layout.expected_folders.iter().cloned());

    for folder in empty_folders {
        if is_free(layout, &folder) {
            table.entry(folder).or_insert(Mount::EmptyFolder);
        }
    }

    Ok(table)
}

/// What every sandbox has: temporary folders, and a small `/dev`.
fn standard_mounts() -> io::Result<Table> {
    let mut table = Table::from([
        ("/dev/shm".into(), Mount::Temporary),
        ("/dev/pts".into(), Mount::Terminals),
    ]);

    for folder in TEMPORARY_FOLDERS {
        table.insert(folder.into(), Mount::Temporary);
    }

    for (path, target) in DEVICE_LINKS {
        let target = target.into();
        table.insert(path.into(), Mount::Link { target });
    }

    for device in DEVICES.map(Path::new) {
        if device.exists() {
            table.insert(device.into(), Mount::Copy(detached_copy(device, DEVICE)?));
        }
    }

    Ok(table)
}

fn copy_shared(layout: &Layout, path: &Path, access: Access) -> io::Result<Mount> {
    let copy = detached_copy(path, attributes(access))?;

    if access == Access::Read {
        return Ok(Mount::Copy(copy));
    }

    let mut folders = BTreeSet::new();

    for hidden in layout.hidden.outermost_beneath(path) {
        let parents = hidden.ancestors().skip(1);
        let inside_path = parents.take_while(|parent| *parent != path);

        folders.extend(inside_path.map(Path::to_owned));
    }

    if folders.is_empty() {
        return Ok(Mount::Copy(copy));
    }

    Ok(Mount::CopyWithPinnedFolders {
        copy,
        underneath: detached_copy(path, READ_ONLY)?,
        folders,
    })
}

/// Covers a hidden path. A folder then looks empty. A file becomes a device that cannot be opened,
/// so that no program mistakes it for an empty file.
fn mask(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return mount_new(c"tmpfs", path, MountFlags::RDONLY, c"mode=0");
    }

    attach(&detached_copy(Path::new("/dev/null"), READ_ONLY)?, path)
}

/// Whether we may put something of our own at a path, which is so unless the real one shows there.
fn is_free(layout: &Layout, path: &Path) -> bool {
    layout.access(path).is_none() && !is_kernel_interface(path) && !is_root(path)
}

/// The folders in the private home and `/tmp` that have the name of a real folder, because the way
/// to a shared path leads through them.
///
/// A file that is written there would seem saved and be lost, so they are made read-only. `.cache`
/// and other dot folders are left out, since a server keeps its own state in them.
fn stand_in_folders(layout: &Layout, table: &Table) -> Vec<PathBuf> {
    let mut private_areas: Vec<&Path> = layout.private.keys().map(PathBuf::as_path).collect();
    private_areas.extend(TEMPORARY_FOLDERS.map(Path::new));

    let mut folders = Vec::new();

    for area in private_areas {
        for path in table.keys().chain(&layout.expected_folders) {
            if let Ok(inside) = path.strip_prefix(area)
                && let Some(name) = inside.iter().next()
                && !name.as_encoded_bytes().starts_with(b".")
            {
                folders.push(area.join(name));
            }
        }
    }

    folders
}

fn attributes(access: Access) -> u64 {
    match access {
        Access::Read => READ_ONLY,
        Access::Write => WRITABLE,
    }
}
