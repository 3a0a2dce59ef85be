//! Claude Code. The tools of `builtin` have the same names and arguments as its own.

use std::path::Path;

use byleave_policy::linked_temporary_file;
use byleave_wire::{Json, object};

use crate::call::BuiltinCall;
use crate::event::Event;
use crate::{AdapterError, folder, shell};

/// The call that the event stands for, or `None` for a tool that byleave does not govern.
pub fn translate(event: &Event) -> Result<Option<BuiltinCall>, AdapterError> {
    let call = match event.tool.as_str() {
        "Read" => file_call(event, "Read", "file_path"),
        "Write" => file_call(event, "Write", "file_path"),
        "Edit" => file_call(event, "Edit", "file_path"),
        "MultiEdit" => file_call(event, "MultiEdit", "file_path"),
        "NotebookEdit" => file_call(event, "NotebookEdit", "notebook_path"),
        "Glob" => folder_call(event, "Glob"),
        "Grep" => folder_call(event, "Grep"),
        "LS" => folder_call(event, "LS"),
        "Bash" => shell_call(event),
        "Monitor" => monitor_call(event),
        "PowerShell" => powershell_call(event),
        "WebFetch" => fetch_call(event),
        _ => return Ok(None),
    };

    call.map(Some)
}

/// The output for an allowed call.
///
/// An explicit `allow` spares the person the client's own prompt. That prompt also guards the
/// client's plan mode and its sandbox, which the map knows nothing of. So in those two cases the
/// client is left to decide.
pub fn allow(event: &Event, rewritten: Option<Json>) -> Option<Json> {
    let arguments = rewritten.as_ref().unwrap_or(&event.input);
    let rewritten = past_temporary_link(&event.tool, arguments).or(rewritten);

    let leaves_sandbox = match event.input.get("dangerouslyDisableSandbox") {
        Some(flag) => flag.as_bool() != Some(false),
        None => false,
    };

    if event.is_planning || leaves_sandbox {
        return rewritten.map(rewrite_only);
    }

    Some(explicit_allow(rewritten))
}

/// Claude Code refuses to write through a link. So where byleave has linked a name in `/tmp` to the
/// project's temporary file, the tool is given that file's own path.
///
/// A read keeps its path, under which Claude Code checks that a file was read before an edit.
fn past_temporary_link(tool: &str, arguments: &Json) -> Option<Json> {
    let key = match tool {
        "Write" | "Edit" | "MultiEdit" => "file_path",
        "NotebookEdit" => "notebook_path",
        _ => return None,
    };

    let file = linked_temporary_file(Path::new(arguments.get_str(key)?.as_ref()))?;
    Some(arguments.with(key, file.to_str()?))
}

/// The output that tells the client to run the call without asking.
pub fn explicit_allow(rewritten: Option<Json>) -> Json {
    let output = object! {
        "hookEventName" => "PreToolUse",
        "permissionDecision" => "allow",
        "permissionDecisionReason" => "byleave allows this call",
        "updatedInput" => rewritten,
    };

    object! { "hookSpecificOutput" => output }
}

/// The output that changes the arguments, and leaves the decision to the client.
pub fn rewrite_only(rewritten: Json) -> Json {
    let output = object! { "hookEventName" => "PreToolUse", "updatedInput" => rewritten };

    object! { "hookSpecificOutput" => output }
}

fn file_call(
    event: &Event,
    tool: &'static str,
    key: &'static str,
) -> Result<BuiltinCall, AdapterError> {
    let path = event.text(key)?;
    BuiltinCall::file(event, tool, key, &path)
}

fn folder_call(event: &Event, tool: &'static str) -> Result<BuiltinCall, AdapterError> {
    let folder = event.folder_argument("path")?;
    BuiltinCall::file(event, tool, "path", &folder)
}

fn shell_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let line = event.text("command")?;
    let remembered = folder::remembered(event);
    let folder = remembered.as_ref().unwrap_or(&event.folder);

    Ok(BuiltinCall::shell(event, &line, folder))
}

/// The arguments that make Claude Code start a line in the folder that the hook remembers, if that
/// is not its own. A subshell keeps Claude Code where it is, which the link's name relies on.
pub fn in_remembered_folder(event: &Event, call: &BuiltinCall, allowed: &Json) -> Option<Json> {
    let folder = call
        .shell_folder()
        .filter(|folder| *folder != event.folder)?;
    let folder = shell::quote(&folder.to_string_lossy());
    let line = call.line_in(allowed)?;

    Some(allowed.with("command", &format!("(cd {folder} || exit\n{line}\n)")))
}

fn fetch_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let url = event.text("url")?;
    Ok(BuiltinCall::fetch(event, &url))
}

/// byleave cannot parse PowerShell, so the line is judged as a program's argument, which asks.
fn powershell_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let script = event.text("command")?;
    let line = format!("pwsh -Command {}", shell::quote(&script));

    Ok(BuiltinCall::shell(event, &line, &event.folder).without_rewriting())
}

/// `Monitor` watches either a shell line or a WebSocket, which is judged as a fetch.
fn monitor_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let Some(socket) = event.optional("ws") else {
        return shell_call(event);
    };

    // Claude Code treats an empty command as none.
    let command = event.input.get_str("command");
    if command.is_some_and(|line| !line.is_empty()) {
        return Err(AdapterError::CommandAndSocket);
    }
    let Some(socket_url) = socket.get_str("url") else {
        return Err(event.missing("ws.url"));
    };

    let http_url = socket_url.replacen("ws", "http", 1);
    Ok(BuiltinCall::fetch(event, &http_url).without_rewriting())
}
