//! Files that the call holds open for writing, which go on changing until they are closed.

use std::path::{Path, PathBuf};

use super::entry::{Entry, Progress};
use super::recording::Recording;
use crate::disk;
use crate::record::Event;
use crate::state::{FileId, State, Time};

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
        if self.taken_over.remove(path) {
            return self.closed_after_take_over(path);
        }
        self.settle(path);
    }

    /// This writer may have been the file's last, so the entry that took over is brought up to date.
    fn closed_after_take_over(&mut self, path: &Path) {
        let Ok(Some(now)) = disk::look(path) else {
            return;
        };
        let Some((name, number)) = self.last_writes.get(&now.id).cloned() else {
            return;
        };
        if self.under_way.contains(&number) {
            return;
        }

        if self
            .entries
            .get(&name)
            .is_some_and(|entry| entry.number == number)
        {
            self.leave(&name, Some(now));
        } else {
            self.write_later(&Event::Left(number, Time::now(), Some(now)));
        }
    }

    /// The name other than `path` under which the call holds this file open.
    pub fn other_open_name(&self, id: FileId, path: &Path) -> Option<PathBuf> {
        let other = self.writing_names.get(&id)?;
        let is_held = self.entries.get(other).and_then(Entry::held) == Some(id);
        (is_held && other != path).then(|| other.clone())
    }

    /// Ends the entry of `other` here. What is written from now on belongs to the next entry.
    pub fn take_over(&mut self, other: PathBuf, file: &State) {
        self.leave(&other, Some(file.clone()));
        self.taken_over.insert(other);
    }
}
