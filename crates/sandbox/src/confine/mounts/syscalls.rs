//! Thin wrappers around the kernel's mount interface.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};

use crate::confine::with_path;

// The attributes of a copied mount.
pub(super) const WRITABLE: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
pub(super) const READ_ONLY: u64 = WRITABLE | libc::MOUNT_ATTR_RDONLY;

/// A device on a read-only mount can still be written to, but its owner and mode cannot change.
pub(super) const DEVICE: u64 = libc::MOUNT_ATTR_RDONLY;

/// A path that leads to an open file, whatever becomes of the file's name.
pub(crate) fn path_of(file: &OwnedFd) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Mounts a new instance of a virtual file system, such as `tmpfs`.
pub(crate) fn mount_new(
    file_system: &CStr,
    path: &Path,
    flags: MountFlags,
    options: &CStr,
) -> io::Result<()> {
    let flags = flags | MountFlags::NOSUID;
    rustix::mount::mount(file_system, path, file_system, flags, options)?;

    Ok(())
}

/// A bind mount of a file or folder, with every mount inside it, that is not attached anywhere yet.
pub(super) fn detached_copy(path: &Path, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;

    let copy = rustix::mount::open_tree(CWD, path, flags).map_err(with_path(path))?;
    set_attributes(&copy, attributes).map_err(with_path(path))?;

    Ok(copy)
}

/// Attaches a [`detached_copy`] at an existing path.
pub(super) fn attach(copy: &OwnedFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    rustix::mount::move_mount(copy, "", CWD, path, flags)?;

    Ok(())
}

#[expect(unsafe_code, reason = "mount_setattr(2) has no safe wrapper")]
fn set_attributes(mount: &OwnedFd, attributes: u64) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };

    // SAFETY: the descriptor is open. The kernel only reads the string and the structure, whose
    // size it is told.
    let outcome = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };

    if outcome != 0 {
        return Err(io::Error::last_os_error());
    }

    Ok(())
}
