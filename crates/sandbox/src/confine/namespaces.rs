//! Forks the keeper into new user, mount, process, IPC and network namespaces.

use std::fs;
use std::io;
use std::path::Path;

use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid};

use super::channel::{Channel, Message};
use super::{mounts, net};

const EVERY_NAMESPACE: libc::c_int = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWNET;

/// Tries each privileged step, since some systems allow the namespaces and then refuse their use.
/// The process must have one thread.
pub(crate) fn work() -> bool {
    let trial = fork(true, |channel| {
        mounts::rehearse()?;
        net::make_every_address_local()?;
        channel.send(Message::Ready).map(|()| 0)
    });
    trial.is_ok_and(|(child, channel)| {
        let verdict = channel.receive();
        let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        matches!(verdict, Ok(Message::Ready))
    })
}

/// Runs `body` in a copy of this process, which must have one thread. An error comes back on the channel.
#[expect(
    unsafe_code,
    reason = "only clone(2) puts its child in a new process namespace and leaves the caller outside"
)]
pub(super) fn fork(
    isolated: bool,
    body: impl FnOnce(&Channel) -> io::Result<u8>,
) -> io::Result<(Pid, Channel)> {
    let (ours, theirs) = Channel::pair()?;
    let flags = libc::SIGCHLD | if isolated { EVERY_NAMESPACE } else { 0 };
    // SAFETY: with no stack and no shared memory this is fork(2), and with one thread no lock is held in the copy.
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
    let Some(child) = Pid::from_raw(pid as i32) else {
        drop(ours);
        let status = theirs
            .receive()
            .and_then(|_| body(&theirs))
            .unwrap_or_else(|error| {
                let _ = theirs.send(Message::Failed(error.to_string()));
                1
            });
        std::process::exit(status.into())
    };
    if isolated && let Err(error) = map_identities(child) {
        rustix::process::kill_process(child, Signal::KILL)?;
        rustix::process::waitpid(Some(child), WaitOptions::empty())?;
        return Err(error);
    }
    ours.send(Message::Ready)?;
    Ok((child, ours))
}

/// Everyone keeps their number. An ordinary user may map only their own; root maps all, to work on others' files.
fn map_identities(child: Pid) -> io::Result<()> {
    let process = Path::new("/proc").join(child.to_string());
    fs::write(process.join("setgroups"), "deny")?;
    for (file, own) in [
        ("uid_map", geteuid().as_raw()),
        ("gid_map", getegid().as_raw()),
    ] {
        let everyone: String = fs::read_to_string(Path::new("/proc/self").join(file))?
            .lines()
            .filter_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [first, _outside, count] => Some(format!("{first} {first} {count}\n")),
                    _ => None,
                },
            )
            .collect();
        fs::write(process.join(file), everyone)
            .or_else(|_| fs::write(process.join(file), format!("{own} {own} 1")))?;
    }
    Ok(())
}
