//! What a Git repository's own files say: where it is, how it is set up, and what it tracks.
//!
//! Git itself is never run, because a repository's settings can make it run anything.

mod config;
mod index;

use std::path::{Path, PathBuf};

pub use config::{Config, Setting, parse_settings};
pub use index::TrackedFile;

use super::path::lexical;
use super::{Entry, Facts};

/// A repository with a working tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The top folder of the working tree.
    pub top: PathBuf,
}

impl Repository {
    /// The repository that holds a path, whose links must have been resolved.
    pub fn containing(path: &Path, facts: &dyn Facts) -> Option<Self> {
        path.ancestors().find_map(|folder| Self::at(folder, facts))
    }

    /// The repository of which this folder is the top.
    pub fn at(folder: &Path, facts: &dyn Facts) -> Option<Self> {
        let dot_git = folder.join(".git");

        let is_repository = match facts.entry(&dot_git) {
            // In a linked worktree or a submodule, `.git` is a file.
            Ok(Some(Entry::File)) => true,
            Ok(Some(_)) => matches!(facts.entry(&dot_git.join("HEAD")), Ok(Some(_))),
            Ok(None) | Err(_) => false,
        };
        if !is_repository {
            return None;
        }

        let top = folder.to_owned();
        Some(Self { top })
    }

    /// The folder with this working tree's `HEAD` and index.
    pub fn git_folder(&self, facts: &dyn Facts) -> PathBuf {
        let dot_git = self.top.join(".git");

        // A folder has no text. Git stops at a `.git` file that it cannot read.
        if let Ok(text) = facts.read_text(&dot_git)
            && let Some(target) = text.strip_prefix("gitdir: ")
        {
            return lexical(&self.top.join(target.trim_end()));
        }

        dot_git
    }

    /// The folder with the settings and hooks that all the worktrees of the repository share.
    pub fn common_folder(&self, facts: &dyn Facts) -> PathBuf {
        let git_folder = self.git_folder(facts);

        match facts.read_text(&git_folder.join("commondir")) {
            Ok(target) => lexical(&git_folder.join(target.trim_end())),
            Err(_) => git_folder,
        }
    }
}
