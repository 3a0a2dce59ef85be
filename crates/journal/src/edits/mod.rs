//! Working out what a client's edit tool will leave, since the client may never say.
//!
//! Clients differ in small ways, such as what they do with line endings, so a result is a short list
//! of contents. If it cannot be worked out the list is empty, and undo then needs to be forced.

mod notebook;
mod patch;
mod replacing;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use byleave_wire::Json;

use self::text::Outcome;
use crate::expected::Expected;

/// The built-in tools that change files, and whose results are worked out here.
pub const EDIT_TOOLS: [&str; 5] = ["Write", "Edit", "MultiEdit", "NotebookEdit", "ApplyPatch"];

/// How a call of an edit tool will leave each file, by real path.
///
/// `resolve` turns a path as the client spells it into a real one.
pub fn results_of_edit(
    tool: &str,
    arguments: &Json,
    resolve: &dyn Fn(&Path) -> PathBuf,
) -> BTreeMap<PathBuf, Expected> {
    let paths = named_paths(tool, arguments);
    let mut results = BTreeMap::new();

    // A client writes through a link, but one that replaced the link would change this too.
    for path in &paths {
        results.insert(without_last_link(path, resolve), Expected::File(Vec::new()));
    }

    if let Some(patch) = arguments.get_str("patch").filter(|_| tool == "ApplyPatch") {
        for path in &paths {
            results.insert(resolve(path), Expected::File(Vec::new()));
        }
        results.extend(patch::results(&patch, &paths, resolve).unwrap_or_default());
        return results;
    }

    // With several paths, the client will take one of them, and leave the others as they are.
    for path in paths.iter().map(|path| resolve(path)) {
        let before = Outcome::of_file(&path);
        let expected = if tool == "NotebookEdit" {
            notebook::result(&before, arguments)
        } else {
            replacing::result(&before, arguments).into_expected()
        };
        results.insert(path, expected);
    }
    results
}

fn named_paths(tool: &str, arguments: &Json) -> Vec<PathBuf> {
    let values = match tool {
        "ApplyPatch" => arguments.get("paths").unwrap_or_default().items().collect(),
        "NotebookEdit" => Vec::from_iter(arguments.get("notebook_path")),
        _ => Vec::from_iter(arguments.get("file_path")),
    };

    let paths = values.iter().filter_map(Json::as_str);
    paths.map(|path| PathBuf::from(&*path)).collect()
}

/// The real path of the name itself, which may be a link.
fn without_last_link(path: &Path, resolve: &dyn Fn(&Path) -> PathBuf) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => resolve(path),
    }
}
