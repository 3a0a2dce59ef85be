//! Claude Code, whose tool names the rows of `builtin` share.

use anyhow::Result;
use byleave_wire::{Json, object};

use super::event::{Call, Event};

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
        return Ok(Some(Call { is_clients_shape: true, ..event.file_call(row, "path", &event.folder_in("path")?)? }));
    }
    let socket = event.input.get("ws").and_then(|socket| Some(socket.get_str("url")?.replacen("ws", "http", 1)));
    Ok(match (event.tool.as_str(), socket) {
        ("Monitor", Some(url)) if !event.input.has("command") => {
            Some(Call { row: "WebFetch", arguments: event.input.with("url", &url), is_clients_shape: false })
        }
        ("Bash" | "Monitor", _) => Some(event.shell_call(&event.folder)?),
        ("WebFetch", _) => Some(Call {
            row: "WebFetch",
            arguments: event.input.with("url", &event.text("url")?),
            is_clients_shape: true,
        }),
        _ => None,
    })
}

/// Spares the person the client's own prompt. The client's deny and ask rules still apply.
pub fn allow(rewritten: Option<Json>) -> Json {
    let decision = object! {
        "hookEventName" => "PreToolUse",
        "permissionDecision" => "allow",
        "permissionDecisionReason" => "byleave allows this call",
        "updatedInput" => rewritten,
    };
    object! { "hookSpecificOutput" => decision }
}
