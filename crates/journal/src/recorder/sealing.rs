//! Showing that a call is still being recorded, and ending its record.

use std::path::PathBuf;

use super::compaction::Compaction;
use super::entry::{Entry, Progress};
use super::recording::Recording;
use super::writer::{Unsynced, Writer};
use crate::record::Event;
use crate::state::{State, Time};
use crate::{disk, private};

/// How much of what a call has left is read for its digests before the call is over. The rest waits
/// for compaction.
const DIGESTED_FILES: usize = 200;
const DIGESTED_BYTES: u64 = 4 << 20;

impl Recording {
    /// Writes what has waited, and returns what is due to be synced.
    pub fn beat(&mut self) -> Option<Unsynced> {
        let writer = self.writer.as_mut()?;

        for (number, id) in self.newly_held.drain() {
            writer.write_later(&Event::Held(number, id));
        }

        // What cannot be written now stays pending, and the next change reports the error.
        let _ = writer.flush();
        if !self.under_way.is_empty() {
            let _ = writer.show_life();
        }
        writer.take_unsynced()
    }

    pub fn changed_files(&self) -> Vec<PathBuf> {
        let mut changed = self.changed.clone();
        for (path, entry) in &self.entries {
            if entry.is_a_change() {
                changed.insert(path.clone());
            }
        }
        changed.into_iter().collect()
    }

    pub fn finish(&mut self) {
        if self.is_finished {
            return;
        }

        let is_under_way = |entry: &Entry| self.under_way.contains(&entry.number);
        let under_way = self.entries.iter().filter(|(_, entry)| is_under_way(entry));
        let paths: Vec<PathBuf> = under_way.map(|(path, _)| path.clone()).collect();

        for path in paths.iter().rev() {
            self.settle(path);
        }
        self.abandon();
    }

    /// Ends the record without a look at the changes that are still under way.
    pub fn abandon(&mut self) {
        let was_finished = std::mem::replace(&mut self.is_finished, true);
        if was_finished || self.writer.is_none() {
            return;
        }

        let has_changed = !self.changed.is_empty()
            || !self.under_way.is_empty()
            || self.entries.values().any(Entry::is_a_change);
        if !has_changed && self.header.undoes.is_empty() {
            let _ = self.writer.take().map(Writer::discard);
            return;
        }

        self.digest_small_files();
        self.make_links_private();
        self.beat();
        self.write_later(&Event::End(Time::now()));

        if let Some(writer) = &mut self.writer {
            let _ = writer.close();
        }
        let _ = self.journal.expire_if_due();
    }

    /// A digest shows someone's later edit even if that keeps the file's size and time.
    fn digest_small_files(&mut self) {
        let Some(writer) = &mut self.writer else {
            return;
        };
        let mut bytes_left = DIGESTED_BYTES;

        let left = self.entries.iter_mut().filter_map(|(path, entry)| {
            let Progress::Left(Some(left)) = &mut entry.progress else {
                return None;
            };
            Some((path, entry.number, left))
        });

        for (path, number, left) in left.take(DIGESTED_FILES) {
            if left.size > bytes_left {
                continue;
            }
            bytes_left -= left.size;

            if let Ok(Some(whole)) = disk::look_closely(path, left) {
                *left = whole.clone();
                writer.write_later(&Event::Examined(number, whole));
            }
        }
    }

    /// A removed file that only the journal still names needs its old mode no longer.
    fn make_links_private(&self) {
        let Some(writer) = &self.writer else {
            return;
        };

        for number in self.linked.values().flatten() {
            let kept = writer.content_path(*number);
            if matches!(disk::size_and_links(&kept), Ok((_, 1))) {
                let _ = private::close_to_others(&kept);
            }
        }
    }

    pub fn take_compaction(&mut self) -> Option<Compaction> {
        let needs_digest = |left: &State| left.is_file() && left.digest.is_none();

        let mut undigested = Vec::new();
        for (path, entry) in &self.entries {
            if let Progress::Left(Some(left)) = &entry.progress
                && needs_digest(left)
            {
                undigested.push((entry.number, path.clone(), left.clone()));
            }
        }

        self.linked.clear();
        Some(Compaction {
            writer: self.writer.take()?,
            unshared: std::mem::take(&mut self.unshared),
            undigested,
        })
    }
}
