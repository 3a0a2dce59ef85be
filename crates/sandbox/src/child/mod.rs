//! byleave's side of a running server.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::{Profile, Program, SandboxError};

/// A running server. Take its pipes as from tokio's `Child`.
///
/// Dropping it ends the server's whole process tree.
#[derive(Debug)]
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    process: tokio::process::Child,
    _lifeline: platform::Lifeline,
}

impl Child {
    /// Waits until the server has exited and all that it started is gone.
    ///
    /// Death by signal N is reported as status 128 + N.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }
}

/// Starts a server with piped standard streams and an allowlisted environment. It is confined if
/// there is a profile.
pub async fn spawn(program: &Program, profile: Option<&Profile>) -> Result<Child, SandboxError> {
    let (mut process, lifeline) = platform::start(program, profile).await?;

    Ok(Child {
        stdin: process.stdin.take(),
        stdout: process.stdout.take(),
        stderr: process.stderr.take(),
        process,
        _lifeline: lifeline,
    })
}

fn spawn_piped(command: &mut Command) -> io::Result<tokio::process::Child> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}
