//! Codex, which reads and searches through its shell, and edits with patches.

use anyhow::{Result, ensure};
use byleave_wire::{Json, object};

use super::claude;
use super::event::{Call, Event, Shape};

const FILE_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

pub fn call(event: &Event) -> Result<Option<Call>> {
    Ok(match event.tool.as_str() {
        "Bash" => Some(event.shell_call(&event.text("command")?, &event.folder)),
        "apply_patch" => Some(patch_call(event)?),
        "view_image" => Some(
            event
                .file_call("Read", "file_path", &event.text("path")?)?
                .translated(),
        ),
        _ => None,
    })
}

/// Codex counts an `allow` with no rewrite as a failure of the hook.
pub fn answer(rewritten: Option<Json>) -> Option<Json> {
    rewritten.map(|arguments| claude::output(true, Some(arguments)))
}

/// Codex forgives white space around a header, so any line that could be one counts.
fn patch_call(event: &Event) -> Result<Call> {
    let patch = event.text("command")?;
    let named = patch.lines().filter_map(|line| {
        FILE_HEADERS
            .iter()
            .find_map(|header| line.trim().strip_prefix(header))
    });
    let paths = named
        .map(|name| event.path(name.strip_prefix(' ').unwrap_or(name)))
        .collect::<Result<Vec<_>>>()?;
    ensure!(!paths.is_empty(), "the patch names no file");
    Ok(Call {
        row: "ApplyPatch",
        arguments: object! { "paths" => paths, "patch" => patch },
        shape: Shape::Translated,
    })
}
