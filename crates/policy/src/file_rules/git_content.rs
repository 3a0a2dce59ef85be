//! Judges new content for Git's settings, and for the files that say where Git finds them.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::git_files::{GitFile, RECORD_FOLDERS, holds_references, is_among};
use super::{FileRules, Stop, git_keys};
use crate::kinds::git::{Setting, parse_settings};
use crate::kinds::path::lexical;
use crate::protected::Protection;
use crate::text::quoted;

impl FileRules {
    pub(super) fn check_git_content(
        &self,
        path: &Path,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), Stop> {
        let folder = path.parent().unwrap_or(path);

        let is_truthful = match self.git_file(path) {
            Some(GitFile::Settings) => return self.check_settings(folder, old, new),
            // Git makes the file before it writes to it, and stops at an empty one.
            _ if new.is_empty() => true,
            Some(GitFile::DotGit) => self.leads_to_record(folder, new),
            Some(GitFile::CommonPointer) => leads_to_own_repository(folder, new),
            Some(GitFile::WorktreePointer) => self.leads_to_worktree(folder, new),
            _ => true,
        };

        if is_truthful {
            Ok(())
        } else {
            Err(Stop::GitPointer)
        }
    }

    /// Each setting that could run code must be one that the file had, and in the same order.
    fn check_settings(&self, git_folder: &Path, old: &[u8], new: &[u8]) -> Result<(), Stop> {
        // Git ends a value at a NUL, and so would read another than the one that is judged.
        if new.contains(&0) {
            return Err(Stop::Protected);
        }

        let mut earlier = parse_settings(&String::from_utf8_lossy(old)).into_iter();
        for setting in parse_settings(&String::from_utf8_lossy(new)) {
            let is_harmless =
                git_keys::runs_no_code(&setting) || self.is_own_worktree(git_folder, &setting);

            if !is_harmless && !earlier.any(|kept| kept == setting) {
                let key = quoted(&setting.key);
                return Err(Stop::GitSetting { key });
            }
        }
        Ok(())
    }

    /// Whether it is the `core.worktree` of a submodule, and names an ordinary folder of the roots.
    /// Git checks files out there, also when the user runs it.
    fn is_own_worktree(&self, git_folder: &Path, setting: &Setting) -> bool {
        if setting.key != "core.worktree" || self.is_git_folder(git_folder) {
            return false;
        }

        target(git_folder, &setting.value).is_some_and(|top| self.may_be_worktree(&top))
    }

    fn may_be_worktree(&self, top: &Path) -> bool {
        self.is_in_roots(top)
            && self.git_file(top).is_none()
            && self.protection_of_folder(top) == Protection::None
    }

    /// Whether a `.git` file in `top` leads to the record of a submodule or worktree, whose own
    /// settings and hooks are protected.
    fn leads_to_record(&self, top: &Path, content: &[u8]) -> bool {
        let pointer = content.strip_prefix(b"gitdir: ");
        let Some(record) = pointer.and_then(|pointer| pointed_at(top, pointer)) else {
            return false;
        };

        let mut git_folders = record.ancestors().filter(|up| self.is_git_folder(up));
        git_folders.any(|git_folder| {
            // No link can lie on the way to these, and none can be made inside them.
            let is_known = self.git_folders.iter().any(|known| known == git_folder);
            let is_above = git_folder.parent().is_some_and(|up| top.starts_with(up));

            self.is_in_roots(git_folder) && (is_known || is_above) && is_record(&record, git_folder)
        })
    }

    /// Whether a record's `gitdir` names a `.git` in the roots. `git worktree remove` deletes the
    /// folder that holds it.
    fn leads_to_worktree(&self, record: &Path, content: &[u8]) -> bool {
        let Some(dot_git) = pointed_at(record, content) else {
            return false;
        };
        let is_temporary = dot_git.starts_with("/tmp");

        dot_git.ends_with(".git")
            && (is_temporary
                || dot_git
                    .parent()
                    .is_some_and(|top| self.may_be_worktree(top)))
    }
}

fn is_record(path: &Path, git_folder: &Path) -> bool {
    let names: Vec<&OsStr> = path.iter().skip(git_folder.iter().count()).collect();

    matches!(names.as_slice(), [first, _, ..] if is_among(first, &RECORD_FOLDERS))
        && !holds_references(&names)
        && !names.last().is_some_and(|last| is_among(last, &["refs"]))
}

/// Whether the `commondir` of `worktrees/NAME` leads to the folder that holds `worktrees`.
fn leads_to_own_repository(record: &Path, content: &[u8]) -> bool {
    let Some(records) = record.parent().filter(|up| up.ends_with("worktrees")) else {
        return false;
    };

    pointed_at(record, content).as_deref() == records.parent()
}

/// The path that a file of one line names.
fn pointed_at(folder: &Path, content: &[u8]) -> Option<PathBuf> {
    let text = str::from_utf8(content).ok()?;
    let line = text.strip_suffix('\n').unwrap_or(text);

    if line.contains(char::is_control) || line.trim() != line {
        return None;
    }
    target(folder, line)
}

/// Where a path leads from a real folder. A `..` after a name could climb out of a link, and then
/// that cannot be told.
fn target(folder: &Path, text: &str) -> Option<PathBuf> {
    let climbs = |part: &Component| *part == Component::ParentDir;

    let mut after_climbing = Path::new(text).components().skip_while(climbs);
    if after_climbing.any(|part| climbs(&part)) {
        return None;
    }
    Some(lexical(&folder.join(text)))
}
