//! The patches of Codex and opencode, which name their files in headers.

use byleave_wire::object;

use crate::AdapterError;
use crate::call::BuiltinCall;
use crate::event::Event;

/// The lines of a patch that name a file.
const FILE_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// A call to `ApplyPatch`. `path_in` gives the path that the client reads in the rest of a header.
pub fn call(
    event: &Event,
    patch: &str,
    path_in: impl Fn(&str) -> String,
) -> Result<BuiltinCall, AdapterError> {
    let mut paths = Vec::new();
    for rest in patch.lines().filter_map(rest_of_header) {
        paths.push(event.resolve_path(&path_in(rest))?);
    }
    if paths.is_empty() {
        return Err(AdapterError::EmptyPatch);
    }

    let arguments = object! { "paths" => paths, "patch" => patch };
    Ok(BuiltinCall::translated("ApplyPatch", arguments))
}

/// Codex forgives white space around a header, so any line that could be a header counts as one.
fn rest_of_header(line: &str) -> Option<&str> {
    let line = line.trim();

    FILE_HEADERS
        .iter()
        .find_map(|header| line.strip_prefix(header))
}
