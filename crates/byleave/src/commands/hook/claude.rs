//! Claude Code, whose tool names the rows of `builtin` share.

use anyhow::{Context as _, Result, ensure};
use byleave_wire::{Json, object};

use super::event::{Call, Event};
use crate::commands::shell;

const FILE_TOOLS: [(&str, &str); 5] = [
    ("Read", "file_path"),
    ("Write", "file_path"),
    ("Edit", "file_path"),
    ("MultiEdit", "file_path"),
    ("NotebookEdit", "notebook_path"),
];

const FOLDER_TOOLS: [&str; 3] = ["Glob", "Grep", "LS"];

pub fn call(event: &Event) -> Result<Option<Call>> {
    if let Some((row, key)) = FILE_TOOLS.into_iter().find(|(row, _)| *row == event.tool) {
        return event.file_call(row, key, &event.text(key)?).map(Some);
    }
    if let Some(row) = FOLDER_TOOLS.into_iter().find(|row| *row == event.tool) {
        return event
            .file_call(row, "path", &event.folder_in("path")?)
            .map(Some);
    }
    Ok(Some(
        match (
            event.tool.as_str(),
            event.input.get("ws").filter(|socket| !socket.is_null()),
        ) {
            ("Monitor", Some(socket)) => socket_call(event, &socket)?,
            ("Bash" | "Monitor", _) => event.shell_call(&event.text("command")?, &event.folder),
            // byleave cannot read PowerShell, so the line is judged as a program's argument, and asks.
            ("PowerShell", _) => event
                .shell_call(
                    &format!("pwsh -Command {}", shell::word(&event.text("command")?)),
                    &event.folder,
                )
                .translated(),
            ("WebFetch", _) => event.fetch_call(&event.text("url")?),
            _ => return Ok(None),
        },
    ))
}

/// To Claude Code an empty command is none.
fn socket_call(event: &Event, socket: &Json) -> Result<Call> {
    ensure!(
        event.text("command").unwrap_or_default().is_empty(),
        "Monitor takes `command` or `ws`, and not both"
    );
    let url = socket
        .get_str("url")
        .context("Monitor has no text in `ws.url`")?;
    Ok(event
        .fetch_call(&url.replacen("ws", "http", 1))
        .translated())
}

/// An `allow` spares the person the client's own prompt. That prompt also guards its plan mode and its sandbox, which
/// the map knows nothing of, so there the client is left to decide.
pub fn answer(event: &Event, rewritten: Option<Json>) -> Option<Json> {
    let leaves_sandbox = event
        .input
        .get("dangerouslyDisableSandbox")
        .is_some_and(|it| it.as_bool() != Some(false));
    let is_settled = !event.is_planning && !leaves_sandbox;
    (is_settled || rewritten.is_some()).then(|| output(is_settled, rewritten))
}

pub fn output(allows: bool, rewritten: Option<Json>) -> Json {
    let decision = object! {
        "hookEventName" => "PreToolUse",
        "permissionDecision" => allows.then_some("allow"),
        "permissionDecisionReason" => allows.then_some("byleave allows this call"),
        "updatedInput" => rewritten,
    };
    object! { "hookSpecificOutput" => decision }
}
