//! What `init` and `apply` need from the program around them.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use byleave_auth::Vault;
use byleave_policy::{Dirs, Map, Policy, Server};
use byleave_store::Store;
use byleave_wire::Catalog;

use crate::error::{Result, SetupError};

/// The conversation with the person who runs the command.
///
/// The text may come from servers and from clients' files, so an implementation must reveal any
/// control characters in it.
pub trait Console {
    /// Shows a line of the review. An error stops the work, since the person has not seen the line.
    fn say(&self, text: &str) -> io::Result<()>;

    /// Shows a warning or a report of progress.
    fn note(&self, text: &str);

    /// Asks a question whose answer is yes or no.
    fn confirm(&self, question: &str) -> io::Result<bool>;

    /// As [`Self::confirm`], where the person may also type one of these letters.
    fn confirm_or_key(&self, question: &str, keys: &str) -> io::Result<Answer>;

    /// Whether a person answers each question, as opposed to having agreed to all in advance.
    fn is_interactive(&self) -> bool;
}

/// What a person has typed in reply to a question.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    Key(char),
}

/// What a server offers, or the reason why it could not be asked.
pub type Inspection = std::result::Result<Catalog, NotRead>;

/// Why a server could not be asked what it offers.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct NotRead {
    /// The cause, and then the last lines that the server printed.
    pub why: String,
    /// Whether a remote server wants the person to sign in first.
    pub wants_sign_in: bool,
}

/// What a server's sandbox is told to let through, and what this machine cannot enforce of that.
pub struct Confinement {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hosts: Vec<String>,
    /// One sentence each.
    pub gaps: Vec<String>,
}

/// Why one of the [`MapChecks`] could not be carried out.
pub type CheckError = Box<dyn std::error::Error + Send + Sync>;

/// The checks of a map that need more than its text.
pub trait MapChecks {
    /// Starts each server on behalf of this person, and reads what it offers. The results are in
    /// the order of the servers. A confined server is held to the policy's rules on files.
    fn inspect(
        &self,
        policy: Option<&Policy>,
        servers: &[Arc<Server>],
        person: &str,
    ) -> std::result::Result<Vec<Inspection>, CheckError>;

    /// The sandbox in which the server would run, or `None` if it would have none.
    fn confinement(&self, server: &Server) -> Option<Confinement>;

    /// Describes the recent calls that `after` would decide differently from `before`.
    fn replay(
        &self,
        before: Option<&Policy>,
        after: &Policy,
    ) -> std::result::Result<Vec<String>, CheckError>;

    /// Lists what is valid in the map but probably not meant, each with its remedy.
    fn warnings(&self, map: &Map) -> std::result::Result<Vec<String>, CheckError>;
}

/// Everything that `init` and `apply` work with.
pub struct Setup<'a> {
    pub dirs: &'a Dirs,
    pub store: &'a Store,
    pub console: &'a dyn Console,
    pub checks: &'a dyn MapChecks,
}

impl Setup<'_> {
    pub(crate) fn say(&self, text: impl AsRef<str>) -> Result<()> {
        self.console.say(text.as_ref()).map_err(SetupError::Console)
    }

    pub(crate) fn warn(&self, text: impl AsRef<str>) {
        self.console.note(&format!("warning: {}", text.as_ref()));
    }

    pub(crate) fn confirm(&self, question: impl AsRef<str>) -> Result<bool> {
        let answer = self.console.confirm(question.as_ref());
        answer.map_err(SetupError::Console)
    }

    pub(crate) fn confirm_or_key(&self, question: &str, keys: &str) -> Result<Answer> {
        let answer = self.console.confirm_or_key(question, keys);
        answer.map_err(SetupError::Console)
    }

    pub(crate) fn vault(&self) -> Vault {
        Vault::new(self.store, &self.dirs.byleave_home)
    }
}
