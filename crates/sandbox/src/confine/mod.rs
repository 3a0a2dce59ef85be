//! Confinement on Linux.
//!
//! The supervisor forks a keeper, which confines itself, starts the server and waits for it. With namespaces the keeper
//! is process 1 of a world that holds only what the [`Plan`] lists, and whose only network is the sockets that it hands
//! back to the supervisor. Without them, Landlock holds what it can and [`gaps`] names the rest.

mod channel;
mod mounts;
mod namespaces;
mod needs;
mod net;
mod plan;
mod restrict;
mod secrets;
mod support;
mod system_calls;

use std::io;

use rustix::process::{Pid, Signal, WaitOptions};

use self::channel::{Channel, Message};
use self::net::Gate;
use self::plan::Plan;
use crate::supervisor::{self, Order, tree};
use crate::{ADVICE, Profile};

pub(crate) use namespaces::work as namespaces_work;
pub(crate) use support::{PROBE, gaps};

/// Starts the keeper, and returns it once the server runs.
pub(crate) fn start(order: &Order, profile: &Profile) -> io::Result<Pid> {
    let isolated = namespaces_work();
    if !isolated {
        supervisor::say(
            "user namespaces are not allowed here; `byleave check` lists what is not enforced",
        );
    }
    let plan = Plan::new(order, profile, isolated).map_err(blame_sandbox)?;
    let gate = Gate::new(&plan.hosts, profile, &order.env).map_err(blame_sandbox)?;
    let (keeper, channel) =
        namespaces::fork(isolated, |channel| keep(order, &plan, &gate, channel))?;

    let mut listeners = Vec::new();
    loop {
        match channel.receive()? {
            Message::Listener(listener) => listeners.push(listener),
            Message::Failed(why) => return Err(blame_sandbox(io::Error::other(why))),
            Message::Ready => break,
        }
    }
    gate.serve(listeners)?;
    Ok(keeper)
}

/// The keeper's whole life. Returns the server's status.
fn keep(order: &Order, plan: &Plan, gate: &Gate, channel: &Channel) -> io::Result<u8> {
    let proxy_variables = confine_self(plan, gate, channel)?;
    let server = order.run(|command| command.envs(&plan.env).envs(proxy_variables))?;
    outlast_request_to_stop();
    supervisor::release_pipes()?;
    channel.send(Message::Ready)?;
    loop {
        match rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))? {
            Some((pid, status)) if pid == server => return Ok(tree::exit_code(status)),
            _orphan => {}
        }
    }
}

/// SIGTERM goes to the whole group, and the keeper's exit would cut short the server's time to stop.
#[expect(unsafe_code, reason = "signal(2) has no safe wrapper")]
fn outlast_request_to_stop() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}

fn confine_self(plan: &Plan, gate: &Gate, channel: &Channel) -> io::Result<Vec<(String, String)>> {
    rustix::process::setsid()?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if plan.isolated {
        mounts::enter(plan)?;
        net::make_every_address_local()?;
    }
    let entrance = gate.listen(plan.isolated)?;
    for listener in entrance.listeners {
        channel.send(Message::Listener(listener))?;
    }
    restrict::apply(plan, entrance.ports.as_deref())?;
    Ok(entrance.variables)
}

fn blame_sandbox(error: io::Error) -> io::Error {
    io::Error::other(format!("{error}. {ADVICE}"))
}

/// Adds the path to an error.
fn at<E: Into<io::Error>>(path: &std::path::Path) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("{}: {}", path.display(), error.into()))
}
