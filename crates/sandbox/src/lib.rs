//! Starts child servers, confines them with the kernel, and ends their whole process tree.
//!
//! [`spawn`] runs the current binary again as `byleave __confine`. That supervisor starts the server on the very pipes
//! that it was given, so nothing relays a message, and holds one end of a socket whose closing ends the tree.

mod admitted;
mod child;
#[cfg_attr(target_os = "linux", path = "confine/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod confine;
mod environment;
#[cfg(unix)]
mod supervisor;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use byleave_wire::Secret;
use serde::{Deserialize, Serialize};

pub use admitted::admit;
pub use child::{Child, spawn};

/// The first argument by which `main` knows to call [`confine_main`].
pub const CONFINE: &str = "__confine";

/// What to add to the message when a confined server fails to start.
pub const ADVICE: &str = "The sandbox may be the cause: add the folders that this server needs to its `scope.paths` and \
                          the hosts to its `reach`, or set `sandbox = false` for it.";

/// What a confined server may touch, besides what its runtime needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Host patterns, as the map writes them.
    pub hosts: Vec<String>,
    /// Whether a person may approve a host outside the scope: see [`admit`].
    pub admits_hosts: bool,
    /// byleave's own files, which stay hidden even beneath `read` and `write`.
    pub never: Vec<PathBuf>,
    /// A private folder that is kept between runs. It is created if need be, and may lie beneath `never`.
    pub scratch: PathBuf,
}

/// How a server is launched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, Secret)>,
    pub cwd: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot start the process that supervises the server: {0}")]
    Supervisor(#[from] io::Error),
    #[error("{0}")]
    Start(String),
}

/// The whole of the `byleave __confine` process. Call it before any thread starts.
pub fn confine_main() -> ExitCode {
    #[cfg(unix)]
    return supervisor::main();
    #[cfg(not(unix))]
    ExitCode::from(2)
}

/// The parts of the profile that this machine cannot enforce, one sentence each. The first call blocks briefly.
pub fn gaps(profile: &Profile) -> Vec<String> {
    confine::gaps(profile)
}
