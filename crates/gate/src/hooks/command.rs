//! Running a hook that is a command.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use byleave_auth::OWN_VARIABLES;
use byleave_policy::Hook;
use byleave_wire::{Json, MAX_MESSAGE_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};

use super::error::HookError;
use super::output::reason_in;

/// The exit status by which a hook blocks a call.
const BLOCKING_EXIT_STATUS: i32 = 2;

/// One byte more than a message may have, so that longer output fails to parse.
const MAX_STDOUT_BYTES: u64 = MAX_MESSAGE_BYTES as u64 + 1;
const MAX_STDERR_BYTES: u64 = 16 << 10;

/// Runs the command with `input` on its standard input, and returns what it printed.
pub async fn run(hook: &Hook, words: &[String], input: &Json) -> Result<Vec<u8>, HookError> {
    let mut command = command_for(hook, words, input)?;
    let mut group = ProcessGroup::spawn(&mut command).map_err(HookError::NotStarted)?;

    let ((), stdout, stderr) = tokio::join!(
        write_input(group.leader.stdin.take(), input),
        read_up_to(group.leader.stdout.take(), MAX_STDOUT_BYTES),
        read_up_to(group.leader.stderr.take(), MAX_STDERR_BYTES),
    );
    let status = group.leader.wait().await?;

    let stdout = stdout?;
    let stderr = String::from_utf8_lossy(&stderr?).trim().to_owned();

    match status.code() {
        Some(0) => Ok(stdout),
        Some(BLOCKING_EXIT_STATUS) => {
            let output = Json::parse(stdout).ok();
            let reason = output.as_ref().and_then(reason_in);
            Err(HookError::Blocked(reason.unwrap_or(stderr)))
        }
        _ => Err(HookError::Exited { status, stderr }),
    }
}

fn command_for(hook: &Hook, words: &[String], input: &Json) -> Result<Command, HookError> {
    let Some((program, args)) = words.split_first() else {
        return Err(HookError::NoCommand);
    };

    let program = if program.contains('/') {
        hook.folder.join(program)
    } else {
        PathBuf::from(program)
    };

    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(&hook.folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);

    // Scripts that were written for Claude Code find the project by this variable.
    if let Some(project) = input.get_str("cwd") {
        command.env("CLAUDE_PROJECT_DIR", project.as_ref());
    }
    for variable in OWN_VARIABLES {
        command.env_remove(variable);
    }

    Ok(command)
}

async fn write_input(stdin: Option<ChildStdin>, input: &Json) {
    if let Some(mut stdin) = stdin {
        // A hook need not read its input, so a closed pipe is no failure.
        let _ = stdin.write_all(input.bytes()).await;
    }
}

/// Reads to the end, so that the hook never blocks on a full pipe, and keeps the first bytes.
async fn read_up_to(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> io::Result<Vec<u8>> {
    let mut pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    let mut kept = Vec::new();

    (&mut pipe).take(limit).read_to_end(&mut kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;

    Ok(kept)
}

/// A hook's process. If it is dropped while it runs, whatever it has started is ended with it.
struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        #[cfg(unix)]
        command.process_group(0);

        let leader = command.spawn()?;
        Ok(Self { leader })
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        let id = self.leader.id().and_then(|id| i32::try_from(id).ok());
        if let Some(leader) = id.and_then(Pid::from_raw) {
            // This fails only if the group has just ended by itself.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
