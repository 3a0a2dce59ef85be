//! Replaces the keeper's root with one that holds only what the plan lists.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use super::at;
use super::plan::{Access, Plan, is_kernel_interface};
use super::restrict::DEVICES;

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY | WRITABLE;
const WRITABLE: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];

/// Root owns these even with no capability.
const KERNEL_SETTINGS: [&str; 6] = [
    "/proc/acpi",
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
];

enum Entry {
    Tree(OwnedFd),
    /// A writable folder with hidden paths inside. Were one of the folders on the way renamed, the next run would not
    /// hide what it holds. A mount point cannot be renamed, so each is made one in a copy that lies underneath.
    Pinned {
        tree: OwnedFd,
        underneath: OwnedFd,
        folders: BTreeSet<PathBuf>,
    },
    Link(PathBuf),
    Temporary,
    Terminals,
    /// A read-only folder that holds only the way to other entries.
    Empty,
}

pub(super) fn enter(plan: &Plan) -> io::Result<()> {
    make_private()?;
    let entries = entries(plan)?;
    switch_root()?;
    // Parents sort before their children.
    for (path, entry) in &entries {
        place(path, entry).map_err(at(path))?;
    }
    let empty = entries
        .iter()
        .filter(|(_, entry)| matches!(entry, Entry::Empty))
        .map(|(path, _)| path.as_path());
    for folder in empty.chain([Path::new("/")]) {
        rustix::mount::mount_remount(folder, MountFlags::BIND | MountFlags::RDONLY, "")
            .map_err(at(folder))?;
    }
    std::env::set_current_dir(&plan.cwd).map_err(at(&plan.cwd))
}

/// Takes every kind of step that [`enter`] does.
pub(super) fn rehearse() -> io::Result<()> {
    make_private()?;
    switch_root()
}

fn make_private() -> io::Result<()> {
    Ok(rustix::mount::mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?)
}

fn entries(plan: &Plan) -> io::Result<BTreeMap<PathBuf, Entry>> {
    let mut entries = BTreeMap::from([
        ("/tmp".into(), Entry::Temporary),
        ("/var/tmp".into(), Entry::Temporary),
        ("/dev/shm".into(), Entry::Temporary),
        ("/dev/pts".into(), Entry::Terminals),
    ]);
    entries.extend(DEVICE_LINKS.map(|(path, target)| (path.into(), Entry::Link(target.into()))));
    for device in DEVICES
        .into_iter()
        .map(Path::new)
        .filter(|device| device.exists())
    {
        entries.insert(
            device.into(),
            Entry::Tree(copy(device, libc::MOUNT_ATTR_RDONLY)?),
        );
    }
    // The scratch folder may lie inside a hidden one, so it is copied first. Later copies carry the masks with them.
    for (place, (source, access)) in &plan.private {
        entries.insert(
            place.clone(),
            Entry::Tree(copy(source, attributes(*access))?),
        );
    }
    for (path, &access) in &plan.shared {
        plan.hidden
            .beneath(path)
            .try_for_each(|hidden| mask(hidden).map_err(at(hidden)))?;
        entries.insert(path.clone(), shared(plan, path, access)?);
    }

    let is_ours = |path: &Path| {
        plan.access(path).is_none() && !is_kernel_interface(path) && path.parent().is_some()
    };
    for (path, target) in plan.links.iter().filter(|(path, _)| is_ours(path)) {
        entries
            .entry(path.clone())
            .or_insert(Entry::Link(target.clone()));
    }
    for folder in plan
        .expected
        .iter()
        .cloned()
        .chain(look_alikes(plan, &entries))
        .filter(|folder| is_ours(folder))
    {
        entries.entry(folder).or_insert(Entry::Empty);
    }
    Ok(entries)
}

/// Folders in the private home and /tmp that stand for real ones. A file written there would seem saved and be lost,
/// so they are read-only; but not `.cache` and its kind, where a server keeps its own state.
fn look_alikes(plan: &Plan, entries: &BTreeMap<PathBuf, Entry>) -> Vec<PathBuf> {
    let areas = plan
        .private
        .keys()
        .map(PathBuf::as_path)
        .chain(["/tmp", "/var/tmp"].map(Path::new));
    let first_step = |area: &Path, path: &Path| {
        let name = path.strip_prefix(area).ok()?.iter().next()?;
        (!name.as_encoded_bytes().starts_with(b".")).then(|| area.join(name))
    };
    areas
        .flat_map(|area| {
            entries
                .keys()
                .chain(&plan.expected)
                .filter_map(move |path| first_step(area, path))
        })
        .collect()
}

fn shared(plan: &Plan, path: &Path, access: Access) -> io::Result<Entry> {
    let tree = copy(path, attributes(access))?;
    let on_the_way = plan
        .hidden
        .beneath(path)
        .flat_map(|hidden| hidden.ancestors().skip(1).take_while(|up| *up != path));
    let folders: BTreeSet<_> = on_the_way.map(Path::to_owned).collect();
    if access == Access::Read || folders.is_empty() {
        return Ok(Entry::Tree(tree));
    }
    Ok(Entry::Pinned {
        tree,
        underneath: copy(path, READ_ONLY)?,
        folders,
    })
}

fn attributes(access: Access) -> u64 {
    if access == Access::Write {
        WRITABLE
    } else {
        READ_ONLY
    }
}

/// A folder looks empty. A file becomes a device that cannot be opened, so that nothing mistakes it for an empty file.
fn mask(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        mount(c"tmpfs", path, MountFlags::RDONLY, c"mode=0")
    } else {
        attach(&copy(Path::new("/dev/null"), READ_ONLY)?, path)
    }
}

fn switch_root() -> io::Result<()> {
    // Any folder will do for the new root, and this one always exists.
    let root = Path::new("/dev");
    mount(c"tmpfs", root, MountFlags::empty(), c"mode=755")?;
    std::env::set_current_dir(root)?;
    // The kernel allows a new /proc only while the old one is in sight.
    fs::create_dir("proc")?;
    mount(
        c"proc",
        Path::new("proc"),
        MountFlags::NODEV | MountFlags::NOEXEC,
        c"",
    )?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    let mut settings = KERNEL_SETTINGS
        .into_iter()
        .map(Path::new)
        .filter(|path| path.exists());
    settings.try_for_each(|path| attach(&copy(path, READ_ONLY)?, path))
}

fn place(path: &Path, entry: &Entry) -> io::Result<()> {
    let is_folder = match entry {
        Entry::Tree(tree) => FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode).is_dir(),
        Entry::Link(target) => return make_link(path, target),
        _ => true,
    };
    make_mount_point(path, is_folder)?;
    match entry {
        Entry::Tree(tree) => attach(tree, path),
        Entry::Pinned {
            tree,
            underneath,
            folders,
        } => {
            attach(underneath, path)?;
            folders
                .iter()
                .rev()
                .try_for_each(|folder| mount(c"tmpfs", folder, MountFlags::RDONLY, c""))?;
            attach(tree, path)
        }
        Entry::Temporary => mount(c"tmpfs", path, MountFlags::NODEV, c"mode=1777"),
        Entry::Terminals => mount(
            c"devpts",
            path,
            MountFlags::NOEXEC,
            c"newinstance,ptmxmode=666,mode=620",
        ),
        Entry::Empty | Entry::Link(_) => mount(c"tmpfs", path, MountFlags::empty(), c"mode=755"),
    }
}

/// The private home keeps the links and mount points of earlier runs, which may no longer fit.
fn make_link(path: &Path, target: &Path) -> io::Result<()> {
    if path.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match std::os::unix::fs::symlink(target, path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

fn make_mount_point(path: &Path, is_folder: bool) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() == is_folder => return Ok(()),
        Ok(_) => fs::remove_file(path).or_else(|_| fs::remove_dir(path))?,
        Err(_) => path.parent().map_or(Ok(()), fs::create_dir_all)?,
    }
    if is_folder {
        fs::create_dir_all(path)
    } else {
        fs::write(path, "")
    }
}

fn mount(kind: &CStr, path: &Path, flags: MountFlags, options: &CStr) -> io::Result<()> {
    Ok(rustix::mount::mount(
        kind,
        path,
        kind,
        flags | MountFlags::NOSUID,
        options,
    )?)
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    Ok(rustix::mount::move_mount(
        tree,
        "",
        CWD,
        path,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
    )?)
}

/// A detached copy of a file or folder with every mount inside it.
#[expect(unsafe_code, reason = "mount_setattr(2) has no safe wrapper")]
fn copy(path: &Path, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(CWD, path, flags).map_err(at(path))?;
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the descriptor is open, and the kernel only reads the string and the structure, whose size it is told.
    let outcome = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    if outcome == 0 {
        Ok(tree)
    } else {
        Err(at(path)(io::Error::last_os_error()))
    }
}
