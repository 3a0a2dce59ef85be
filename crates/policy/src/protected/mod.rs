//! Which files later run as code. The judge and [`FileRules`](crate::FileRules) both ask here.

mod git_settings;
mod run_as_code;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub(crate) use self::git_settings::hooks_and_settings;
use self::run_as_code::RUN_AS_CODE;
use crate::Facts;
use crate::kinds::path::resolve;

/// The entries of [`RUN_AS_CODE`] by their first name in lower case. The sandbox asks about every
/// file that a command writes, so the list is not searched.
static BY_FIRST_NAME: LazyLock<HashMap<Vec<u8>, Vec<&str>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::new();

    for known in RUN_AS_CODE {
        let first = known.split('/').next().unwrap_or(known);
        let key = first.as_bytes().to_ascii_lowercase();
        index.entry(key).or_default().push(*known);
    }
    index
});

/// How a path stands to what runs as code. The order is from least to most protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Protection {
    None,
    /// It is the name of a folder on the way to code. A link there would lead to other code.
    OnTheWay,
    /// It is code, or is inside a folder of code.
    Code,
}

/// Whether the path is one of [`RUN_AS_CODE`], is inside one, or is a dot-folder on the way to one.
pub(crate) fn is_well_known(path: &Path) -> bool {
    let names: Vec<&OsStr> = path.iter().collect();

    (0..names.len()).any(|start| protection_from(&names[start..]) != Protection::None)
}

/// How the names stand to those entries of [`RUN_AS_CODE`] that begin as they do.
pub(crate) fn protection_from(names: &[&OsStr]) -> Protection {
    let Some(first) = names.first() else {
        return Protection::None;
    };
    let Some(entries) = BY_FIRST_NAME.get(&first.as_encoded_bytes().to_ascii_lowercase()) else {
        return Protection::None;
    };

    let each = entries.iter().map(|known| protection_by(known, names));
    each.max().unwrap_or(Protection::None)
}

fn protection_by(known: &str, names: &[&OsStr]) -> Protection {
    let mut pairs = known.split('/').zip(names);
    if !pairs.all(|(known, name)| name.eq_ignore_ascii_case(known)) {
        return Protection::None;
    }

    if names.len() >= known.split('/').count() {
        Protection::Code
    } else if known.starts_with('.') {
        Protection::OnTheWay
    } else {
        Protection::None
    }
}

/// What runs as code because of what is at the top of a scope's folders and of the home folder.
pub(crate) fn at_the_top_of(roots: &[&Path], home: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let mut paths = Vec::new();

    for folder in roots.iter().chain([&home]) {
        let Ok(folder) = resolve(folder, facts) else {
            continue;
        };
        paths.extend(link_targets(&folder, facts));

        // Git takes a folder with a `HEAD` for a bare repository, and obeys the `config` beside it.
        let head = folder.join("HEAD");
        if matches!(facts.entry(&head), Ok(None)) {
            paths.push(head);
        }
    }
    paths
}

/// Follows each dot-file of [`RUN_AS_CODE`] that is a link.
fn link_targets(folder: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let mut targets = Vec::new();

    for name in RUN_AS_CODE.iter().filter(|name| name.starts_with('.')) {
        let path = folder.join(name);
        if let Ok(target) = resolve(&path, facts)
            && target != path
        {
            targets.push(target);
        }
    }
    targets
}
