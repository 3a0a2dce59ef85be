//! Maps whose keys are paths. Paths sort by their parts, so a folder is followed by all it holds.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// What the map has inside `folder`, at any depth.
pub fn below<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    folder: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    map.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
        .take_while(move |(path, _)| path.starts_with(folder))
}

/// Gives what the map has inside each folder the paths that it would have inside the other.
pub fn swap_below<T>(map: &mut BTreeMap<PathBuf, T>, one: &Path, other: &Path) {
    let mut swapped = take_below(map, one, other);
    swapped.extend(take_below(map, other, one));
    map.extend(swapped);
}

/// Takes out what the map has inside `from`, under the paths that it would have inside `to`.
fn take_below<T>(map: &mut BTreeMap<PathBuf, T>, from: &Path, to: &Path) -> Vec<(PathBuf, T)> {
    let paths: Vec<PathBuf> = below(map, from).map(|(path, _)| path.clone()).collect();

    let taken = paths.iter().filter_map(|path| map.remove_entry(path));
    taken
        .map(|(path, value)| (moved(&path, from, to), value))
        .collect()
}

/// Where `path` is once `from` has been renamed to `to`.
pub fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(rest) => to.iter().chain(rest).collect(),
        Err(_) => path.to_owned(),
    }
}

/// Whether `path` is one of these paths, or inside one.
pub fn is_within(scope: &[PathBuf], path: &Path) -> bool {
    scope.iter().any(|root| path.starts_with(root))
}
