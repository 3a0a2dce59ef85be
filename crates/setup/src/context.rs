//! What `init` and `apply` need from the program around them.

use std::io;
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

    /// Whether a person answers each question, as opposed to having agreed to all in advance.
    fn is_interactive(&self) -> bool;
}

/// What a server offers, or the reason why it could not be asked.
pub type Inspection = std::result::Result<Catalog, String>;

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

    pub(crate) fn vault(&self) -> Vault {
        Vault::new(self.store, &self.dirs.byleave_home)
    }
}
