//! Starts the supervisor and tells it what to run.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::supervisor::{self, Order, Report};
use crate::{Profile, Program, SandboxError, environment};

/// The kernel closes this socket however byleave ends, and the supervisor then ends the tree.
pub(super) type Lifeline = UnixStream;

pub(super) async fn start(
    program: &Program,
    profile: Option<&Profile>,
) -> Result<(Child, Lifeline), SandboxError> {
    let order = Order {
        command: program.command.clone(),
        args: program.args.clone(),
        env: environment::for_program(program, profile.is_some()),
        cwd: program.cwd.clone(),
        home: std::env::home_dir(),
        profile: profile.cloned(),
    };
    let mut line = serde_json::to_string(&order).map_err(io::Error::from)?;
    line.push('\n');

    let (process, mut lifeline) = start_supervisor()?;
    lifeline.write_all(line.as_bytes()).await?;
    line.clear();
    BufReader::new(&mut lifeline).read_line(&mut line).await?;
    match serde_json::from_str::<Report>(&line) {
        Ok(report) => report
            .map(|()| (process, lifeline))
            .map_err(SandboxError::Start),
        Err(_) => Err(io::Error::other("it ended without a report").into()),
    }
}

#[expect(
    unsafe_code,
    reason = "handing a descriptor to a child takes a step between fork and exec"
)]
fn start_supervisor() -> io::Result<(Child, Lifeline)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let descriptor = theirs.as_raw_fd();
    let mut command = Command::from(supervisor::command(&descriptor.to_string())?);
    // SAFETY: the closure makes two system calls and allocates nothing, and `theirs` outlives the spawn.
    unsafe {
        command.pre_exec(move || {
            // In its own session it has no terminal, and outlives a signal to byleave's process group.
            rustix::process::setsid()?;
            Ok(rustix::io::fcntl_setfd(
                BorrowedFd::borrow_raw(descriptor),
                rustix::io::FdFlags::empty(),
            )?)
        });
    }
    let process = super::spawn_piped(&mut command)?;
    ours.set_nonblocking(true)?;
    Ok((process, UnixStream::from_std(ours)?))
}
