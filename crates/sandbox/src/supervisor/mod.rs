//! The `byleave __confine` process, which starts one server and outlives all its processes.
//!
//! Its one argument is the number of its end of the lifeline. It reads a [`Launch`] from there, and
//! answers with a [`StartReport`], each as one line of JSON.

pub(crate) mod tree;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::{CONFINE, Profile};
use tree::ProcessTree;

/// The supervisor's own exit statuses. Once the server has started, it exits with the server's.
const SERVER_DID_NOT_START: u8 = 1;
const SUPERVISOR_FAILED: u8 = 2;

/// What to run. It travels on the lifeline, because any user can read a process's arguments.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: Environment,
    pub cwd: Option<PathBuf>,
    /// The user's real home folder, whatever `HOME` the server is given.
    pub home: Option<PathBuf>,
    pub profile: Option<Profile>,
}

/// Whether the server started, or a sentence that says why not.
pub(crate) type StartReport = Result<(), String>;

/// The command that runs this binary again as a supervisor.
pub(crate) fn command(argument: &str) -> io::Result<Command> {
    // Linux's link still works after an upgrade has replaced the file.
    let binary = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe()?
    };

    let mut command = Command::new(binary);
    command
        .arg0("byleave")
        .args([CONFINE, argument])
        .env_clear();

    Ok(command)
}

/// Runs the supervisor until the server is gone.
pub(crate) fn main() -> ExitCode {
    let argument = std::env::args().nth(2).unwrap_or_default();

    #[cfg(target_os = "linux")]
    if argument == crate::confine::PROBE {
        return crate::confine::probe();
    }

    #[cfg(target_os = "linux")]
    if argument == crate::contained::ARGUMENT {
        return crate::contained::main();
    }

    match supervise(&argument) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            warn(&format!("the supervisor failed: {error}"));
            ExitCode::from(SUPERVISOR_FAILED)
        }
    }
}

/// Adds a line to the server's diagnostics.
pub(crate) fn warn(sentence: &str) {
    // One write keeps the line whole among the server's own output.
    let line = format!("byleave sandbox: {sentence}\n");
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Leaves the server as the only holder of its stdin and stdout, so that byleave sees them close.
pub(crate) fn release_pipes() -> io::Result<()> {
    let null = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;

    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;

    Ok(())
}

/// Returns the status to exit with.
fn supervise(argument: &str) -> io::Result<u8> {
    let descriptor = argument.parse().map_err(io::Error::other)?;
    let mut lifeline = inherited_socket(descriptor)?;

    let mut line = String::new();
    BufReader::new(&lifeline).read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;

    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"byleave-confine")?;
        tree::adopt_orphans()?;
    }

    let tree = match launch.start() {
        Ok(leader) => ProcessTree::new(leader),
        Err(error) => {
            send_report(&mut lifeline, &Err(error.to_string()))?;
            return Ok(SERVER_DID_NOT_START);
        }
    };

    send_report(&mut lifeline, &Ok(()))?;
    release_pipes()?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;

    runtime.block_on(tree.watch(lifeline))
}

#[expect(
    unsafe_code,
    reason = "an inherited descriptor is known only by its number"
)]
fn inherited_socket(descriptor: RawFd) -> io::Result<UnixStream> {
    let not_ours = || io::Error::other("only byleave itself runs this command");

    if descriptor <= libc::STDERR_FILENO {
        return Err(not_ours());
    }

    // SAFETY: this takes no memory, and merely fails for a number that is not open.
    if unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) } != 0 {
        return Err(not_ours());
    }

    // SAFETY: the descriptor is open, and nothing else in this new process owns one above stderr.
    Ok(unsafe { UnixStream::from_raw_fd(descriptor) })
}

fn send_report(lifeline: &mut UnixStream, report: &StartReport) -> io::Result<()> {
    let line = serde_json::to_string(report)?;

    // The write fails if byleave has gone already. Watching the lifeline then ends the server.
    let _ = writeln!(lifeline, "{line}");

    Ok(())
}

impl Launch {
    /// The server's command, with exactly its own environment.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command);
        command.args(&self.args).env_clear().envs(&self.env);

        command
    }

    /// Starts a command that [`to_command`](Self::to_command) made.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Pid> {
        match command.spawn() {
            Ok(child) => Ok(Pid::from_child(&child)),
            Err(error) => Err(self.cannot_run(&error)),
        }
    }

    pub fn cannot_run(&self, error: &io::Error) -> io::Error {
        io::Error::other(format!("cannot run `{}`: {error}", self.command))
    }

    /// Starts the server. Returns the leader of a new process group, which exits when it does.
    fn start(&self) -> io::Result<Pid> {
        if let Some(cwd) = &self.cwd
            && let Err(error) = std::env::set_current_dir(cwd)
        {
            let why = format!("cannot enter its `cwd`, {}: {error}", cwd.display());
            return Err(io::Error::other(why));
        }

        #[cfg(target_os = "linux")]
        if let Some(profile) = &self.profile {
            return crate::confine::start(self, profile);
        }

        self.spawn(self.to_command().process_group(0))
    }
}
