//! Starts child servers, confines them with the kernel, and ends their whole process tree.
//!
//! [`spawn`] runs the current binary again as `byleave __confine`. That process, the supervisor,
//! starts the server on the very pipes that it was given, so no message is relayed. It also holds
//! one end of a socket, the lifeline, and ends the server's tree when the other end closes.

mod admitted;
#[cfg(target_os = "linux")]
pub mod broker;
mod child;
#[cfg_attr(target_os = "linux", path = "confine/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod confine;
#[cfg_attr(target_os = "linux", path = "contained/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "contained/unsupported.rs")]
pub mod contained;
mod environment;
#[cfg(unix)]
mod supervisor;
mod text;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use byleave_policy::FileRules;
use byleave_wire::Secret;
use serde::{Deserialize, Serialize};

pub use admitted::admit;
pub use child::{Child, spawn};
#[cfg(target_os = "linux")]
pub use confine::restrict::close_descriptors_on_exec;

/// The first argument by which `main` knows to call [`confine_main`].
pub const CONFINE: &str = "__confine";

/// What to add to the message when a confined server fails to start.
pub const ADVICE: &str = "The sandbox may be the cause: add the folders that this server needs to \
    its `scope.paths` and the hosts to its `reach`, or set `sandbox = false` for it.";

/// What a confined server may touch, besides what its runtime needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// The files and folders that it may read.
    pub read: Vec<PathBuf>,
    /// The files and folders that it may read and change.
    pub write: Vec<PathBuf>,
    /// The hosts that it may connect to, as patterns in the map's syntax.
    pub hosts: Vec<String>,
    /// Whether a person may approve a host outside the scope: see [`admit`].
    pub admits_hosts: bool,
    /// byleave's own files, which stay hidden even beneath `read` and `write`.
    pub never: Vec<PathBuf>,
    /// A private folder that is kept between runs. It is created if need be, and may lie beneath
    /// `never`.
    pub scratch: PathBuf,
    /// With `None`, it may use every file of its scope that is not always hidden.
    pub files: Option<Box<RulesOnFiles>>,
}

/// The rules that hold for each file of a server's scope, where the kernel can enforce them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RulesOnFiles {
    pub rules: FileRules,
    /// Holds the lock that keeps sandboxes from racing each other.
    pub byleave_home: PathBuf,
}

impl Profile {
    /// Whether the server may use any of the user's files.
    pub fn has_scope(&self) -> bool {
        !self.read.is_empty() || !self.write.is_empty()
    }
}

/// How a server is launched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// A path, or a name to look up in `PATH`.
    pub command: String,
    pub args: Vec<String>,
    /// The server's own variables, which take the place of any that it would inherit.
    pub env: Vec<(String, Secret)>,
    /// The working directory. With `None` it is byleave's.
    pub cwd: Option<PathBuf>,
}

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// The supervisor could not be run, or ended without a report.
    #[error("cannot start the process that supervises the server: {0}")]
    Supervisor(#[from] io::Error),

    /// The supervisor could not confine or run the server. The text is its report.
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

/// The parts of the profile that this machine cannot enforce, in one sentence each.
///
/// The first call blocks briefly, while a child process tries out the kernel's namespaces.
pub fn gaps(profile: &Profile) -> Vec<String> {
    confine::gaps(profile)
}
