//! Finds the names that a file has inside the writable folders.
//!
//! The kernel tells only how many names a file has. If all of them are found here, none leads
//! outside.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::view::{Found, Status, View};

/// A search gives up after this many entries. A name that it misses counts as one outside.
const MAX_ENTRIES: usize = 500_000;

#[derive(Default)]
pub(super) struct HardLinks {
    /// Paths that each inode number has had. Any of them may be out of date.
    candidates: HashMap<u64, BTreeSet<PathBuf>>,
    /// Whether the folders have been searched since a rename last outdated the candidates.
    has_searched: bool,
}

impl HardLinks {
    /// The file under each of its names. The folders are searched only if fewer than `expected`
    /// are known.
    pub fn names_of(&mut self, view: &View, file: &Found, expected: usize) -> Vec<Found> {
        if let Some(real) = file.real_path() {
            self.note(&file.status, &real.path);
        }

        let names = self.confirmed(view, &file.status);
        if names.len() >= expected || self.has_searched {
            return names;
        }

        self.search(view);
        self.confirmed(view, &file.status)
    }

    pub fn note(&mut self, file: &Status, path: &Path) {
        let (_, inode) = file.identity;

        self.add(inode, path.to_owned());
    }

    pub fn note_rename(&mut self, moved: &Status, to: &Path) {
        if moved.kind.is_dir() {
            self.has_searched = false;
        } else if moved.links > 1 {
            self.note(moved, to);
        }
    }

    fn confirmed(&self, view: &View, file: &Status) -> Vec<Found> {
        let (_, inode) = file.identity;
        let candidates = self.candidates.get(&inode).into_iter().flatten();

        candidates
            .filter_map(|path| view.find_real(path).ok())
            .filter(|found| found.status.identity == file.identity)
            .filter(|found| found.real_path().is_some_and(|real| real.is_journalled()))
            .collect()
    }

    /// Reads only the folders' listings, which give each name's inode number.
    fn search(&mut self, view: &View) {
        let mut first_names: HashMap<u64, PathBuf> = HashMap::new();

        for root in view.writable() {
            let entries = view.descendants(root).take(MAX_ENTRIES).flatten();

            for entry in entries.filter(|entry| entry.kind.is_file()) {
                let path = root.join(entry.relative);

                match first_names.get(&entry.inode) {
                    Some(first_name) => {
                        self.add(entry.inode, first_name.clone());
                        self.add(entry.inode, path);
                    }
                    None => {
                        first_names.insert(entry.inode, path);
                    }
                }
            }
        }

        self.has_searched = true;
    }

    fn add(&mut self, inode: u64, path: PathBuf) {
        self.candidates.entry(inode).or_default().insert(path);
    }
}
