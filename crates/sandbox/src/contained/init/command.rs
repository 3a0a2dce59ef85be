//! A command's first process, from its fork to its exec.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetError};
use rustix::fs::{Mode, OFlags};
use rustix::thread::LinkNameSpaceType;

use super::signals;
use crate::broker::{self, Brokered};
use crate::confine::channel::Channel;
use crate::confine::{namespaces, restrict, with_path};
use crate::contained::processes::Identity;
use crate::contained::protocol::{self, Launch};
use crate::contained::support;

/// The status with which a shell reports that it could not run a program.
const NOT_RUN: i32 = 127;

/// Confines this process, and replaces it with the command. It returns only an error.
///
/// `descriptors` are the view's mount namespace, and then the command's own from 0 upwards.
pub(super) fn run(launch: &Launch, descriptors: Vec<OwnedFd>, replies: &Channel) -> io::Result<()> {
    let [view, own_descriptors @ ..] = descriptors.as_slice() else {
        return Err(io::Error::other("a message lacks its descriptors"));
    };

    rustix::thread::move_into_link_name_space(view.as_fd(), Some(LinkNameSpaceType::Mount))?;
    namespaces::copy_mount_namespace()?;

    let namespace = rustix::fs::open("/proc/self/ns/mnt", OFlags::CLOEXEC, Mode::empty())?;
    let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let identity = Identity::of_this_process(&namespace)?;

    rustix::process::setsid()?;
    rustix::process::umask(Mode::from_raw_mode(launch.umask));
    signals::restore_defaults();

    restrict::close_descriptors_on_exec();
    take_descriptors(own_descriptors)?;
    restrict::drop_capabilities()?;

    let cwd = Path::new(&launch.cwd);
    std::env::set_current_dir(cwd).map_err(with_path(cwd))?;

    if support::kernel_guards_sockets() {
        refuse_outside_sockets().map_err(io::Error::other)?;
    }

    // This also gives the command a Landlock domain of its own, from which no other command's
    // memory or descriptors can be reached.
    let listener = broker::install_filter(Brokered::FilesAndSockets)?;

    let for_owner = [listener.as_fd(), root.as_fd(), namespace.as_fd()];
    protocol::send_value(replies, identity, &for_owner)?;

    // If the owner never serves the listener, the exec must fail and not wait.
    drop(listener);
    exec(launch)
}

/// Gives the descriptors the numbers from 0 upwards.
#[expect(unsafe_code, reason = "dup2(2) has no safe wrapper for a bare number")]
fn take_descriptors(descriptors: &[OwnedFd]) -> io::Result<()> {
    for (number, descriptor) in (0..).zip(descriptors) {
        let number: RawFd = number;

        // SAFETY: there are at most four. Init holds those numbers for its whole life, as its
        // standard streams and its channel, and this process uses none of them as such again.
        if unsafe { libc::dup2(descriptor.as_raw_fd(), number) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }

    Ok(())
}

/// With no rule that allows any, the command reaches only the sockets that it has made itself. The
/// network connects it to those of other commands.
fn refuse_outside_sockets() -> Result<(), RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::ResolveUnix)?
        .create()?
        .restrict_self()?;

    Ok(())
}

fn exec(launch: &Launch) -> ! {
    let mut command = Command::new(&launch.program);
    let error = command
        .args(&launch.args)
        .env_clear()
        .envs(&launch.env)
        .exec();

    let program = launch.program.display();
    let _ = writeln!(io::stderr(), "byleave: cannot run {program}: {error}");

    std::process::exit(NOT_RUN)
}
