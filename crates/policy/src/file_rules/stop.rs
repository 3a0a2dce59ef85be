//! Why the sandbox stops a program from using a file.

use serde::{Deserialize, Serialize};

/// Why a file may not be used. The message is a clause about that file. A `rule` is spelled as
/// people are shown it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum Stop {
    #[error("the deny rule {rule} matches it")]
    Denied { rule: String },
    #[error("the ask rule {rule} matches it")]
    Asks { rule: String },
    #[error("it later runs as code, so a change to it needs approval")]
    Protected,
    #[error("the Git setting {key} could run code, so a change to it needs approval")]
    GitSetting { key: String },
    #[error("it would make Git take its settings and hooks from a folder that is not protected")]
    GitPointer,
    #[error("it is one of byleave's own files")]
    OwnFile,
    #[error("it holds credentials")]
    Credential,
    #[error("this connection is readonly")]
    Readonly,
    #[error("the agent has no grant to change files")]
    NoGrant,
}

impl Stop {
    /// Whether a person can open the file to a command, which asks for that with
    /// `# byleave: read PATH` or `# byleave: write PATH`.
    pub fn can_be_opened(&self) -> bool {
        matches!(
            self,
            Self::Asks { .. } | Self::Protected | Self::GitSetting { .. } | Self::GitPointer
        )
    }
}
