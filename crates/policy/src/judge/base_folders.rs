//! The folders from which a server may resolve a relative path. The call is judged from each.

use std::path::{Path, PathBuf};

use super::LayerCall;
use crate::ArgumentProblem;
use crate::kinds::path::{self, Base};
use crate::map::{RelativeTo, real_paths};
use crate::selector::Selector;

/// The base folder cannot be told.
pub(super) struct UnknownBase {
    pub likeliest: PathBuf,
    pub problem: ArgumentProblem,
}

/// The base folders for `text`, which is the value of a path argument.
pub(super) fn of_path(
    call: LayerCall,
    argument: &Selector,
    text: &str,
) -> Result<Vec<PathBuf>, UnknownBase> {
    let relative_to = &call.tool.row.relative_to;
    if let RelativeTo::Folder(folder) = relative_to {
        return Ok(vec![as_spelled_on_disk(folder, call)]);
    }

    let root = first_root(call);
    if Path::new(text).is_absolute() {
        return Ok(vec![root]);
    }

    if let RelativeTo::Argument(name) = relative_to
        && argument.first_key() != Some(name)
    {
        return named_by_argument(call, name);
    }

    if let RelativeTo::Either { working } = relative_to {
        let mut folders = vec![root, working.clone()];
        folders.dedup();
        return Ok(folders);
    }

    if text.starts_with("~/") {
        return Ok(vec![root]);
    }
    Err(UnknownBase {
        likeliest: root,
        problem: ArgumentProblem::UnknownBaseFolder,
    })
}

/// The folders in which a shell line may start. A shell starts in the server's working folder:
/// only file servers prefer the first root of their scope.
pub(super) fn of_shell(call: LayerCall) -> Result<Vec<PathBuf>, UnknownBase> {
    match &call.tool.row.relative_to {
        RelativeTo::Folder(folder) | RelativeTo::Either { working: folder } => {
            Ok(vec![as_spelled_on_disk(folder, call)])
        }
        RelativeTo::Argument(name) => named_by_argument(call, name),
        RelativeTo::Unknown => Ok(vec![first_root(call)]),
    }
}

/// The folders that the path argument `name` may stand for.
fn named_by_argument(call: LayerCall, name: &str) -> Result<Vec<PathBuf>, UnknownBase> {
    let root = first_root(call);
    let base = Base {
        home: &call.layer.map.dirs.home,
        folder: &root,
    };

    if let Some(value) = call.argument_or_default(name)
        && let Some(text) = value.as_str()
        && let Ok(readings) = path::readings(&text, &base, call.facts)
    {
        return Ok(readings.resolved);
    }

    Err(UnknownBase {
        likeliest: root,
        problem: ArgumentProblem::UnusableBaseArgument {
            argument: name.into(),
        },
    })
}

/// The first folder of the row's scope, or else byleave's working folder.
fn first_root(call: LayerCall) -> PathBuf {
    let first = call.tool.row.scope_paths().next();
    as_spelled_on_disk(first.unwrap_or(&call.layer.map.dirs.cwd), call)
}

/// A folder of the map, with its accents in the Unicode form that the disk has.
fn as_spelled_on_disk(folder: &Path, call: LayerCall) -> PathBuf {
    let exists = |path: &Path| matches!(call.facts.entry(path), Ok(Some(_)));
    if folder.as_os_str().is_ascii() || exists(folder) {
        return folder.into();
    }

    let mut spellings = real_paths(folder, call.facts).into_iter();
    let existing = spellings.find(|spelling| exists(spelling));
    existing.unwrap_or_else(|| folder.into())
}
