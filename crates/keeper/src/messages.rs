//! What the hook and `exec` say to a keeper, and what it answers.

use std::path::PathBuf;

use byleave_adapters::ShellLine;
use byleave_policy::ClientRules;
use byleave_wire::Json;
use serde::{Deserialize, Serialize};

/// The first message of a connection.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// The answer is a [`Verdict`].
    Judge(Box<LineToJudge>),
    /// The numbers of signals to pass on may follow. The answer is an [`Ending`].
    Run(Redemption),
}

/// A shell line that a client is about to run.
#[derive(Serialize, Deserialize)]
pub struct LineToJudge {
    /// The arguments of its call to `Bash`.
    pub arguments: Json,
    /// How its client would have run it.
    pub shell_line: ShellLine,
    pub session: Option<String>,
    pub client_rules: ClientRules,
    /// The client's `PATH`.
    pub search_path: String,
}

/// What the hook is to tell its client.
#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// The client may run the call itself, with these arguments.
    Allowed(Json),
    /// The map leaves the call, with these arguments, to the client's own prompts.
    LeftToClient(Json),
    /// The client must run `byleave exec` with this ticket instead.
    Contained { arguments: Json, ticket: String },
    /// The call must not run, for this reason.
    Refused(String),
}

/// A ticket, with what its line inherits from the process that presents it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Redemption {
    pub ticket: String,
    pub env: Vec<(String, String)>,
    pub umask: u32,
    /// The file with the user's aliases, if the client has one.
    pub snapshot: Option<PathBuf>,
}

/// A line whose shell has exited.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exited {
    pub status: u8,
    pub shell_line: ShellLine,
}

/// How a line has exited, or why it did not.
pub(crate) type Ending = Result<Exited, String>;

/// What a new keeper writes to its standard output: that it listens, or why it cannot.
pub(crate) type StartReport = Result<(), String>;
