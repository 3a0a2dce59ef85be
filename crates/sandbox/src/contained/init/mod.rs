//! The processes that make up a sandbox.
//!
//! `byleave __confine contained` gets the channel to its owner as stdin. It forks init into the new
//! namespaces, and exits after init, which in turn exits when the channel ends. The kernel then
//! kills every other process in the sandbox.

mod command;
mod filters;
mod requests;
mod signals;

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use rustix::process::{DumpableBehavior, Pid, Resource, WaitOptions};

use super::protocol::{self, Greeting};
use super::{net, support};
use crate::confine::channel::{Channel, SetupMessage};
use crate::confine::net::{dns, make_every_address_local};
use crate::confine::{Isolation, namespaces};
use crate::supervisor;

/// The argument after `__confine` that starts [`main`].
pub(crate) const ARGUMENT: &str = "contained";

/// How many processes and threads a project's commands may have together.
const MAX_TASKS: u64 = 8192;

const FIRST_UNPRIVILEGED_PORT: &str = "/proc/sys/net/ipv4/ip_unprivileged_port_start";

/// Runs a sandbox until its owner lets go of it. The process must have only one thread.
pub(crate) fn main() -> ExitCode {
    let Ok(owner) = io::stdin().as_fd().try_clone_to_owned() else {
        return ExitCode::FAILURE;
    };
    let owner = Channel::from(owner);

    match start_init(&owner) {
        Ok(init) => {
            let wait = || rustix::process::waitpid(Some(init), WaitOptions::empty());
            let _ = rustix::io::retry_on_intr(wait);

            ExitCode::SUCCESS
        }
        Err(why) => {
            protocol::send_failure(&owner, why);
            ExitCode::FAILURE
        }
    }
}

fn start_init(owner: &Channel) -> Result<Pid, String> {
    signals::restore_defaults();
    support::try_everything()?;

    fork_init(owner).map_err(|error| format!("the sandbox could not be set up: {error}"))
}

fn fork_init(owner: &Channel) -> io::Result<Pid> {
    supervisor::release_pipes()?;

    // A working folder would keep its file system from being unmounted.
    std::env::set_current_dir("/")?;

    let (init, setup) = namespaces::fork(Isolation::Namespaces, |starter| {
        prepare(owner)?;
        starter.send(SetupMessage::Ready)?;

        requests::serve(owner)?;
        Ok(0)
    })?;

    match setup.receive()? {
        SetupMessage::Failed(why) => Err(io::Error::other(why)),
        _ => Ok(init),
    }
}

/// Sets up all that commands inherit, and greets the owner.
fn prepare(owner: &Channel) -> io::Result<()> {
    rustix::thread::set_name(c"byleave-init")?;
    make_every_address_local()?;

    // No port of this network is worth keeping from a command. In a container the setting may be
    // read-only, and then the usual ports stay privileged.
    let _ = fs::write(FIRST_UNPRIVILEGED_PORT, "0");

    let name_server = dns::listen()?;
    let relay = net::listen_for_redirected()?;

    // This is still the owner's /proc, which knows init by its number outside.
    let own_number = fs::read_link("/proc/self")?;
    let socket_tables = Path::new("/proc").join(own_number).join("net");

    // No command may read init's memory or take its descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    limit_tasks()?;
    filters::install().map_err(io::Error::other)?;

    let sockets = [name_server.as_fd(), relay.as_fd()];
    protocol::send_value(owner, Greeting { socket_tables }, &sockets)
}

/// The kernel counts tasks for each user namespace, so the user's other work is not counted.
fn limit_tasks() -> io::Result<()> {
    let mut limit = rustix::process::getrlimit(Resource::Nproc);

    for value in [&mut limit.current, &mut limit.maximum] {
        *value = Some(value.unwrap_or(MAX_TASKS).min(MAX_TASKS));
    }

    Ok(rustix::process::setrlimit(Resource::Nproc, limit)?)
}
