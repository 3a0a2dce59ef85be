//! The folders from which a server may read a relative path. The call is judged from each.

use std::path::{Path, PathBuf};

use super::Case;
use crate::kinds::Problem;
use crate::kinds::path::{self, Base};
use crate::kinds::shell::{Access, Analysis};
use crate::map::{RelativeTo, real_paths};
use crate::selector::Selector;

pub(super) const UNKNOWN: &str =
    "the map does not say where a relative path starts; give an absolute one";

/// The likeliest folder, and why the real one cannot be told.
pub(super) struct Guess {
    pub folder: PathBuf,
    pub why: String,
}

pub(super) fn of_path(case: Case, argument: &Selector, text: &str) -> Result<Vec<PathBuf>, Guess> {
    let root = first_root(case);
    match &case.tool.row.relative_to {
        RelativeTo::Folder(folder) => Ok(vec![as_on_disk(folder, case)]),
        _ if Path::new(text).is_absolute() => Ok(vec![root]),
        RelativeTo::Argument(name) if argument.first_key() != Some(name) => named_by(case, name),
        RelativeTo::Either { working } if *working == root => Ok(vec![root]),
        RelativeTo::Either { working } => Ok(vec![root, working.clone()]),
        _ if text.starts_with("~/") => Ok(vec![root]),
        RelativeTo::Argument(_) | RelativeTo::Unknown => Err(Guess {
            folder: root,
            why: UNKNOWN.into(),
        }),
    }
}

/// A shell starts in the server's working folder: only file servers prefer their first root.
pub(super) fn of_shell(case: Case) -> Result<Vec<PathBuf>, Guess> {
    match &case.tool.row.relative_to {
        RelativeTo::Folder(folder) | RelativeTo::Either { working: folder } => {
            Ok(vec![as_on_disk(folder, case)])
        }
        RelativeTo::Argument(name) => named_by(case, name),
        RelativeTo::Unknown => Ok(vec![first_root(case)]),
    }
}

/// Whether a line touches the same files when it starts somewhere else, too deep for `..` to climb back from.
pub(super) fn is_immaterial(
    analysis: &Analysis,
    folder: &Path,
    analyse: impl Fn(&Path) -> Result<Analysis, Problem>,
) -> bool {
    fn touched(analysis: &Analysis) -> impl Iterator<Item = &Vec<PathBuf>> {
        analysis
            .files
            .iter()
            .filter(|file| file.access != Access::Mention)
            .map(|file| &file.readings.resolved)
    }
    analyse(&folder.join("elsewhere/".repeat(64)))
        .is_ok_and(|moved| touched(&moved).eq(touched(analysis)))
}

fn named_by(case: Case, name: &str) -> Result<Vec<PathBuf>, Guess> {
    let (folder, given) = (
        first_root(case),
        case.arguments.get(name).filter(|value| !value.is_null()),
    );
    let value = given.or_else(|| case.tool.schema.default_at(&Selector::key(name).0));
    let base = Base {
        home: &case.layer.map.dirs.home,
        folder: &folder,
    };
    let readings = value.and_then(|value| path::readings(&value.as_str()?, &base, case.facts).ok());
    let why = format!("it is relative to `{name}`, which names no folder");
    readings
        .map(|readings| readings.resolved)
        .ok_or(Guess { folder, why })
}

fn first_root(case: Case) -> PathBuf {
    let first = case
        .tool
        .row
        .scopes
        .iter()
        .find_map(|scope| scope.paths.as_ref()?.first());
    as_on_disk(first.unwrap_or(&case.layer.map.dirs.cwd), case)
}

/// A folder of the map, with its accents in the form that the disk has.
fn as_on_disk(folder: &Path, case: Case) -> PathBuf {
    let exists = |path: &Path| matches!(case.facts.entry(path), Ok(Some(_)));
    if folder.as_os_str().is_ascii() || exists(folder) {
        return folder.into();
    }
    real_paths(folder, case.facts)
        .into_iter()
        .find(|twin| exists(twin))
        .unwrap_or_else(|| folder.into())
}
