//! What the `Grep` tool of a client reads in the folder that it is given.

use byleave_wire::Json;

use super::LayerCall;
use crate::kinds::tree::{Candidates, Search};

/// What the call's search leaves out. Of any tool but a client's `Grep`, nothing is known.
///
/// Claude Code runs ripgrep with `--hidden`, and with the call's `glob` and `type`. The adapter of
/// a client that searches otherwise sets `no_ignore`.
pub(super) fn search_of(call: LayerCall) -> Search {
    let is_grep = call.tool.server_config.is_run_by_client() && call.tool.name == "Grep";
    if !is_grep || call.arguments.has("no_ignore") {
        return Search::default();
    }

    let (Some(globs), Some(file_type)) =
        (text(call.arguments, "glob"), text(call.arguments, "type"))
    else {
        return Search::default();
    };
    let types: Vec<&str> = file_type.split_whitespace().collect();

    let search = Search::of(Candidates::NotIgnoredByRipgrep);
    search.with_ripgrep_filters(&split_globs(&globs), &types)
}

/// An optional argument's text, which is empty if it is omitted. `None` if it is no text.
fn text(arguments: &Json, name: &str) -> Option<String> {
    match arguments.get(name) {
        Some(value) if !value.is_null() => Some(value.as_str()?.into_owned()),
        _ => Some(String::new()),
    }
}

/// The client cuts `glob` at spaces, and at commas unless there are braces.
fn split_globs(text: &str) -> Vec<&str> {
    let mut globs = Vec::new();

    for word in text.split_whitespace() {
        if word.contains('{') && word.contains('}') {
            globs.push(word);
        } else {
            globs.extend(word.split(',').filter(|glob| !glob.is_empty()));
        }
    }

    globs
}
