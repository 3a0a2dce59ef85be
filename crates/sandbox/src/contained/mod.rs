//! The sandbox in which a project's shell lines run.
//!
//! One init process holds the user, network, process and IPC namespaces that a project's commands
//! share, so that a later command can reach and end an earlier one's server. Each command is forked
//! from it into a mount namespace, a Landlock domain and a seccomp filter of its own. The filter
//! hands the command's file calls to a [`Broker`](crate::broker::Broker), and its connections to
//! the sandbox's network. Both run in the process that owns the [`Sandbox`], outside.

pub mod apparmor;
mod environment;
mod init;
mod net;
mod processes;
mod protocol;
mod running;
mod sandbox;
mod setup;
mod stops;
mod storage;
mod support;
mod view;

use std::io;

pub use running::{Exit, RunningCommand};
pub use sandbox::Sandbox;
pub use setup::{Answer, CommandSpec, SandboxSetup, Watcher};
pub use stops::Stopped;
pub use support::probe;

pub(crate) use init::{ARGUMENT, main};

/// Why the sandbox or a command did not start.
#[derive(Debug, thiserror::Error)]
pub enum ContainError {
    /// This machine cannot hold the sandbox. The text says what is missing, and what to do.
    #[error("{0}")]
    Unsupported(String),

    #[error("the sandbox failed: {0}")]
    Failed(#[from] io::Error),
}
