//! Resolves a path as the kernel would, and notes the links on the way.

use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Where a path leads, and how.
pub(crate) struct Resolved {
    /// The path with no link in it.
    pub path: PathBuf,
    /// The real path of each link that was followed, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    /// `None` if the path does not exist.
    pub fn of(path: &Path) -> Option<Self> {
        let mut resolved = PathBuf::from("/");
        let mut remaining = path.to_owned();
        let mut links = Vec::new();

        loop {
            let mut components = remaining.components();

            match components.next() {
                None => break,
                Some(Component::CurDir) => {}
                Some(Component::ParentDir) => {
                    resolved.pop();
                }
                Some(component) => resolved.push(component),
            }
            remaining = components.collect();

            if !resolved.symlink_metadata().ok()?.is_symlink() {
                continue;
            }

            if links.len() == MAX_LINKS {
                return None;
            }

            let target = resolved.read_link().ok()?;
            remaining = target.join(remaining);
            links.push((resolved.clone(), target));
            resolved.pop();
        }

        Some(Self {
            path: resolved,
            links,
        })
    }

    /// Whether one of the links lies in one of the folders.
    pub fn has_link_in(&self, folders: &[PathBuf]) -> bool {
        self.links.iter().any(|(link, _)| lies_in(link, folders))
    }

    /// Whether someone who can write in the folders has a say in what the path holds.
    pub fn passes_through(&self, folders: &[PathBuf]) -> bool {
        lies_in(&self.path, folders) || self.has_link_in(folders)
    }
}

/// Whether a path is one of the folders, or lies beneath one.
pub(crate) fn lies_in(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
