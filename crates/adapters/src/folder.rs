//! Starting each of Claude Code's lines where the last one ended. No other client does that.
//!
//! After a contained line, a link points to the folder in which it ended.

use std::path::PathBuf;

use byleave_wire::Digest;

use crate::event::Event;
use crate::{Client, rules};

/// The folder of the links, inside byleave's own.
pub const LINKS_FOLDER: &str = "keepers/folders";

/// Who keeps the folder from one line to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// The replacing line ends with a `cd` to the link, and so Claude Code moves there.
    Client,
    /// Claude Code exempts no line with a `cd` from its sandbox, or from the prompts of plan mode.
    /// It stays where it is, and the hook starts the next line at the link.
    Hook,
}

impl Memory {
    pub fn of(event: &Event) -> Self {
        // Once Claude Code has missed a move, it would not know where to move from.
        let has_missed_a_move = link(event, Self::Hook).is_symlink();

        if event.is_planning || has_missed_a_move || rules::claude::has_sandbox(event) {
            Self::Hook
        } else {
            Self::Client
        }
    }
}

/// The link that must be pointed at this line's final folder, if that is to be kept.
pub fn link_for(event: &Event, line: &str) -> Option<PathBuf> {
    let is_in_background = event
        .input
        .get("run_in_background")
        .and_then(|flag| flag.as_bool());
    let is_of_subagent = event.message.get_str("agent_id").is_some();

    let keeps_folder = event.client == Client::ClaudeCode
        && event.tool == "Bash"
        && is_in_background != Some(true)
        && !is_of_subagent;

    (keeps_folder && may_change_folder(line)).then(|| link(event, Memory::of(event)))
}

/// Where the last contained line ended, if Claude Code does not know it.
pub fn remembered(event: &Event) -> Option<PathBuf> {
    event.session.as_ref()?;
    let folder = link(event, Memory::Hook).canonicalize().ok()?;

    // Claude Code, too, goes back after a line that has left the project.
    let project = event.project.canonicalize().ok()?;
    let mut in_project = event.project.clone();
    in_project.extend(folder.strip_prefix(project).ok()?);

    (folder.is_dir() && in_project != event.folder).then_some(in_project)
}

/// When Claude Code moves by itself, as into a worktree, an earlier link no longer counts.
fn link(event: &Event, memory: Memory) -> PathBuf {
    let session = event.session.as_deref().unwrap_or_default();
    let folder = event.folder.to_string_lossy();
    let kept_by = match memory {
        Memory::Client => "client",
        Memory::Hook => "hook",
    };

    let name = Digest::of_parts([session, &folder, kept_by]);
    event.byleave_home.join(LINKS_FOLDER).join(name.to_string())
}

/// Whether the line has a word that can change the shell's folder.
fn may_change_folder(line: &str) -> bool {
    let mut words = line.split(|character: char| !character.is_alphanumeric());

    words.any(|word| matches!(word, "cd" | "pushd" | "popd"))
}
