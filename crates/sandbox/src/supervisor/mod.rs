//! The `byleave __confine` process, which stands between byleave and one server.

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

/// What to run. It travels on the lifeline, because any user can read a process's arguments.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub command: String,
    pub args: Vec<String>,
    pub env: Environment,
    pub cwd: Option<PathBuf>,
    /// byleave's own, which the server's variables do not change.
    pub home: Option<PathBuf>,
    pub profile: Option<Profile>,
}

/// Whether the server started, or a sentence that says why not.
pub(crate) type Report = Result<(), String>;

/// The command that runs this binary again as a supervisor.
pub(crate) fn command(argument: &str) -> io::Result<Command> {
    // The link still works after an upgrade has replaced the file.
    let binary = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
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

pub(crate) fn main() -> ExitCode {
    let argument = std::env::args().nth(2).unwrap_or_default();
    #[cfg(target_os = "linux")]
    if argument == crate::confine::PROBE {
        return ExitCode::from(u8::from(!crate::confine::namespaces_work()));
    }
    match argument
        .parse()
        .map_err(io::Error::other)
        .and_then(inherited_socket)
        .and_then(supervise)
    {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            say(&format!("the supervisor failed: {error}"));
            ExitCode::from(2)
        }
    }
}

/// Adds a line to the server's diagnostics.
pub(crate) fn say(sentence: &str) {
    let _ = io::stderr().write_all(format!("byleave sandbox: {sentence}\n").as_bytes());
}

#[expect(
    unsafe_code,
    reason = "an inherited descriptor is known only by its number"
)]
fn inherited_socket(descriptor: RawFd) -> io::Result<UnixStream> {
    // SAFETY: fcntl fails on a number that is not open, and nothing else in this new process owns one above stderr.
    unsafe {
        if descriptor <= 2 || libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) != 0 {
            return Err(io::Error::other("only byleave itself runs this command"));
        }
        Ok(UnixStream::from_raw_fd(descriptor))
    }
}

fn supervise(mut lifeline: UnixStream) -> io::Result<u8> {
    let mut line = String::new();
    BufReader::new(&lifeline).read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"byleave-confine")?;
    tree::adopt_orphans()?;

    let started = order.start();
    let report: Report = started.as_ref().map(drop).map_err(ToString::to_string);
    // If byleave has gone already, the watch below sees that and ends the tree.
    let _ = writeln!(lifeline, "{}", serde_json::to_string(&report)?);
    let Ok(server) = started else { return Ok(1) };

    let tree = tree::Tree::new(server);
    release_pipes()?;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(tree.watch(lifeline))
}

/// Leaves the server as the only holder of its stdin and stdout, so that byleave sees it close them.
pub(crate) fn release_pipes() -> io::Result<()> {
    let null = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}

impl Order {
    /// Returns the leader of a new process group, which exits when the server does.
    fn start(&self) -> io::Result<Pid> {
        if let Some(cwd) = &self.cwd {
            std::env::set_current_dir(cwd).map_err(|error| {
                io::Error::other(format!(
                    "cannot enter its `cwd`, {}: {error}",
                    cwd.display()
                ))
            })?;
        }
        #[cfg(target_os = "linux")]
        if let Some(profile) = &self.profile {
            return crate::confine::start(self, profile);
        }
        self.run(|command| command.process_group(0))
    }

    /// Starts the server in the working directory.
    pub(crate) fn run(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Pid> {
        let child = adjust(
            Command::new(&self.command)
                .args(&self.args)
                .env_clear()
                .envs(&self.env),
        )
        .spawn();
        let child = child
            .map_err(|error| io::Error::other(format!("cannot run `{}`: {error}", self.command)))?;
        Ok(Pid::from_child(&child))
    }
}
