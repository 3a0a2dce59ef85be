//! Starts the supervisor and tells it what to run.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::FdFlags;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::supervisor::{self, Launch, StartReport};
use crate::{Profile, Program, SandboxError, environment};

/// The kernel closes this socket however byleave ends, and the supervisor then ends the server.
pub(super) type Lifeline = UnixStream;

/// Returns the supervisor once it has started the server.
pub(super) async fn start(
    program: &Program,
    profile: Option<&Profile>,
) -> Result<(Child, Lifeline), SandboxError> {
    let launch = Launch {
        command: program.command.clone(),
        args: program.args.clone(),
        env: environment::for_program(program, profile),
        cwd: program.cwd.clone(),
        home: std::env::home_dir(),
        profile: profile.cloned(),
    };

    let (process, mut lifeline) = start_supervisor()?;
    send_launch(&mut lifeline, &launch).await?;

    let report = receive_report(&mut lifeline).await?;
    report.map_err(SandboxError::Start)?;

    Ok((process, lifeline))
}

#[expect(
    unsafe_code,
    reason = "handing a descriptor to a child takes a step between fork and exec"
)]
fn start_supervisor() -> io::Result<(Child, Lifeline)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let descriptor = theirs.as_raw_fd();
    let mut command = Command::from(supervisor::command(&descriptor.to_string())?);

    // SAFETY: the closure makes two system calls and allocates nothing, and `theirs` stays open
    // until after the spawn.
    unsafe {
        command.pre_exec(move || {
            // In a session of its own, the supervisor has no terminal, and it outlives a signal to
            // byleave's process group.
            rustix::process::setsid()?;

            // Clearing close-on-exec lets the supervisor inherit its end.
            rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?;
            Ok(())
        });
    }

    let process = super::spawn_piped(&mut command)?;

    ours.set_nonblocking(true)?;
    Ok((process, UnixStream::from_std(ours)?))
}

async fn send_launch(lifeline: &mut Lifeline, launch: &Launch) -> io::Result<()> {
    let mut line = serde_json::to_string(launch)?;
    line.push('\n');

    lifeline.write_all(line.as_bytes()).await
}

async fn receive_report(lifeline: &mut Lifeline) -> io::Result<StartReport> {
    let mut line = String::new();
    BufReader::new(lifeline).read_line(&mut line).await?;

    serde_json::from_str(&line).map_err(|_| io::Error::other("it ended without a report"))
}
