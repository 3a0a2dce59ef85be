//! What a file in a repository's own folder is to Git.

use std::ffi::OsStr;
use std::path::Path;

use super::FileRules;

/// The folders in `.git` that hold the records of submodules and of linked worktrees.
pub(super) const RECORD_FOLDERS: [&str; 2] = ["modules", "worktrees"];

/// The order is from least to most protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GitFile {
    /// An object, a reference, the index and the like.
    Other,
    /// Such a file of a submodule or a linked worktree, or a folder on the way to one.
    InRecords,
    /// The `hooks` folder itself, or a sample in it.
    Sample,
    /// `.git` itself. As a file, it says where the folder is.
    DotGit,
    /// The `gitdir` that says where a linked worktree is.
    WorktreePointer,
    /// The `commondir` that says where a worktree's settings and hooks are.
    CommonPointer,
    Settings,
    Hook,
}

impl GitFile {
    pub fn is_judged_by_content(self) -> bool {
        matches!(
            self,
            Self::DotGit | Self::WorktreePointer | Self::CommonPointer | Self::Settings
        )
    }
}

impl FileRules {
    /// `None` for a path that is in no Git folder, or is outside the roots.
    pub(super) fn git_file(&self, path: &Path) -> Option<GitFile> {
        if !self.is_in_roots(path) {
            return None;
        }

        // One Git folder may be inside another, and Git could be pointed at either.
        let folders = path.ancestors().filter(|up| self.is_git_folder(up));
        let insides = folders.filter_map(|folder| path.strip_prefix(folder).ok());
        insides.map(classify).max()
    }

    pub(super) fn is_git_folder(&self, path: &Path) -> bool {
        let name = path.file_name();

        name.is_some_and(|name| name.eq_ignore_ascii_case(".git"))
            || self.git_folders.iter().any(|folder| folder == path)
    }
}

/// `inside` is relative to the Git folder.
fn classify(inside: &Path) -> GitFile {
    let names: Vec<&OsStr> = inside.iter().collect();

    let Some((first, rest)) = names.split_first() else {
        return GitFile::DotGit;
    };
    if !is_among(first, &RECORD_FOLDERS) {
        return classify_from_top(&names);
    }

    // A submodule's name may hold slashes, so its Git folder may start at any depth. Only the names
    // of its branches and tags are certainly not that.
    let mut strictest = GitFile::InRecords;
    for start in 1..rest.len() {
        if holds_references(&rest[..start]) {
            break;
        }
        strictest = strictest.max(classify_from_top(&rest[start..]));
    }
    strictest
}

fn classify_from_top(names: &[&OsStr]) -> GitFile {
    let is_sample = |name: &OsStr| name.as_encoded_bytes().ends_with(b".sample");

    match names {
        [name] if is_among(name, &["config", "config.worktree"]) => GitFile::Settings,
        [name] if is_among(name, &["commondir"]) => GitFile::CommonPointer,
        [name] if is_among(name, &["gitdir"]) => GitFile::WorktreePointer,
        [folder, rest @ ..] if is_among(folder, &["hooks"]) => match rest {
            [] => GitFile::Sample,
            [name] if is_sample(name) => GitFile::Sample,
            _ => GitFile::Hook,
        },
        _ => GitFile::Other,
    }
}

/// Whether the names pass through a folder of branches or tags.
pub(super) fn holds_references(names: &[&OsStr]) -> bool {
    names.windows(2).any(|pair| {
        is_among(pair[0], &["refs"]) && is_among(pair[1], &["heads", "remotes", "tags"])
    })
}

pub(super) fn is_among(name: &OsStr, known: &[&str]) -> bool {
    known.iter().any(|known| name.eq_ignore_ascii_case(known))
}
