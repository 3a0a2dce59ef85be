//! Replaces the init process's root with one that holds only what the layout lists.
//!
//! First, everything to be shared is copied as a detached mount, while the real root is still in
//! sight ([`table`]). Then the root is switched to an empty one, and the copies are attached in it.

mod points;
mod syscalls;
mod table;

use std::ffi::CStr;
use std::fs;
use std::io;
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags};

use super::layout::Layout;
use super::with_path;
use syscalls::{READ_ONLY, attach, detached_copy};
use table::Mount;

pub(crate) use syscalls::{mount_new, path_of};

/// Root can write to these even with no capability, so they are made read-only.
const KERNEL_SETTINGS: [&str; 6] = [
    "/proc/acpi",
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
];

/// Moves this process into the sandbox's file system. It must be in a new mount namespace.
pub(crate) fn enter(layout: &Layout) -> io::Result<()> {
    stop_propagation()?;
    let mounts = table::prepare(layout)?;
    switch_root()?;

    // Parents sort before their children.
    for (path, mount) in &mounts {
        place(path, mount).map_err(with_path(path))?;
    }

    // These had to stay writable until the mount points inside them were made.
    for (path, mount) in &mounts {
        if matches!(mount, Mount::EmptyFolder) {
            make_read_only(path)?;
        }
    }
    make_read_only(Path::new("/"))?;

    std::env::set_current_dir(&layout.cwd).map_err(with_path(&layout.cwd))
}

/// Takes every kind of privileged step that [`enter`] does, to learn whether the kernel allows it.
pub(crate) fn try_privileged_steps() -> io::Result<()> {
    stop_propagation()?;
    switch_root()
}

/// Keeps mounts that are made inside the namespace from appearing outside, and the reverse.
fn stop_propagation() -> io::Result<()> {
    let flags = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    rustix::mount::mount_change("/", flags)?;

    Ok(())
}

/// Switches to a root that holds nothing but `/proc`.
fn switch_root() -> io::Result<()> {
    // Any folder will do as the mount point of the new root, and this one always exists.
    let new_root = Path::new("/dev");
    mount_new(c"tmpfs", new_root, MountFlags::empty(), c"mode=755")?;
    std::env::set_current_dir(new_root)?;

    // The kernel allows a new /proc only while the old one is in sight.
    let proc = Path::new("proc");
    fs::create_dir(proc)?;
    mount_new(c"proc", proc, MountFlags::NODEV | MountFlags::NOEXEC, c"")?;

    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;

    for path in KERNEL_SETTINGS.map(Path::new) {
        if path.exists() {
            attach(&detached_copy(path, READ_ONLY)?, path)?;
        }
    }

    Ok(())
}

/// Puts one entry of the table into the new root.
fn place(path: &Path, mount: &Mount) -> io::Result<()> {
    match mount {
        Mount::Link { target } => points::link(path, target),
        Mount::Copy(copy) => {
            let point = if points::is_folder(copy)? {
                points::folder(path)?
            } else {
                points::file(path)?
            };

            attach(copy, &path_of(&point))
        }
        Mount::CopyWithPinnedFolders {
            copy,
            underneath,
            folders,
        } => {
            attach(underneath, &path_of(&points::folder(path)?))?;

            // Children go first, since mounting on a folder covers what is inside it.
            for folder in folders.iter().rev() {
                mount_at(folder, c"tmpfs", MountFlags::RDONLY, c"")?;
            }

            attach(copy, &path_of(&points::folder(path)?))
        }
        Mount::Temporary => mount_at(path, c"tmpfs", MountFlags::NODEV, c"mode=1777"),
        Mount::Terminals => {
            let options = c"newinstance,ptmxmode=666,mode=620";

            mount_at(path, c"devpts", MountFlags::NOEXEC, options)
        }
        Mount::EmptyFolder => mount_at(path, c"tmpfs", MountFlags::empty(), c"mode=755"),
    }
}

/// Mounts a new instance of a virtual file system at a folder of the new root.
fn mount_at(path: &Path, file_system: &CStr, flags: MountFlags, options: &CStr) -> io::Result<()> {
    let point = points::folder(path)?;

    mount_new(file_system, &path_of(&point), flags, options)
}

fn make_read_only(folder: &Path) -> io::Result<()> {
    let flags = MountFlags::BIND | MountFlags::RDONLY;

    rustix::mount::mount_remount(folder, flags, "").map_err(with_path(folder))
}
