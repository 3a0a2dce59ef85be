//! What a process does to itself in order to be brokered.

mod program;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    path_beneath_rules,
};
use rustix::process::{DumpableBehavior, Signal, WaitOptions};

use super::caller::Caller;
use super::{Brokered, checked, serving};
use crate::confine::channel::{Channel, SetupMessage};
use crate::confine::{Isolation, namespaces};

/// The version of Landlock that brought the last of the rights to change files.
const LANDLOCK: ABI = ABI::V3;

/// Where the result of opening a file to write depends on who opens it. The process may do that
/// itself, since no file of the user's can lie there.
pub(super) const OPENED_BY_THE_CALLER: [&str; 3] = ["/proc", "/dev/tty", "/dev/pts"];

/// Makes this process and its descendants depend on a broker, and returns the listener to serve.
///
/// Call it last before `exec`, in a process with one thread. From then on even `exec` waits for the
/// broker, so send the listener on first.
pub fn install_filter(kinds: Brokered) -> io::Result<OwnedFd> {
    let status = refuse_own_writes().map_err(io::Error::other)?;

    if status == RulesetStatus::NotEnforced {
        return Err(io::Error::other("the kernel has no Landlock"));
    }

    // The broker reads each call's arguments from this process's memory.
    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;

    listen(kinds).map_err(|errno| match errno {
        rustix::io::Errno::BUSY => io::Error::other("another program supervises system calls here"),
        rustix::io::Errno::INVAL => io::Error::other("Linux is older than 5.19"),
        other => io::Error::other(format!("seccomp cannot hand over system calls: {other}")),
    })
}

/// Finds out whether a broker can work here, by trying what it does on a child.
///
/// This forks, so the calling process must have only one thread.
pub fn probe() -> io::Result<()> {
    let (child, channel) = namespaces::fork(Isolation::LandlockOnly, |channel| {
        let _listener = install_filter(Brokered::Files)?;
        channel.send(SetupMessage::Ready)?;

        // The parent kills this process when it has seen enough.
        channel.receive()?;
        Ok(0)
    })?;

    let outcome = try_brokering(child.as_raw_pid().cast_unsigned(), &channel);

    rustix::process::kill_process(child, Signal::KILL)?;
    rustix::process::waitpid(Some(child), WaitOptions::empty())?;

    outcome
}

fn try_brokering(child: u32, channel: &Channel) -> io::Result<()> {
    if let SetupMessage::Failed(why) = channel.receive()? {
        return Err(io::Error::other(why));
    }

    // The child is a copy of this process, so it has the same addresses and descriptors.
    let caller = Caller::new(child);
    let known_address = OPENED_BY_THE_CALLER[0].as_ptr().addr() as u64;

    let trial = caller
        .read_bytes(known_address, 1)
        .and_then(|_| caller.descriptor(io::stderr().as_raw_fd()))
        .and_then(|_| serving::take_own_umask());

    trial.map_err(|errno| io::Error::other(format!("one process may not serve another: {errno}")))
}

/// A rule on a folder also covers every mount beneath it, such as a project in a private home. So
/// no folder can be left writable, and the broker makes every change.
fn refuse_own_writes() -> Result<RulesetStatus, RulesetError> {
    let open_to_write = AccessFs::WriteFile | AccessFs::Truncate;

    let restriction = Ruleset::default()
        .handle_access(AccessFs::from_write(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(OPENED_BY_THE_CALLER, open_to_write))?
        .restrict_self()?;

    Ok(restriction.ruleset)
}

#[expect(unsafe_code, reason = "no safe wrapper of seccomp(2) gives a listener")]
fn listen(kinds: Brokered) -> rustix::io::Result<OwnedFd> {
    let mut instructions = program::build(kinds);
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_mut_ptr(),
    };

    // Without the second flag a signal would restart a call that the broker had already performed.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

    // SAFETY: the kernel only reads the program, whose instructions outlive the call.
    let listener = checked(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    })?;

    // SAFETY: the call has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}
