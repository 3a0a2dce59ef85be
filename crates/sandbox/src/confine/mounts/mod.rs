//! Replaces the init process's root with one that holds only what the layout lists.
//!
//! First, everything to be shared is copied as a detached mount, while the real root is still in
//! sight ([`table`]). Then the root is switched to an empty one, and the copies are attached in it.

mod syscalls;
mod table;

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::FileType;
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags};

use super::layout::Layout;
use super::with_path;
use syscalls::{READ_ONLY, attach, detached_copy, mount_new};
use table::Mount;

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
pub(super) fn enter(layout: &Layout) -> io::Result<()> {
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
pub(super) fn try_privileged_steps() -> io::Result<()> {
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
        Mount::Link { target } => make_link(path, target),
        Mount::Copy(copy) => {
            if is_folder(copy)? {
                make_folder_mount_point(path)?;
            } else {
                make_file_mount_point(path)?;
            }

            attach(copy, path)
        }
        Mount::CopyWithPinnedFolders {
            copy,
            underneath,
            folders,
        } => {
            make_folder_mount_point(path)?;
            attach(underneath, path)?;

            // Children go first, since mounting on a folder covers what is inside it.
            for folder in folders.iter().rev() {
                mount_new(c"tmpfs", folder, MountFlags::RDONLY, c"")?;
            }

            attach(copy, path)
        }
        Mount::Temporary => {
            make_folder_mount_point(path)?;
            mount_new(c"tmpfs", path, MountFlags::NODEV, c"mode=1777")
        }
        Mount::Terminals => {
            let options = c"newinstance,ptmxmode=666,mode=620";

            make_folder_mount_point(path)?;
            mount_new(c"devpts", path, MountFlags::NOEXEC, options)
        }
        Mount::EmptyFolder => {
            make_folder_mount_point(path)?;
            mount_new(c"tmpfs", path, MountFlags::empty(), c"mode=755")
        }
    }
}

fn make_read_only(folder: &Path) -> io::Result<()> {
    let flags = MountFlags::BIND | MountFlags::RDONLY;

    rustix::mount::mount_remount(folder, flags, "").map_err(with_path(folder))
}

fn is_folder(copy: &OwnedFd) -> io::Result<bool> {
    let status = rustix::fs::fstat(copy)?;

    Ok(FileType::from_raw_mode(status.st_mode).is_dir())
}

// The private home keeps the links and mount points of earlier runs, which may no longer fit. Each
// of the next three functions therefore replaces a leftover of the wrong type.

fn make_link(path: &Path, target: &Path) -> io::Result<()> {
    if path.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }

    let _ = remove_leftover(path);
    create_parent(path)?;

    match std::os::unix::fs::symlink(target, path) {
        // Another run has just made it, or the server keeps a folder of its own there.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

fn make_folder_mount_point(path: &Path) -> io::Result<()> {
    if let Ok(found) = path.symlink_metadata() {
        if found.is_dir() {
            return Ok(());
        }
        remove_leftover(path)?;
    }

    fs::create_dir_all(path)
}

fn make_file_mount_point(path: &Path) -> io::Result<()> {
    if let Ok(found) = path.symlink_metadata() {
        if !found.is_dir() {
            return Ok(());
        }
        remove_leftover(path)?;
    }

    create_parent(path)?;
    fs::write(path, "")
}

/// Removes a file, a link or an empty folder.
fn remove_leftover(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir(path))
}

fn create_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}
