//! What no server or command sees, whatever its scope.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use byleave_policy::places::{CREDENTIALS, SYSTEM_CREDENTIALS};

use super::layout::lies_in;

/// The hidden files and folders that exist, with links resolved.
pub(crate) struct Hidden {
    paths: BTreeSet<PathBuf>,
    /// Those of the paths that are map files. They hold no secret, and an edit to one widens
    /// nothing until a person applies it.
    map_files: BTreeSet<PathBuf>,
}

impl Hidden {
    /// Finds the well-known secrets, and byleave's own files in `never`.
    pub fn find(never: &[PathBuf], home: Option<&Path>) -> Self {
        let mut well_known: Vec<PathBuf> = SYSTEM_CREDENTIALS.iter().map(PathBuf::from).collect();

        if let Some(home) = home {
            well_known.extend(CREDENTIALS.iter().map(|name| home.join(name)));
        }

        let mut paths = BTreeSet::new();
        let mut map_files = BTreeSet::new();

        for path in existing(&well_known) {
            // A history file that is a link to /dev/null is no reason to hide the device.
            if !path.starts_with("/dev") {
                paths.insert(path);
            }
        }

        for path in existing(never) {
            if path.is_file() {
                map_files.insert(path.clone());
            }
            paths.insert(path);
        }

        Self { paths, map_files }
    }

    /// Stops hiding the single files inside these folders, for a caller that guards them otherwise.
    pub fn leave_out_files_in(&mut self, folders: &[PathBuf]) {
        self.paths
            .retain(|path| path.is_dir() || !lies_in(path, folders));
    }

    /// Forgets the files that a broker with these rules refuses. They then need no mount over them,
    /// which would make them look like devices.
    pub fn leave_files_to(&mut self, rules: &byleave_policy::FileRules) {
        self.paths
            .retain(|path| path.is_dir() || rules.may_read(path).is_ok());
    }

    pub fn forget_map_files(&mut self) {
        self.paths.retain(|path| !self.map_files.contains(path));
    }

    /// Whether a path is hidden, or lies in a hidden folder.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|ancestor| self.paths.contains(ancestor))
    }

    /// The hidden paths inside a folder, less those that lie in another hidden folder.
    pub fn outermost_beneath<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.paths
            .iter()
            .filter(move |path| path.starts_with(folder) && !self.covers_parent_of(path))
    }

    /// Whether a folder holds a hidden path other than a map file.
    ///
    /// Landlock can hide a path only by allowing its neighbours one by one, and then no new file
    /// can be made beside it. That price is paid for a secret, but not for a project's map.
    pub fn has_secrets_beneath(&self, folder: &Path) -> bool {
        self.outermost_beneath(folder)
            .any(|path| !self.map_files.contains(path))
    }

    fn covers_parent_of(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.covers(parent))
    }
}

/// The real paths of those that exist.
fn existing(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok())
}
