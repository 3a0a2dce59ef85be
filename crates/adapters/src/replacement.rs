//! The line that a client runs in place of a contained one.

use std::path::Path;

use crate::event::Event;
use crate::{Client, ShellLine, shell};

/// What the replacing line is made of.
pub struct Replacement<'a> {
    /// The absolute path of byleave. A bare name could be found in a folder of the project.
    pub program: &'a Path,
    /// It must not start with `-`.
    pub ticket: &'a str,
    /// A link to the folder in which the line ended, which is in place when `exec` exits with 0.
    pub final_folder_link: &'a Path,
}

impl Replacement<'_> {
    pub(crate) fn command(&self, client: Client, event: &Event, line: &ShellLine) -> String {
        let program = shell::quote(&self.program.to_string_lossy());
        let exec = format!("{program} exec {}", shell::quote(self.ticket));

        // Only Claude Code starts a line where the last one ended, and only after a success.
        let keeps_folder = client == Client::ClaudeCode && event.tool == "Bash";
        if !keeps_folder || !line.may_change_folder() {
            return exec;
        }

        let link = shell::quote(&self.final_folder_link.to_string_lossy());
        format!("{exec} && cd -P {link}")
    }
}
