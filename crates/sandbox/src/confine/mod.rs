//! Confinement on Linux.
//!
//! The supervisor forks an init process, which confines itself, starts the server and waits for it.
//! With namespaces, init is process 1 of a system that holds only what the [`Layout`] lists. Its
//! only network is the listening sockets that it hands back to the supervisor. Without namespaces,
//! Landlock enforces what it can, and [`gaps`] names the rest.

mod brokering;
pub(crate) mod channel;
pub(crate) mod layout;
pub(crate) mod mounts;
pub(crate) mod namespaces;
pub(crate) mod needs;
pub(crate) mod net;
pub(crate) mod restrict;
pub(crate) mod secrets;
pub(crate) mod support;
pub(crate) mod system_calls;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, WaitOptions};

use self::brokering::Brokering;
use self::channel::{Channel, SetupMessage};
use self::layout::Layout;
use self::net::Egress;
use crate::environment::Environment;
use crate::supervisor::{self, Launch, tree};
use crate::{ADVICE, Profile};

pub(crate) use support::{PROBE, gaps, probe};

/// How a server is kept apart from the rest of the machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    /// It has its own user, mount, process, IPC and network namespaces.
    Namespaces,
    /// Namespaces are not allowed here, so only Landlock and seccomp restrict it.
    LandlockOnly,
}

/// Starts the init process, and returns it once the server runs.
pub(crate) fn start(launch: &Launch, profile: &Profile) -> io::Result<Pid> {
    let isolation = if namespaces::are_usable() {
        Isolation::Namespaces
    } else {
        supervisor::warn(
            "user namespaces are not allowed here; `byleave check` lists what is not enforced",
        );
        Isolation::LandlockOnly
    };

    let brokering = Brokering::for_profile(profile)?;
    let mut layout = Layout::new(launch, profile, isolation).map_err(with_advice)?;

    if let Some(brokering) = &brokering
        && isolation == Isolation::Namespaces
    {
        layout.hidden.leave_files_to(&brokering.rules);
    }

    let egress = Egress::new(&layout.hosts, profile, &launch.env).map_err(with_advice)?;

    let (init, channel) = namespaces::fork(isolation, |channel| {
        run_init(launch, &layout, &egress, brokering, channel)
    })?;

    let mut listeners = Vec::new();

    loop {
        match channel.receive()? {
            SetupMessage::Listener(listener) => listeners.push(listener),
            SetupMessage::Failed(why) => return Err(with_advice(io::Error::other(why))),
            SetupMessage::Ready => break,
            SetupMessage::FileCalls(_) => {}
        }
    }

    egress.serve(listeners)?;
    Ok(init)
}

/// The whole life of the init process. Returns the server's status.
fn run_init(
    launch: &Launch,
    layout: &Layout,
    egress: &Egress,
    brokering: Option<Brokering>,
    channel: &Channel,
) -> io::Result<u8> {
    let proxy_variables = confine_self(layout, egress, channel)?;

    let mut command = launch.to_command();
    command.envs(&layout.env).envs(proxy_variables);

    let server = match brokering {
        Some(brokering) => brokering.spawn(launch, layout, &mut command)?,
        None => launch.spawn(&mut command)?,
    };

    ignore_sigterm();
    supervisor::release_pipes()?;
    channel.send(SetupMessage::Ready)?;

    // As process 1, init also reaps the orphans of the server's children.
    loop {
        let exited = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))?;

        if let Some((pid, status)) = exited
            && pid == server
        {
            return Ok(tree::exit_code(status));
        }
    }
}

/// Confines this process and all that it will start. Returns the variables that point the server
/// to the sandbox's proxy, if it has one.
fn confine_self(layout: &Layout, egress: &Egress, channel: &Channel) -> io::Result<Environment> {
    rustix::process::setsid()?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;

    if layout.isolation == Isolation::Namespaces {
        mounts::enter(layout)?;
        net::make_every_address_local()?;
    }

    let endpoints = egress.listen(layout.isolation)?;

    for listener in endpoints.listeners {
        channel.send(SetupMessage::Listener(listener))?;
    }

    restrict::apply(layout, &endpoints.ports)?;
    Ok(endpoints.proxy_variables)
}

/// SIGTERM goes to the whole process group. If init exited on it, the kernel would kill the server
/// before it had time to stop.
#[expect(unsafe_code, reason = "signal(2) has no safe wrapper")]
fn ignore_sigterm() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}

fn with_advice(error: io::Error) -> io::Error {
    io::Error::other(format!("{error}. {ADVICE}"))
}

/// Returns a function that adds the path to an error's message.
pub(crate) fn with_path<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("{}: {}", path.display(), error.into()))
}

/// The paths of a folder's entries. Every caller lists a folder in order to share its entries, so
/// one that cannot be listed safely has none.
pub(crate) fn folder_entries(folder: &Path) -> Vec<PathBuf> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    }
}
