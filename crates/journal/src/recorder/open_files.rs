//! Files that the call holds open for writing, which go on changing until they are closed.

use std::path::Path;

use super::entry::{Entry, Progress};
use super::recording::Recording;
use crate::disk;
use crate::state::{FileId, State};

impl Recording {
    pub fn opened(&mut self, path: &Path, id: FileId) {
        if let Some(entry) = self.entries.get_mut(path) {
            entry.progress = Progress::Held(id);
            self.newly_held.insert(entry.number, id);
            self.writing_names.insert(id, path.to_owned());
            self.taken_over.remove(path);
        }
    }

    pub fn closed(&mut self, path: &Path) {
        if let Some(successor) = self.taken_over.remove(path) {
            return self.closed_under_other_name(&successor);
        }
        self.settle(path);
    }

    /// The other name's writer may have been the last, so the file is looked at once more.
    fn closed_under_other_name(&mut self, path: &Path) {
        if let Some(Progress::Left(Some(left))) =
            self.entries.get(path).map(|entry| &entry.progress)
            && let Ok(Some(now)) = disk::look(path)
            && now.id == left.id
        {
            self.leave(path, Some(now));
        }
    }

    /// If the call holds this file open under another name, that entry ends here, and what is
    /// written from now on belongs to the entry of `path`.
    pub fn take_over(&mut self, file: &State, path: &Path) {
        let Some(other) = self.writing_names.get(&file.id).cloned() else {
            return;
        };

        if other != path && self.entries.get(&other).and_then(Entry::held) == Some(file.id) {
            self.leave(&other, Some(file.clone()));
            self.taken_over.insert(other, path.to_owned());
        }
    }
}
