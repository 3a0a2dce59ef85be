//! Gemini CLI.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use byleave_policy::kinds::{path, url};
use byleave_wire::{Json, object};
use percent_encoding::percent_decode_str;

use super::event::{Call, Event, Shape};

pub fn call(event: &Event) -> Result<Option<Call>> {
    let folder_call =
        |row, folder: String| event.file_call(row, "path", &folder).map(Call::translated);
    Ok(Some(match event.tool.as_str() {
        "run_shell_command" => event.shell_call(
            &event.text("command")?,
            &path::lexical(&event.folder.join(folder(event)?)),
        ),
        "read_file" => file_call(event, "Read", "ReadMany")?,
        "write_file" => file_call(event, "Write", "ApplyPatch")?,
        "replace" => {
            // Otherwise it searches the project for a file whose path ends so.
            let file = event.text("file_path")?;
            let is_certain = Path::new(&file).is_absolute() || event.folder.join(&file).exists();
            ensure!(
                is_certain,
                "`{file}` does not exist here; give its full path"
            );
            file_call(event, "Edit", "ApplyPatch")?
        }
        "list_directory" => folder_call("LS", folder(event)?)?,
        "glob" => folder_call("Glob", folder(event)?)?,
        "grep_search" | "search_file_content" => folder_call("Grep", folder(event)?)?,
        "read_many_files" => folder_call("Grep", searched_folder(event)?)?,
        "web_fetch" => fetch_call(event)?,
        _ => return Ok(None),
    }))
}

pub fn answer(rewritten: Option<Json>) -> Json {
    let rewrite = rewritten
        .map(|arguments| object! { "hookEventName" => "BeforeTool", "tool_input" => arguments });
    object! { "decision" => "allow", "hookSpecificOutput" => rewrite }
}

/// Gemini CLI may drop a leading `@` from a path, and may decode `%` escapes in it, once or twice.
fn spellings(text: &str) -> Vec<String> {
    let bare = text
        .strip_prefix('@')
        .map(|rest| rest.trim_start_matches(['/', '\\']));
    let decoded = |text: &String| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
    let decodings = |text: &str| std::iter::successors(Some(text.to_owned()), decoded).take(3);
    let mut all: Vec<String> = [text].into_iter().chain(bare).flat_map(decodings).collect();
    all.dedup();
    all
}

fn file_call(event: &Event, row: &'static str, row_for_several: &'static str) -> Result<Call> {
    let spellings = spellings(&event.text("file_path")?);
    if let [only] = spellings.as_slice() {
        return event.file_call(row, "file_path", only);
    }
    let paths = spellings
        .iter()
        .map(|spelling| event.path(spelling))
        .collect::<Result<Vec<_>>>()?;
    Ok(Call {
        row: row_for_several,
        arguments: event.input.with("paths", &paths),
        shape: Shape::Translated,
    })
}

fn folder(event: &Event) -> Result<String> {
    let folder = event.folder_in(if event.input.has("dir_path") {
        "dir_path"
    } else {
        "path"
    })?;
    ensure!(
        spellings(&folder).len() == 1,
        "`{folder}` can be read in several ways; give its full path without escapes"
    );
    Ok(folder)
}

/// The patterns ignore case and can spell `..` in many ways, so they count as a search of the whole working folder.
fn searched_folder(event: &Event) -> Result<String> {
    for list in ["include", "paths"]
        .into_iter()
        .filter_map(|key| event.input.get(key))
    {
        for pattern in list
            .items()
            .filter_map(|item| Some(item.as_str()?.replace('\\', "/")))
        {
            let is_inside =
                Path::new(&pattern).is_relative() || Path::new(&pattern).starts_with(&event.folder);
            ensure!(
                is_inside && !pattern.contains(".."),
                "`{pattern}` may reach any folder; use read_file"
            );
        }
    }
    Ok(".".into())
}

/// The addresses are `url` and words of the prompt. Rules see only a scheme, host and port, so one stands for its site.
fn fetch_call(event: &Event) -> Result<Call> {
    // As JavaScript splits: what follows any other character could still change the host.
    let is_space = |character: char| {
        (character.is_whitespace() && character != '\u{85}') || character == '\u{feff}'
    };
    let (whole, prompt) = (
        event.text("url").ok(),
        event.text("prompt").unwrap_or_default(),
    );
    let words = prompt.split(is_space).filter(|word| word.contains("://"));
    let addresses: Vec<&str> = whole.as_deref().into_iter().chain(words).collect();
    let first = addresses.first().context("web_fetch names no address")?;
    let site = |address: &str| url::parse(address).ok().map(|address| address.to_string());
    ensure!(
        addresses.iter().all(|address| site(address) == site(first)),
        "fetch from one site at a time"
    );
    Ok(event.fetch_call(first).translated())
}
