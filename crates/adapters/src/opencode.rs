//! opencode, whose events come from the plugin that `byleave init` writes.

use byleave_policy::kinds::path;
use byleave_wire::{Json, object};

use crate::call::BuiltinCall;
use crate::event::Event;
use crate::{AdapterError, gemini, patch};

/// The plugin. `init` puts the real values in place of the two that it starts with.
const PLUGIN: &str = include_str!("opencode_plugin.js");

/// The arguments that Claude Code spells otherwise.
const RENAMED: [(&str, &str); 5] = [
    ("filePath", "file_path"),
    ("oldString", "old_string"),
    ("newString", "new_string"),
    ("replaceAll", "replace_all"),
    ("include", "glob"),
];

/// The text of the plugin that runs this shell line before each tool. `exec` is how a contained
/// line starts.
pub fn plugin(hook_line: &str, exec: &str) -> String {
    let mut text = String::new();

    for line in PLUGIN.lines() {
        match line {
            "const HOOK = \"\";" => text += &format!("const HOOK = {};", Json::of(hook_line)),
            "const EXEC = \"\";" => text += &format!("const EXEC = {};", Json::of(exec)),
            other => text += other,
        }
        text.push('\n');
    }

    text
}

/// The call that the event stands for, or `None` for a tool that byleave does not govern.
pub fn translate(event: &Event) -> Result<Option<BuiltinCall>, AdapterError> {
    let call = match event.tool.as_str() {
        "bash" => shell_call(event),
        "read" | "lsp" => path_call(event, "Read", "file_path", &event.text("filePath")?),
        "write" => path_call(event, "Write", "file_path", &event.text("filePath")?),
        "edit" => path_call(event, "Edit", "file_path", &event.text("filePath")?),
        "list" => path_call(event, "LS", "path", &event.folder_argument("path")?),
        "glob" => path_call(event, "Glob", "path", &event.folder_argument("path")?),
        "grep" => search_call(event),
        "apply_patch" | "patch" => patch_call(event),
        "webfetch" => Ok(BuiltinCall::fetch(event, &event.text("url")?)),
        _ => return Ok(None),
    };

    call.map(Some)
}

/// The output for an allowed call. The plugin gives the tool the arguments in `args`.
pub fn allow(rewritten: Option<Json>) -> Json {
    object! { "decision" => "allow", "args" => rewritten }
}

fn shell_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let line = event.text("command")?;
    let folder = event.folder.join(event.folder_argument("workdir")?);

    Ok(BuiltinCall::shell(event, &line, &path::lexical(&folder)))
}

/// A call with Claude Code's names for the arguments, and with `key` set to this path.
fn path_call(
    event: &Event,
    tool: &'static str,
    key: &str,
    path: &str,
) -> Result<BuiltinCall, AdapterError> {
    let mut arguments = event.input.clone();

    // opencode ignores an argument that has one of Claude Code's names, so the judge must too.
    arguments = arguments.without(&["type", "no_ignore"]);
    for (own_name, name) in RENAMED {
        arguments = arguments.without(&[own_name, name]);
        if let Some(value) = event.optional(own_name) {
            arguments = arguments.with(name, &value);
        }
    }

    let arguments = arguments.with(key, &event.resolve_path(path)?);
    Ok(BuiltinCall::translated(tool, arguments))
}

fn search_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let named = event.folder_argument("path")?;
    let named_path = path::lexical(&event.folder.join(&named));

    // Given anything but a folder, opencode searches the whole folder that it is really in.
    let mut searched = named;
    if !named_path.is_dir() {
        let real = named_path.canonicalize().unwrap_or(named_path);
        searched = real
            .parent()
            .unwrap_or(&real)
            .to_string_lossy()
            .into_owned();
    }
    let mut call = path_call(event, "Grep", "path", &searched)?;

    // The judge would cut this pattern in pieces, as Claude Code does and opencode does not.
    let include = event.input.get_str("include").unwrap_or_default();
    let has_lone_comma = include.contains(',') && !include.contains('{');
    if has_lone_comma || include.contains(char::is_whitespace) {
        call.arguments = call.arguments.with("no_ignore", &true);
    }

    Ok(call)
}

fn patch_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let patch = event.text("patchText")?;

    patch::call(event, &patch, |rest| {
        rest.trim_matches(gemini::is_javascript_space).to_owned()
    })
}
