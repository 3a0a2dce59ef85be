//! A client's shell line, and how to run it as that client would have.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Client, shell};

/// What `byleave exec` must run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellLine {
    /// The line as the agent wrote it, or as a hook in the map rewrote it.
    pub line: String,
    /// The folder in which it starts.
    pub folder: PathBuf,
    /// The absolute path of bash or zsh.
    pub shell: PathBuf,
    /// Whether the client would take exit status 1 as an answer, as it does from `grep`.
    status_1_is_an_answer: bool,
}

impl ShellLine {
    pub(crate) fn new(_client: Client, line: String, folder: &Path) -> Self {
        Self {
            line,
            folder: folder.to_owned(),
            shell: PathBuf::from("/bin/bash"),
            status_1_is_an_answer: false,
        }
    }

    /// The script for the shell's `-c`. It first reads the [`snapshot`](crate::snapshot), if there
    /// is one.
    pub fn script(&self, snapshot: Option<&Path>) -> String {
        let Some(snapshot) = snapshot else {
            return self.line.clone();
        };

        // A shell expands only the aliases that it knew before it read the line.
        let snapshot = shell::quote(&snapshot.to_string_lossy());
        let line = shell::quote(&self.line);
        format!("source {snapshot} 2>/dev/null; eval {line}")
    }

    /// The status with which `exec` exits when the line has exited with `status`.
    pub fn status_for_client(&self, status: i32) -> i32 {
        if status == 1 && self.status_1_is_an_answer {
            return 0;
        }

        status
    }

    /// Whether the line has a word that changes the shell's folder.
    pub(crate) fn may_change_folder(&self) -> bool {
        let mut words = self
            .line
            .split(|character: char| !character.is_alphanumeric());

        words.any(|word| matches!(word, "cd" | "pushd" | "popd"))
    }
}
