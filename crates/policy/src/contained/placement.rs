//! Where a call runs.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::kinds::path::add_new;
use crate::text::{joined, quoted};

/// Where a call runs, once it may.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// Its executor runs it as it is: an MCP tool, an edit or read tool, or a line under `ask`.
    #[default]
    Direct,
    /// It is a shell line for the sandbox.
    Contained { opened: Opened },
    /// It is a shell line that leaves the sandbox, once approved or because `unconfined` matches.
    Outside,
    /// It is logged, and the client's own prompts and sandbox decide.
    LeftToClient,
}

/// What one contained line may use that others may not: other folders, protected files, and files
/// that ask rules match. An approval or an allow rule opens them. Their links are resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opened {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Opened {
    /// Whether nothing is opened.
    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.write.is_empty()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for path in &other.read {
            add_new(&mut self.read, path.clone());
        }
        for path in &other.write {
            add_new(&mut self.write, path.clone());
        }
    }
}

impl Placement {
    /// The placement in one word, as JSON output spells it.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Contained { .. } => "contained",
            Self::Outside => "outside",
            Self::LeftToClient => "client",
        }
    }
}

/// Completes the sentence "It runs …".
impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opened = match self {
            Self::Direct => return formatter.write_str("as it is"),
            Self::Outside => return formatter.write_str("outside the sandbox, with no journal"),
            Self::LeftToClient => return formatter.write_str("if and as the client decides"),
            Self::Contained { opened } => opened,
        };

        formatter.write_str("in the sandbox")?;
        for (verb, paths) in [("read", &opened.read), ("change", &opened.write)] {
            if !paths.is_empty() {
                let shown = paths.iter().map(|path| quoted(&path.to_string_lossy()));
                write!(formatter, ", and may also {verb} {}", joined(shown, ", "))?;
            }
        }
        Ok(())
    }
}
