//! Which of the files in a program's roots are protected. Git's own are left to `git_files`.

use std::ffi::OsStr;
use std::path::Path;

use super::FileRules;
use super::git_files::GitFile;
use crate::protected::{Protection, protection_from};

/// Folders that package managers fill. Packages ship their authors' editor settings and hooks,
/// which nothing reads from there.
const DEPENDENCY_FOLDERS: [&str; 7] = [
    "node_modules",
    "bower_components",
    "site-packages",
    "dist-packages",
    "__pypackages__",
    ".pnpm-store",
    ".terraform",
];

impl FileRules {
    /// Whether a change to the path could need approval because of what it is.
    pub(crate) fn is_protected(&self, path: &Path) -> bool {
        let is_special_to_git = match self.git_file(path) {
            Some(GitFile::Other | GitFile::InRecords) | None => false,
            Some(_) => true,
        };

        // The names of a folder such as `scripts` do not say that it holds code.
        is_special_to_git
            || self.protection_by_name(path) != Protection::None
            || self.protection(path) == Protection::Code
    }

    /// The protection of a file or a link.
    pub(super) fn protection(&self, path: &Path) -> Protection {
        if !self.is_in_roots(path) {
            return Protection::None;
        }

        let mut protection = self.protection_of_folder(path);
        for code in self.named_files.iter().chain(&self.code) {
            if !self.is_beneath(code, path) {
                continue;
            }
            if self.is_beneath(path, code) {
                return Protection::Code;
            }
            protection = protection.max(Protection::OnTheWay);
        }
        protection
    }

    /// The map's named files do not count for a folder, since any word of a launch is taken for one.
    pub(super) fn protection_of_folder(&self, path: &Path) -> Protection {
        if !self.is_in_roots(path) {
            return Protection::None;
        }
        if self.code.iter().any(|code| self.is_beneath(path, code)) {
            return Protection::Code;
        }

        self.protection_by_name(path)
    }

    fn protection_by_name(&self, path: &Path) -> Protection {
        let names: Vec<&OsStr> = path.iter().collect();
        let mut protection = Protection::None;

        for (position, name) in names.iter().enumerate() {
            if self.starts_dependencies(&names, position, path) {
                break;
            }
            if !name.eq_ignore_ascii_case(".git") {
                protection = protection.max(protection_from(&names[position..]));
            }
        }
        protection
    }

    /// A project that itself lives in such a folder is no dependency.
    fn starts_dependencies(&self, names: &[&OsStr], position: usize, path: &Path) -> bool {
        if !DEPENDENCY_FOLDERS
            .iter()
            .any(|name| names[position] == *name)
        {
            return false;
        }

        let mut roots = self.roots.iter().filter(|root| path.starts_with(root));
        roots.any(|root| root.iter().count() <= position)
    }
}
