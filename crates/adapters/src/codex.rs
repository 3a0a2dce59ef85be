//! Codex, which reads and searches through its shell, and edits with patches.

use byleave_wire::{Json, object};

use crate::call::BuiltinCall;
use crate::event::Event;
use crate::{AdapterError, claude};

/// The lines of a patch that name a file.
const FILE_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// The call that the event stands for, or `None` for a tool that byleave does not govern.
pub fn translate(event: &Event) -> Result<Option<BuiltinCall>, AdapterError> {
    let call = match event.tool.as_str() {
        "Bash" => {
            let line = event.text("command")?;
            BuiltinCall::shell(event, &line, &event.folder)
        }
        "apply_patch" => patch_call(event)?,
        "view_image" => {
            let path = event.text("path")?;
            BuiltinCall::file(event, "Read", "file_path", &path)?.without_rewriting()
        }
        _ => return Ok(None),
    };

    Ok(Some(call))
}

/// The output for an allowed call. Codex takes Claude Code's form, but counts an `allow` with no
/// rewrite as a failure of the hook.
pub fn allow(rewritten: Option<Json>) -> Option<Json> {
    let arguments = rewritten?;
    Some(claude::explicit_allow(Some(arguments)))
}

fn patch_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let patch = event.text("command")?;

    let mut paths = Vec::new();
    for path in patch.lines().filter_map(file_named_by) {
        paths.push(event.resolve_path(path)?);
    }
    if paths.is_empty() {
        return Err(AdapterError::EmptyPatch);
    }

    let arguments = object! { "paths" => paths, "patch" => patch };
    Ok(BuiltinCall::translated("ApplyPatch", arguments))
}

/// Codex forgives white space around a header, so any line that could be a header counts as one.
fn file_named_by(line: &str) -> Option<&str> {
    let line = line.trim();
    let rest = FILE_HEADERS
        .iter()
        .find_map(|header| line.strip_prefix(header))?;

    Some(rest.strip_prefix(' ').unwrap_or(rest))
}
