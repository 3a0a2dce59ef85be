//! What `${project}` takes in: the client's folder, and the other worktrees of its repository.

use std::path::{Path, PathBuf};

use crate::Facts;
use crate::kinds::git::{Config, Repository};
use crate::kinds::path::resolve;
use crate::map::real_paths;

/// How many worktrees of one repository are looked at.
const MAX_WORKTREES: usize = 256;

/// The folder of the client's project, as the map has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProjectFolder {
    pub folder: PathBuf,
    /// The user's home folder, which no project may hold.
    pub home: PathBuf,
}

/// A project as it is on disk now. All of its paths have their links resolved.
#[derive(Default)]
pub(crate) struct Project {
    /// Empty when there is no project. There are several if accents can be spelled in several ways.
    pub folders: Vec<PathBuf>,
    /// The same folder in each other worktree of the repository.
    pub other_worktrees: Vec<PathBuf>,
    /// The top of the working tree, which is above the project in a monorepo.
    pub top: Option<PathBuf>,
    /// The folder with the repository's objects and settings.
    pub git_folder: Option<PathBuf>,
}

impl Project {
    /// Looks the project up. A repository's files count only where they confirm each other, since
    /// an agent may have written any one of them.
    pub fn find(project: &ProjectFolder, facts: &dyn Facts) -> Self {
        let homes = real_paths(&project.home, facts);
        let is_too_wide = |folder: &Path| homes.iter().any(|home| home.starts_with(folder));

        let mut found = Self {
            folders: real_paths(&project.folder, facts),
            ..Self::default()
        };
        found.folders.retain(|folder| !is_too_wide(folder));

        let Some(folder) = found.folders.first() else {
            return found;
        };
        let Some(repository) = Repository::containing(folder, facts) else {
            return found;
        };
        let Some(git_folder) = confirmed_git_folder(&repository, &project.home, facts) else {
            return found;
        };
        if is_too_wide(&repository.top) || is_too_wide(&git_folder) {
            return found;
        }

        // Of another worktree, a project in a subfolder takes in the same subfolder.
        let subfolder = folder.strip_prefix(&repository.top).unwrap_or(folder);
        for top in worktrees_of(&git_folder, facts) {
            let other: PathBuf = top.iter().chain(subfolder).collect();
            let has_no_link = resolve(&other, facts).is_ok_and(|real| real == other);

            if top != repository.top && !is_too_wide(&top) && has_no_link {
                found.other_worktrees.push(other);
            }
        }

        found.other_worktrees.sort();
        found.top = Some(repository.top);
        found.git_folder = Some(git_folder);
        found
    }

    /// The project's folder, and then the other worktrees.
    pub fn worktrees(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(&self.other_worktrees)
    }

    /// Whether there is a project, and one of the roots holds all of it.
    pub fn is_within(&self, roots: &[PathBuf]) -> bool {
        let mut folders = self.folders.iter();
        folders.any(|folder| roots.iter().any(|root| folder.starts_with(root)))
    }

    /// The paths, and for each that is inside the project, its like in every other worktree.
    pub fn in_every_worktree(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut all = paths.to_vec();

        for path in paths {
            let mut folders = self.folders.iter();
            let Some(inside) = folders.find_map(|folder| path.strip_prefix(folder).ok()) else {
                continue;
            };
            all.extend(self.other_worktrees.iter().map(|other| other.join(inside)));
        }
        all
    }
}

/// The repository's common folder, unless a `.git` file leads to one that does not point back.
fn confirmed_git_folder(
    repository: &Repository,
    home: &Path,
    facts: &dyn Facts,
) -> Option<PathBuf> {
    let own = resolve(&repository.git_folder(facts), facts).ok()?;
    let common = resolve(&repository.common_folder(facts), facts).ok()?;

    let is_confirmed = if own != common {
        own.parent() == Some(&common.join("worktrees"))
            && linked_worktree(&own, facts).as_ref() == Some(&repository.top)
    } else if own == repository.top.join(".git") {
        true
    } else {
        // The folder of a submodule names its working tree in its settings.
        let config = Config::read(Some(repository), home, facts).ok()?;
        let worktrees = config.paths("core.worktree", &own, home);
        worktrees.contains(&repository.top)
    };
    is_confirmed.then_some(common)
}

/// The tops of the main worktree and of the linked ones.
fn worktrees_of(git_folder: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let mut tops = Vec::new();

    if git_folder.ends_with(".git") {
        tops.extend(git_folder.parent().map(Path::to_owned));
    }

    let records = git_folder.join("worktrees");
    for (name, _) in facts.list(&records, MAX_WORKTREES).unwrap_or_default() {
        tops.extend(linked_worktree(&records.join(name), facts));
    }
    tops
}

/// The worktree that a folder in `.git/worktrees` names, if that worktree's `.git` points back.
fn linked_worktree(record: &Path, facts: &dyn Facts) -> Option<PathBuf> {
    let text = facts.read_text(&record.join("gitdir")).ok()?;
    let dot_git = record.join(text.trim_end());
    let top = resolve(dot_git.parent()?, facts).ok()?;

    let worktree = Repository::at(&top, facts)?;
    let pointed_at = resolve(&worktree.git_folder(facts), facts).ok()?;
    (pointed_at == record).then_some(top)
}
