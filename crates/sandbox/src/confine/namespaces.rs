//! Forks the init process into new user, mount, process, IPC and network namespaces.
//!
//! Everything here forks, so the calling process must have only one thread.

use std::fs;
use std::io;
use std::path::Path;

use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::channel::{Channel, SetupMessage};
use super::{Isolation, mounts, net};

const EVERY_NAMESPACE: libc::c_int = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWNET;

/// Whether a sandbox with namespaces can be set up here.
///
/// A child tries each privileged step, since some systems allow the namespaces to be made and then
/// refuse their use.
pub(crate) fn are_usable() -> bool {
    let trial = fork(Isolation::Namespaces, |channel| {
        mounts::try_privileged_steps()?;
        net::make_every_address_local()?;
        channel.send(SetupMessage::Ready)?;
        Ok(0)
    });

    let Ok((child, channel)) = trial else {
        return false;
    };

    let outcome = channel.receive();
    let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());

    matches!(outcome, Ok(SetupMessage::Ready))
}

/// Runs `body` in a copy of this process, which exits with the status that `body` returns. An
/// error from `body` comes back on the channel.
pub(crate) fn fork(
    isolation: Isolation,
    body: impl FnOnce(&Channel) -> io::Result<u8>,
) -> io::Result<(Pid, Channel)> {
    let (parent_end, child_end) = Channel::pair()?;

    let Some(child) = clone_process(isolation)? else {
        // With this copy closed, the child sees the channel end if the parent dies.
        drop(parent_end);
        run_child(&child_end, body)
    };

    if isolation == Isolation::Namespaces
        && let Err(error) = map_ids(child)
    {
        rustix::process::kill_process(child, Signal::KILL)?;
        rustix::process::waitpid(Some(child), WaitOptions::empty())?;
        return Err(error);
    }

    parent_end.send(SetupMessage::Ready)?;
    Ok((child, parent_end))
}

/// Like fork(2), this returns twice: with the child's id in the parent, and `None` in the child.
#[expect(
    unsafe_code,
    reason = "only clone(2) puts its child in a new process namespace and leaves the caller outside"
)]
pub(crate) fn clone_process(isolation: Isolation) -> io::Result<Option<Pid>> {
    let flags = match isolation {
        Isolation::Namespaces => libc::SIGCHLD | EVERY_NAMESPACE,
        Isolation::LandlockOnly => libc::SIGCHLD,
    };

    // SAFETY: with no stack and no shared memory this is fork(2). The process has one thread, so
    // no lock is held in the copy.
    let pid = unsafe {
        libc::syscall(
            libc::SYS_clone,
            libc::c_long::from(flags),
            0usize,
            0usize,
            0usize,
            0usize,
        )
    };

    if pid < 0 {
        return Err(io::Error::last_os_error());
    }

    Ok(Pid::from_raw(pid as i32))
}

/// Moves this process into a copy of its mount namespace.
#[expect(
    unsafe_code,
    reason = "unshare(2) can take descriptors from other threads"
)]
pub(crate) fn copy_mount_namespace() -> io::Result<()> {
    // SAFETY: this flag leaves the descriptors as they are.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;

    Ok(())
}

fn run_child(channel: &Channel, body: impl FnOnce(&Channel) -> io::Result<u8>) -> ! {
    // The parent says when it has written the child's id maps.
    let outcome = channel.receive().and_then(|_ready| body(channel));

    match outcome {
        Ok(status) => std::process::exit(status.into()),
        Err(error) => {
            let _ = channel.send(SetupMessage::Failed(error.to_string()));
            std::process::exit(1)
        }
    }
}

/// Gives users and groups the same numbers inside the child's user namespace as outside.
fn map_ids(child: Pid) -> io::Result<()> {
    let process = Path::new("/proc").join(child.to_string());

    fs::write(process.join("setgroups"), "deny")?;
    write_id_map(&process, "uid_map", geteuid().as_raw())?;
    write_id_map(&process, "gid_map", getegid().as_raw())
}

/// Root maps every id that it has itself, so that it can work on other users' files. The kernel
/// refuses that to an ordinary user, who then maps only `own_id`.
fn write_id_map(process: &Path, name: &str, own_id: u32) -> io::Result<()> {
    let own_map = fs::read_to_string(Path::new("/proc/self").join(name))?;
    let mut every_id = String::new();

    for range in own_map.lines() {
        let fields: Vec<&str> = range.split_whitespace().collect();

        if let [first, _first_outside, count] = fields[..] {
            every_id.push_str(&format!("{first} {first} {count}\n"));
        }
    }

    let file = process.join(name);

    if fs::write(&file, every_id).is_ok() {
        return Ok(());
    }

    fs::write(&file, format!("{own_id} {own_id} 1"))
}
