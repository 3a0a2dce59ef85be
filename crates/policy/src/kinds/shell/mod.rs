//! What a shell line runs, and which files it touches.

use super::path::{Base, Readings};
use super::{Facts, Problem};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Every command, also those inside substitutions, loops and `sh -c`.
    pub commands: Vec<Command>,
    pub files: Vec<File>,
    /// What else it may do. Any entry means "cannot tell".
    pub unknown: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// What an allow rule must match: the words unquoted, with one space between them, without redirections or
    /// harmless wrappers such as `timeout`.
    pub text: String,
    /// A deny or ask rule needs to match only one of these. They include `text`.
    pub forms: Vec<String>,
    /// It only reads, and only what `files` lists, so it needs no allow rule.
    pub routine: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub readings: Readings,
    pub access: Access,
    /// Its contents are searched, copied or removed whole.
    pub tree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only its name or size is looked at (`ls`, `cd`). It faces the scope, and rules as a read.
    List,
    Read,
    Write,
    /// An unfamiliar command names it. It faces deny and ask rules as a read, but not the scope.
    Mention,
}

/// Reads a line as bash would when started in `base.folder`.
pub fn analyse(_text: &str, _base: &Base, _facts: &dyn Facts) -> Result<Analysis, Problem> {
    Err(Problem::CannotTell("shell lines are not read yet".into()))
}
