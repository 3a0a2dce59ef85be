//! The line that a client runs in place of a contained one.

use std::path::Path;

use crate::event::Event;
use crate::folder::Memory;
use crate::{Client, ShellLine, shell};

/// The two words with which a client's replacing lines start, before they are quoted.
///
/// `program` is the absolute path of byleave. A bare name could be found in a folder on `PATH` that
/// a contained command can write, such as `node_modules/.bin`.
pub fn exec_words(client: Client, program: &Path) -> [String; 2] {
    [spell_path(client, program), "exec".to_owned()]
}

/// As [`exec_words`], as the start of a shell line.
pub fn exec_prefix(client: Client, program: &Path) -> String {
    let words = exec_words(client, program);

    words.map(|word| shell::quote(&word)).join(" ")
}

/// The whole line that runs this ticket.
pub(crate) fn command(event: &Event, line: &ShellLine, program: &Path, ticket: &str) -> String {
    let mut command = format!(
        "{} {}",
        exec_prefix(event.client, program),
        shell::quote(ticket)
    );

    // A client's shell need not have the variables by which the hook found byleave's folder.
    let is_usual = event.byleave_home == event.home.join(".config/byleave");
    if !is_usual || std::env::var_os("XDG_CONFIG_HOME").is_some() {
        let folder = spell_path(event.client, &event.byleave_home);
        command += &format!(" --home {}", shell::quote(&folder));
    }

    if let Some(link) = &line.final_folder_link
        && Memory::of(event) == Memory::Client
    {
        command += &format!(" && cd -P {}", shell::quote(&link.to_string_lossy()));
    }

    command
}

/// Gemini CLI takes a path that some tool's output has shown as injected, and stops the line. The
/// hook's own paths come from no output, but `which byleave` would show one. It shows no `/./`.
fn spell_path(client: Client, path: &Path) -> String {
    match client {
        Client::Gemini => format!("/.{}", path.display()),
        _ => path.display().to_string(),
    }
}
