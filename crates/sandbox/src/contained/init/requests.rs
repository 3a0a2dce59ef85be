//! Init's life: it forks for each request, and reaps every process of the sandbox.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, WaitOptions};

use super::command;
use super::signals::ChildExits;
use crate::confine::channel::Channel;
use crate::confine::{Isolation, namespaces};
use crate::contained::protocol::{self, Ending, Request};
use crate::contained::view;
use crate::supervisor::tree;

/// The first process of each command, with the channel on which its ending is awaited.
type Commands = HashMap<Pid, Channel>;

/// Serves the owner until its channel ends.
pub(super) fn serve(owner: &Channel) -> io::Result<()> {
    let child_exits = ChildExits::watch()?;
    let mut commands = Commands::new();

    loop {
        let mut sources = [
            PollFd::new(owner, PollFlags::IN),
            PollFd::new(&child_exits, PollFlags::IN),
        ];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, None))?;
        let [from_owner, from_children] = sources.map(|source| source.revents());

        if from_owner.intersects(PollFlags::HUP | PollFlags::ERR) {
            return Ok(());
        }

        if !from_children.is_empty() {
            child_exits.clear();
            reap(&mut commands);
        }

        if !from_owner.is_empty() {
            let (request, descriptors) = protocol::receive(owner)?;
            handle(request, descriptors, &mut commands);
        }
    }
}

fn handle(request: Request, mut descriptors: Vec<OwnedFd>, commands: &mut Commands) {
    if descriptors.is_empty() {
        return;
    }
    let replies = Channel::from(descriptors.remove(0));

    match request {
        Request::BuildView { spec, is_idle } => {
            fork(&replies, || view::build(&spec, is_idle, &replies));
        }
        Request::Run(launch) => {
            let run = || command::run(&launch, descriptors, &replies);

            if let Some(first_process) = fork(&replies, run) {
                commands.insert(first_process, replies);
            }
        }
        Request::OpenSocket { is_ipv6 } => {
            if let Err(error) = send_socket(is_ipv6, &replies) {
                protocol::send_failure(&replies, error);
            }
        }
    }
}

/// Runs `body` in a child. A failure, of the fork or of the body, is sent as the reply.
fn fork(replies: &Channel, body: impl FnOnce() -> io::Result<()>) -> Option<Pid> {
    match namespaces::clone_process(Isolation::LandlockOnly) {
        Ok(Some(child)) => Some(child),
        Ok(None) => {
            let Err(error) = body() else {
                std::process::exit(0);
            };

            protocol::send_failure(replies, error);
            std::process::exit(1)
        }
        Err(error) => {
            protocol::send_failure(replies, format!("cannot start a process: {error}"));
            None
        }
    }
}

fn send_socket(is_ipv6: bool, replies: &Channel) -> io::Result<()> {
    let family = if is_ipv6 {
        AddressFamily::INET6
    } else {
        AddressFamily::INET
    };

    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;

    protocol::send_value(replies, (), &[socket.as_fd()])
}

/// As process 1, init also reaps the orphans of every command.
fn reap(commands: &mut Commands) {
    while let Ok(Some((process, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        let Some(replies) = commands.remove(&process) else {
            continue;
        };

        let ending = Ending {
            status: tree::exit_code(status),
            signal: status.terminating_signal(),
        };

        // The owner may have stopped listening for this command.
        let _ = protocol::send_value(&replies, ending, &[]);
    }
}
