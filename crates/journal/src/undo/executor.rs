//! Doing what the planner has decided, stage by stage.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::shared::SharedFiles;
use super::{Change, ItemId, Obstacle, Stage, Undo};
use crate::disk::Place;
use crate::record::Event;
use crate::recorder::Recorder;
use crate::state::FileId;

/// With more changes than this, the disk is synced once at the end, and not for each file.
const MAX_SYNCED_SINGLY: usize = 200;

pub struct Executor<'a> {
    pub undo: &'a Undo,
    pub recorder: &'a Recorder,
    pub shared: SharedFiles,
    pub syncs_singly: bool,
    /// The read-only folders that have been opened up, with their modes.
    pub unlocked: BTreeMap<PathBuf, u32>,
    /// Each file that this undo has made, and the earlier one for which it stands.
    pub made: HashMap<FileId, FileId>,
    pub done: Vec<ItemId>,
    obstacles: BTreeMap<PathBuf, Obstacle>,
}

impl<'a> Executor<'a> {
    /// Returns what could not be done after all.
    pub fn run(undo: &'a Undo, recorder: &'a Recorder) -> BTreeMap<PathBuf, Obstacle> {
        let change_count: usize = undo.stages.iter().map(|stage| stage.changes.len()).sum();
        let mut executor = Self {
            undo,
            recorder,
            shared: undo.shared.clone(),
            syncs_singly: cfg!(windows) || change_count <= MAX_SYNCED_SINGLY,
            unlocked: BTreeMap::new(),
            made: HashMap::new(),
            done: Vec::new(),
            obstacles: BTreeMap::new(),
        };

        executor.restore_shared_files();

        // After a move that has failed, the paths of the later stages mean something else.
        if undo.stages.iter().all(|stage| executor.run_stage(stage)) {
            executor.restore_folder_times();
        }

        #[cfg(unix)]
        if !executor.syncs_singly {
            rustix::fs::sync();
        }
        executor.note_done();

        // Compacting thousands of removed files would keep a person waiting.
        if executor.syncs_singly {
            let _ = recorder.compact();
        }
        recorder.finish();
        executor.obstacles
    }

    /// Restores each in place, so that every one of its names shows the earlier version.
    fn restore_shared_files(&mut self) {
        for (id, wanted) in &self.undo.shared.wanted {
            let Some((path, live)) = self.undo.shared.find(*id, &self.undo.undos) else {
                continue;
            };
            if live.is_same_as(wanted) {
                continue;
            }

            let seen = self.undo.shared.seen.get(id);
            self.attempt(path, |executor| {
                if !seen.is_some_and(|seen| live.state.is_untouched_since(seen)) {
                    return Err(Obstacle::ChangedSince);
                }
                let place = executor.find(path)?;
                executor.restore_in_place(path, &place, &live, wanted)
            });
        }
    }

    /// Returns whether the next stage can follow.
    fn run_stage(&mut self, stage: &Stage) -> bool {
        for (path, change) in stage.changes.iter().rev() {
            if change.needs_removal() {
                self.attempt(path, |executor| executor.remove(path, change));
            }
        }
        for (path, change) in &stage.changes {
            if let Some(wanted) = &change.wanted {
                self.attempt(path, |executor| executor.put(path, change, wanted));
            }
        }

        // A folder gets its mode last, since that may not let anything be put in it.
        self.lock_folders();
        for (path, change) in stage.changes.iter().rev() {
            if let Some(wanted) = change
                .wanted
                .as_ref()
                .filter(|wanted| wanted.state.is_folder())
            {
                self.attempt(path, |executor| executor.finish_folder(path, &wanted.state));
            }
        }

        let restored = stage
            .items
            .iter()
            .filter(|(path, _)| !self.obstacles.contains_key(path));
        self.done.extend(restored.map(|(_, item)| *item));

        let Some(back) = &stage.then else {
            return true;
        };
        let has_moved = self.attempt(&back.from, |executor| executor.move_back(back));
        self.lock_folders();
        has_moved
    }

    /// Returns whether it has worked. A path that has failed once is not touched again.
    pub fn attempt(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut Self) -> Result<(), Obstacle>,
    ) -> bool {
        if self.obstacles.contains_key(path) {
            return false;
        }

        let result = change(self);
        self.recorder.after(path);
        match result {
            Ok(()) => true,
            Err(obstacle) => {
                self.obstacles.insert(path.to_owned(), obstacle);
                false
            }
        }
    }

    fn restore_folder_times(&self) {
        for (folder, time) in &self.undo.folder_times {
            // Nothing is lost if a folder keeps a later time.
            if !self.obstacles.contains_key(folder)
                && let Ok(Some(place)) = Place::find(folder)
                && self.recorder.before_time_change(folder).is_ok()
            {
                let _ = place.set_modified(*time);
            }
        }
    }

    fn note_done(&mut self) {
        let mut numbers = vec![Vec::new(); self.undo.keys.len()];
        for (position, number) in self.done.drain(..) {
            numbers[position].push(number);
        }

        // Without these notes, the next undo finds the same by comparing.
        for (key, numbers) in self.undo.keys.iter().zip(numbers) {
            let _ = self.recorder.note(&Event::Undid(key.clone(), numbers));
        }
    }
}

impl Change {
    /// Whether what is there cannot simply be replaced.
    pub fn needs_removal(&self) -> bool {
        match (&self.present, &self.wanted) {
            (Some(present), Some(wanted)) => present.state.is_folder() != wanted.state.is_folder(),
            (present, _) => present.is_some(),
        }
    }
}
