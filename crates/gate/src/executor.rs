//! What the gate needs from whatever runs a call.

use byleave_wire::Json;

use crate::authorized::Authorized;
use crate::config::view::View;
use crate::judged::JudgedCall;
use crate::refusal::Refusal;

/// Runs the calls of some servers: an MCP server, a client's own tools, or a program's functions.
pub trait Executor: Sync {
    /// What one call is sent through. [`Authorized`] carries it.
    type Handle: Send;

    /// Whether its changes are tracked while in flight, so that a repeat of one asks. That needs
    /// the gate to learn how each call ends.
    const TRACKS_CHANGES: bool;

    /// The tool by which the agent can resume a request, if it has one.
    const RESUME_TOOL: Option<&'static str>;

    /// Whether this executor runs that server's calls. Any other server is hidden from it.
    fn serves(&self, view: &View, server: &str) -> bool;

    /// Waits until the call could be sent, so that nobody is asked about one that cannot be.
    fn check_ready(&self, call: &JudgedCall) -> impl Future<Output = Result<(), NotReady>> + Send;

    /// Does all that is slow about sending the call. The gate records the call only afterwards.
    fn prepare(
        &self,
        call: &JudgedCall,
    ) -> impl Future<Output = Result<Self::Handle, NotReady>> + Send;

    /// Runs the read that guards another call, and gives its result if there is one.
    ///
    /// A tool's error is a result too, since it may say that something does not exist yet.
    fn read_guard(
        &self,
        guard: Authorized<Self::Handle>,
    ) -> impl Future<Output = Option<Json>> + Send;
}

/// Why an executor cannot take a call.
#[derive(Debug)]
pub enum NotReady {
    /// The server cannot be started or reached, for this reason.
    Unavailable(String),
    /// The server no longer defines what is called as it was pinned.
    DefinitionChanged,
}

impl NotReady {
    pub(crate) fn into_refusal(self, judged: &JudgedCall) -> Refusal {
        let server = judged.call.server.clone();

        match self {
            Self::Unavailable(cause) => Refusal::ServerUnavailable { server, cause },
            Self::DefinitionChanged => Refusal::DefinitionChanged {
                server,
                name: judged.call.name.clone(),
            },
        }
    }
}
