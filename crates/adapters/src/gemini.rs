//! Gemini CLI, which corrects paths and finds addresses in prose after the hook has answered. Each
//! call is judged for everything that it might then touch.

use std::path::Path;

use byleave_policy::kinds::{path, url};
use byleave_wire::{Json, object};
use percent_encoding::percent_decode_str;

use crate::AdapterError;
use crate::call::BuiltinCall;
use crate::event::Event;

/// The call that the event stands for, or `None` for a tool that byleave does not govern.
pub fn translate(event: &Event) -> Result<Option<BuiltinCall>, AdapterError> {
    let call = match event.tool.as_str() {
        "run_shell_command" => shell_call(event),
        "read_file" => file_call(event, "Read", "ReadMany"),
        "write_file" => file_call(event, "Write", "ApplyPatch"),
        "replace" => replace_call(event),
        "list_directory" => folder_call(event, "LS"),
        "glob" => folder_call(event, "Glob"),
        "grep_search" | "search_file_content" => search_call(event, &named_folder(event)?),
        "read_many_files" => read_many_call(event),
        "web_fetch" => fetch_call(event),
        _ => return Ok(None),
    };

    call.map(Some)
}

/// The output for an allowed call.
pub fn allow(rewritten: Option<Json>) -> Json {
    let rewrite = rewritten
        .map(|arguments| object! { "hookEventName" => "BeforeTool", "tool_input" => arguments });

    object! { "decision" => "allow", "hookSpecificOutput" => rewrite }
}

fn shell_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let line = event.text("command")?;
    let folder = event.folder.join(named_folder(event)?);

    Ok(BuiltinCall::shell(event, &line, &path::lexical(&folder)))
}

/// A path with several readings is judged as a call that touches all of them.
fn file_call(
    event: &Event,
    tool_for_one: &'static str,
    tool_for_several: &'static str,
) -> Result<BuiltinCall, AdapterError> {
    let readings = readings(&event.text("file_path")?);
    if let [only] = readings.as_slice() {
        return BuiltinCall::file(event, tool_for_one, "file_path", only);
    }

    let mut paths = Vec::new();
    for reading in &readings {
        paths.push(event.resolve_path(reading)?);
    }

    let arguments = event.input.with("paths", &paths);
    Ok(BuiltinCall::translated(tool_for_several, arguments))
}

fn replace_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    // Given a relative path that does not exist, the client would search the project for a file
    // whose path ends that way.
    let file = event.text("file_path")?;
    if Path::new(&file).is_relative() && !event.folder.join(&file).exists() {
        return Err(AdapterError::NoSuchFile(file));
    }

    file_call(event, "Edit", "ApplyPatch")
}

fn folder_call(event: &Event, tool: &'static str) -> Result<BuiltinCall, AdapterError> {
    let folder = named_folder(event)?;
    let call = BuiltinCall::file(event, tool, "path", &folder)?;

    Ok(call.without_rewriting())
}

/// The patterns of `read_many_files` ignore case and can spell `..` in many ways. So the call is
/// judged as a search of the whole working folder.
fn read_many_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    for key in ["include", "paths"] {
        let Some(patterns) = event.input.get(key) else {
            continue;
        };
        for item in patterns.items() {
            if let Some(pattern) = item.as_str() {
                require_inside(&event.folder, &pattern)?;
            }
        }
    }

    search_call(event, ".")
}

/// Gemini CLI may search with plain `grep`, which reads the files that Git ignores too.
fn search_call(event: &Event, folder: &str) -> Result<BuiltinCall, AdapterError> {
    let mut call = BuiltinCall::file(event, "Grep", "path", folder)?;
    call.arguments = call.arguments.with("no_ignore", &true);

    Ok(call.without_rewriting())
}

fn require_inside(folder: &Path, pattern: &str) -> Result<(), AdapterError> {
    let pattern = pattern.replace('\\', "/");
    let path = Path::new(&pattern);

    let starts_inside = path.is_relative() || path.starts_with(folder);
    if !starts_inside || pattern.contains("..") {
        return Err(AdapterError::UnboundedPattern(pattern));
    }

    Ok(())
}

/// The client fetches `url`, and every address in the prompt. Rules see only a scheme, a host and
/// a port, so the first address can stand for the others if all are on one site.
fn fetch_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let url_argument = event.input.get_str("url");
    let prompt = event.input.get_str("prompt").unwrap_or_default();

    let mut addresses = Vec::new();
    if let Some(address) = url_argument.as_deref() {
        addresses.push(address);
    }
    for word in prompt.split(is_javascript_space) {
        if word.contains("://") {
            addresses.push(word);
        }
    }

    let Some(first) = addresses.first() else {
        return Err(AdapterError::NoAddress);
    };
    let first_site = site(first);
    if addresses.iter().any(|address| site(address) != first_site) {
        return Err(AdapterError::SeveralSites);
    }

    Ok(BuiltinCall::fetch(event, first).without_rewriting())
}

fn site(address: &str) -> Option<String> {
    let site = url::parse(address).ok()?;
    Some(site.to_string())
}

/// The prompt must be split just as the client splits it, since the text after any other character
/// could still change the host.
pub fn is_javascript_space(character: char) -> bool {
    match character {
        '\u{85}' => false,
        '\u{feff}' => true,
        other => other.is_whitespace(),
    }
}

/// The folder that a tool works in, which must have a single reading.
fn named_folder(event: &Event) -> Result<String, AdapterError> {
    let key = if event.input.has("dir_path") {
        "dir_path"
    } else {
        "path"
    };

    let folder = event.folder_argument(key)?;
    if readings(&folder).len() > 1 {
        return Err(AdapterError::AmbiguousFolder(folder));
    }

    Ok(folder)
}

/// Every path that the client may take this one for. It may drop a leading `@`, and may decode `%`
/// escapes once or twice.
fn readings(path: &str) -> Vec<String> {
    let mut spellings = vec![path];
    if let Some(rest) = path.strip_prefix('@') {
        spellings.push(rest.trim_start_matches(['/', '\\']));
    }

    let mut readings = Vec::new();
    for spelling in spellings {
        let once = percent_decoded(spelling);
        let twice = percent_decoded(&once);
        readings.extend([spelling.to_owned(), once, twice]);
    }

    readings.dedup();
    readings
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
