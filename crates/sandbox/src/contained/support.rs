//! Whether this machine can hold the sandbox, and what to do if it cannot.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::protocol::{self, Greeting, Reply};
use super::{ARGUMENT, apparmor};
use crate::confine::channel::Channel;
use crate::confine::namespaces;
use crate::confine::support::{PATH_SOCKETS, TRUNCATION, landlock_version};
use crate::{broker, supervisor};

const OTHER_MODES: &str = "or set `work = \"client\"`";

/// Whether this machine can contain commands, which is learnt by starting an empty sandbox. The
/// error says what is missing, and what to do.
pub fn probe() -> Result<(), String> {
    match start_and_stop() {
        Ok(greeting) => greeting.map(drop),
        Err(error) => Err(format!("the sandbox could not be started: {error}")),
    }
}

/// Whether Landlock can keep a command from the user's Unix sockets in the folders that it sees.
pub(super) fn kernel_guards_sockets() -> bool {
    static VERSION: LazyLock<u32> = LazyLock::new(landlock_version);

    *VERSION >= PATH_SOCKETS
}

/// The command that starts a sandbox, and the channel on which init will greet.
pub(super) fn starter() -> io::Result<(Command, Channel)> {
    let (ours, theirs) = Channel::pair()?;
    let mut command = supervisor::command(ARGUMENT)?;

    command
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);

    Ok((command, ours))
}

/// Tries each ability that the sandbox needs. It forks, so the process must have only one thread.
pub(super) fn try_everything() -> Result<(), String> {
    check_landlock(landlock_version())?;

    if !namespaces::are_usable() {
        return Err(why_no_namespaces());
    }

    broker::probe().map_err(|error| why_no_listener(&error))
}

fn start_and_stop() -> io::Result<Reply<Greeting>> {
    let (mut command, channel) = starter()?;
    let mut process = command.spawn()?;

    // The command holds the other end of the channel, which must close if the process dies.
    drop(command);

    let greeting = protocol::receive(&channel);
    drop(channel);
    process.wait()?;

    Ok(greeting?.0)
}

fn check_landlock(version: u32) -> Result<(), String> {
    match version {
        0 => Err(format!(
            "this kernel has no Landlock, or it is turned off; use Linux 6.2 or newer with \
             `landlock` in its `lsm=` boot option, {OTHER_MODES}"
        )),
        1..TRUNCATION => Err(format!(
            "this kernel has Landlock {version}, and the sandbox needs {TRUNCATION}; use Linux 6.2 \
             or newer, {OTHER_MODES}"
        )),
        _ => Ok(()),
    }
}

fn why_no_namespaces() -> String {
    if apparmor::is_needed()
        && let Ok(binary) = std::env::current_exe()
    {
        let commands = apparmor::install_commands(&binary);

        return format!(
            "AppArmor keeps user namespaces from byleave; set `work = \"client\"`, or install a \
             profile that allows them:\n\n{commands}"
        );
    }

    format!(
        "user namespaces are not allowed here, as in most containers; allow them (in Docker, by \
         its seccomp and system path options; on Ubuntu, by byleave's AppArmor profile; elsewhere, \
         by the sysctl `user.max_user_namespaces`), {OTHER_MODES}"
    )
}

fn why_no_listener(error: &io::Error) -> String {
    format!(
        "byleave cannot supervise a command's system calls ({error}); use Linux 6.2 or newer, \
         outside any other sandbox, {OTHER_MODES}"
    )
}
