//! A client's shell line, and how to run it as that client would have.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::{Client, folder, shell, snapshot};

/// The commands from which Claude Code takes exit status 1 as an answer, such as "no match".
const ANSWERING_COMMANDS: [&[&str]; 10] = [
    &["["],
    &["diff"],
    &["egrep"],
    &["fgrep"],
    &["find"],
    &["git", "diff"],
    &["git", "grep"],
    &["grep"],
    &["rg"],
    &["test"],
];

/// What `byleave exec` must run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellLine {
    /// The line as the agent wrote it, or as a hook in the map rewrote it.
    pub line: String,
    /// The folder in which it starts.
    pub folder: PathBuf,
    /// The absolute path of bash or zsh.
    pub shell: PathBuf,
    /// A link that must point to the folder in which the line ended, before `exec` exits with 0.
    pub final_folder_link: Option<PathBuf>,
}

impl ShellLine {
    pub(crate) fn new(event: &Event, line: String, folder: &Path) -> Self {
        Self {
            final_folder_link: folder::link_for(event, &line),
            line,
            folder: folder.to_owned(),
            shell: shell_of(event.client),
        }
    }

    /// The script for the shell's `-c`. It first reads the [`snapshot`], if that is of this shell.
    pub fn script(&self, snapshot: Option<&Path>) -> String {
        let Some(snapshot) = snapshot.filter(|path| snapshot::is_of(path, &self.shell)) else {
            return self.line.clone();
        };

        // A shell expands only the aliases that it knew before it read the line.
        let snapshot = shell::quote(&snapshot.to_string_lossy());
        let line = shell::quote(&self.line);
        format!("source {snapshot} 2>/dev/null; eval {line}")
    }

    /// The status with which `exec` exits when the line has exited with `status`.
    ///
    /// Claude Code would not have shown a `grep` with no match as an error, and it can no longer
    /// see the `grep`. Call this in `exec`, whose parent tells whether Claude Code is reading.
    pub fn status_for_client(&self, status: i32) -> i32 {
        if status == 1 && self.ends_with_answering_command() && snapshot::of_parent().is_some() {
            return 0;
        }

        status
    }

    fn ends_with_answering_command(&self) -> bool {
        let words: Vec<&str> = shell::last_command(&self.line).split_whitespace().collect();

        ANSWERING_COMMANDS
            .iter()
            .any(|command| words.starts_with(command))
    }
}

/// The user's shell if the client would use it, and else bash.
fn shell_of(client: Client) -> PathBuf {
    let variables: &[&str] = match client {
        Client::ClaudeCode => &["CLAUDE_CODE_SHELL", "SHELL"],
        Client::Codex | Client::Opencode => &["SHELL"],
        Client::Gemini => &[],
    };

    let named = variables
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).map(|folder| folder.join("bash"));

    let usual = PathBuf::from("/bin/bash");
    let mut candidates = named.chain([usual.clone()]).chain(on_path);
    candidates.find(|shell| is_usable(shell)).unwrap_or(usual)
}

fn is_usable(shell: &Path) -> bool {
    let reads_bash = shell.ends_with("bash") || shell.ends_with("zsh");

    reads_bash && shell.is_absolute() && shell.is_file()
}
