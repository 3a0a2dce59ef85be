//! Codex, which reads and searches through its shell, and edits with patches.

use std::path::Path;

use byleave_wire::Json;

use crate::call::BuiltinCall;
use crate::event::Event;
use crate::{AdapterError, claude, patch, shell};

/// The call that the event stands for, or `None` for a tool that byleave does not govern.
pub fn translate(event: &Event) -> Result<Option<BuiltinCall>, AdapterError> {
    let call = match event.tool.as_str() {
        "Bash" => shell_call(event)?,
        "apply_patch" => patch_call(event, &event.text("command")?, "")?,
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

/// Codex applies a line that is only a patch by itself, with no shell. So that is an edit.
fn shell_call(event: &Event) -> Result<BuiltinCall, AdapterError> {
    let line = event.text("command")?;

    match PatchLine::parse(&line) {
        Some(PatchLine { folder, patch }) => patch_call(event, patch, folder),
        None => Ok(BuiltinCall::shell(event, &line, &event.folder)),
    }
}

/// The patch's paths start at `folder`, which is empty for the working folder.
fn patch_call(event: &Event, patch: &str, folder: &str) -> Result<BuiltinCall, AdapterError> {
    patch::call(event, patch, |rest| {
        let path = rest.strip_prefix(' ').unwrap_or(rest);
        Path::new(folder).join(path).to_string_lossy().into_owned()
    })
}

/// A line of the form `[cd FOLDER &&] apply_patch <<EOF`, which does nothing else even in a shell.
struct PatchLine<'a> {
    folder: &'a str,
    patch: &'a str,
}

impl<'a> PatchLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (first_line, rest) = line.trim_matches([' ', '\n']).split_once('\n')?;
        let (commands, quoted_end) = first_line.split_once("<<")?;
        let (patch, last_line) = rest.rsplit_once('\n')?;

        let words: Vec<&str> = commands
            .split(' ')
            .filter(|word| !word.is_empty())
            .collect();
        let folder = match words.as_slice() {
            ["apply_patch" | "applypatch"] => "",
            ["cd", folder, "&&", "apply_patch" | "applypatch"] => folder,
            _ => return None,
        };
        if !folder.is_empty() && (!shell::is_plain(folder) || folder.starts_with('-')) {
            return None;
        }

        let is_word = last_line
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let ends_early = patch.split('\n').any(|line| line == last_line);
        if !is_word || last_line.is_empty() || ends_early {
            return None;
        }

        // Without quotes around its end, a shell would expand the patch.
        let quoted_end = quoted_end.trim_matches(' ');
        let is_literal = quoted_end == format!("'{last_line}'")
            || quoted_end == format!("\"{last_line}\"")
            || (quoted_end == last_line && !patch.contains(['$', '`', '\\']));

        is_literal.then_some(Self { folder, patch })
    }
}
