//! Gemini CLI.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use byleave_policy::kinds::{path, url};
use byleave_wire::{Json, object};
use percent_encoding::percent_decode_str;

use super::event::{Call, Event};

pub fn call(event: &Event) -> Result<Option<Call>> {
    let folder_call = |row| event.file_call(row, "path", &folder(event)?);
    Ok(Some(match event.tool.as_str() {
        "run_shell_command" => match folder(event)?.as_str() {
            "." => event.shell_call(&event.folder)?,
            chosen => event.shell_call(&path::lexical(&event.folder.join(chosen)))?,
        },
        "read_file" => file_call(event, "Read", "ReadMany")?,
        "write_file" => file_call(event, "Write", "ApplyPatch")?,
        "replace" => {
            // Otherwise it searches the project for a file whose path ends so.
            let file = event.text("file_path")?;
            let is_certain = Path::new(&file).is_absolute() || event.folder.join(&file).exists();
            ensure!(is_certain, "`{file}` does not exist here; give its full path");
            file_call(event, "Edit", "ApplyPatch")?
        }
        "list_directory" => folder_call("LS")?,
        "glob" => folder_call("Glob")?,
        "grep_search" | "search_file_content" => folder_call("Grep")?,
        "read_many_files" => event.file_call("Grep", "path", &common_folder(event)?)?,
        "web_fetch" => fetch_call(event)?,
        _ => return Ok(None),
    }))
}

pub fn allow(rewritten: Option<Json>) -> Json {
    let rewrite = rewritten.map(|arguments| object! { "hookEventName" => "BeforeTool", "tool_input" => arguments });
    object! { "decision" => "allow", "hookSpecificOutput" => rewrite }
}

/// Gemini CLI may drop a leading `@` from a path, and may decode `%` escapes in it.
fn spellings(text: &str) -> Vec<String> {
    let bare = text.strip_prefix('@').map(|rest| rest.trim_start_matches(['/', '\\']));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut all: Vec<String> =
        [text].into_iter().chain(bare).flat_map(|text| [text.to_owned(), decoded(text)]).collect();
    all.dedup();
    all
}

fn file_call(event: &Event, row: &'static str, row_for_several: &'static str) -> Result<Call> {
    let spellings = spellings(&event.text("file_path")?);
    if let [only] = spellings.as_slice() {
        return event.file_call(row, "file_path", only);
    }
    let paths = spellings.iter().map(|spelling| event.path(spelling)).collect::<Result<Vec<_>>>()?;
    Ok(Call { row: row_for_several, arguments: event.input.with("paths", &paths), is_clients_shape: false })
}

fn folder(event: &Event) -> Result<String> {
    let folder = event.folder_in(if event.input.has("dir_path") { "dir_path" } else { "path" })?;
    ensure!(
        spellings(&folder).len() == 1,
        "`{folder}` can be read in several ways; give its full path without escapes"
    );
    Ok(folder)
}

/// The deepest folder or file that holds whatever the patterns match.
fn common_folder(event: &Event) -> Result<String> {
    let lists = ["include", "paths"].into_iter().filter_map(|key| event.input.get(key));
    let patterns: Vec<String> = lists
        .flat_map(|list| list.items().collect::<Vec<_>>())
        .filter_map(|item| item.as_str().map(String::from))
        .collect();
    let mut common: Option<PathBuf> = None;
    for pattern in patterns.iter().flat_map(|pattern| spellings(&pattern.replace('\\', "/"))) {
        let is_fixed = |part: &&str| !part.contains(['*', '?', '[', '{', '(', '!']);
        let fixed = pattern.split_inclusive('/').take_while(is_fixed).collect::<String>();
        let rest = pattern.get(fixed.len()..).unwrap_or_default();
        ensure!(
            !rest.contains("..") && !rest.contains("{/") && !rest.contains(",/"),
            "`{pattern}` may reach any folder"
        );
        let fixed = path::lexical(&event.folder.join(fixed));
        let shared = common.iter().flat_map(|common| common.ancestors()).find(|folder| fixed.starts_with(folder));
        common = Some(shared.map_or_else(|| fixed.clone(), Path::to_owned));
    }
    Ok(common.context("read_many_files names no file")?.to_string_lossy().into_owned())
}

/// The addresses are words of the prompt. Rules see only a scheme, host and port, so one stands for its whole site.
fn fetch_call(event: &Event) -> Result<Call> {
    let text = ["url", "prompt"].map(|key| event.text(key).unwrap_or_default()).join(" ");
    let words = text.split(|character: char| character.is_whitespace() || character == '\u{feff}');
    let addresses: Vec<&str> = words.filter(|word| word.contains("://")).collect();
    let first = addresses.first().context("web_fetch names no address")?;
    let site = |address: &str| url::parse(address).ok().map(|address| address.to_string());
    ensure!(addresses.iter().all(|address| site(address) == site(first)), "fetch from one site at a time");
    Ok(Call { row: "WebFetch", arguments: event.input.with("url", first), is_clients_shape: false })
}
