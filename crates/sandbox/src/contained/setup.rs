//! What the keeper gives to the sandbox.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::pin::Pin;

use byleave_journal::Recorder;
use byleave_policy::Containment;

/// What is fixed for the life of a [`Sandbox`](super::Sandbox).
#[derive(Clone, Debug)]
pub struct SandboxSetup {
    /// This project's folder for its private home and its layers over caches. It is created if
    /// need be. No two running sandboxes may share one.
    pub private: PathBuf,
    /// The user's real home folder.
    pub home: PathBuf,
    /// byleave's own folder.
    pub byleave_home: PathBuf,
}

/// One command to run.
pub struct CommandSpec {
    /// The number by which the [`Watcher`] knows this command. No two may have the same.
    pub number: u64,
    /// The program, as an absolute path.
    pub shell: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The client's whole environment. The command gets only the allowlisted part.
    pub env: Vec<(String, String)>,
    pub umask: u32,
    pub containment: Containment,
    /// The command's stdin, stdout and stderr.
    pub stdio: [OwnedFd; 3],
    /// Becomes the command's descriptor 3.
    pub report: Option<OwnedFd>,
    pub recorder: Recorder,
}

/// The answer that a [`Watcher`] will give.
pub type Answer<'a> = Pin<Box<dyn Future<Output = bool> + Send + 'a>>;

/// Decides what a command's [`Containment`] leaves open.
pub trait Watcher: Send + Sync {
    /// Whether the command with this number may connect to an unlisted host. The connection waits for the answer.
    ///
    /// `host` is a name in lower case or an address, with brackets if it is IPv6. A yes holds for
    /// the rest of that command. After a no, the next connection asks again.
    fn may_connect<'a>(&'a self, command: u64, host: &'a str, port: u16) -> Answer<'a>;

    /// Whether this is one of byleave's own ports, which a command can neither take nor connect to.
    fn is_reserved_port(&self, port: u16) -> bool;
}
