//! Going backwards through calls' records, and deciding what can be taken back.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::rehearsal::Rehearsal;
use super::shared::SharedFiles;
use super::timeline::{Step, changes_of_others, entries_by_shared_file, shared_files, timeline};
use super::{Change, ItemId, Obstacle, Stage};
use crate::history::{Call, Entry, History, Item, Status, Undos};
use crate::paths::{below, is_within};
use crate::state::{FileId, Time};
use crate::version::Version;

pub struct Planned {
    pub stages: Vec<Stage>,
    pub obstacles: BTreeMap<PathBuf, Obstacle>,
    pub damaged: Vec<String>,
    pub shared: SharedFiles,
    pub folder_times: Vec<(PathBuf, Time)>,
}

pub struct Planner<'a> {
    pub history: &'a History,
    pub undos: &'a Undos,
    pub scope: &'a [PathBuf],
    pub is_forced: bool,
    pub disk: Rehearsal<'a>,
    /// When other calls, which ran at the same time and still stand, began to change each path.
    pub others: HashMap<PathBuf, Vec<Time>>,
    pub by_shared_file: HashMap<FileId, Vec<&'a Entry>>,
    pub earlier_stages: Vec<Stage>,
    pub stage: Stage,
    /// What is left so far, with the items that wait on it.
    pub obstacles: BTreeMap<PathBuf, (Obstacle, Vec<ItemId>)>,
    /// Both ends of each move that stays. What happened there before it stays too.
    pub pinned: Vec<PathBuf>,
    pub folder_times: BTreeMap<PathBuf, Time>,
}

impl<'a> Planner<'a> {
    pub fn run(
        history: &'a History,
        undos: &'a Undos,
        calls: &[&Call],
        scope: &'a [PathBuf],
        is_forced: bool,
    ) -> io::Result<Planned> {
        let records = calls.iter().map(|call| undos.read(call));
        let records = records.collect::<io::Result<Vec<_>>>()?;

        let mut planner = Planner {
            by_shared_file: entries_by_shared_file(&records),
            history,
            undos,
            scope,
            is_forced,
            disk: Rehearsal::new(undos, shared_files(&records)),
            others: changes_of_others(history, undos, calls, &records)?,
            earlier_stages: Vec::new(),
            stage: Stage::default(),
            obstacles: BTreeMap::new(),
            pinned: Vec::new(),
            folder_times: BTreeMap::new(),
        };

        for (id, step) in timeline(undos, calls, &records).into_iter().rev() {
            planner.take_step(id, &step, &calls[id.0].info.scope, records[id.0].ended);
        }

        let damaged = calls
            .iter()
            .zip(&records)
            .filter(|(_, record)| record.status == Status::Damaged);
        Ok(planner.into_planned(damaged.map(|(call, _)| call.info.call.clone()).collect()))
    }

    fn take_step(&mut self, id: ItemId, step: &Step, scope: &[PathBuf], ended: Time) {
        match step {
            Step::FolderTime(folder, time) if is_within(scope, folder) => {
                self.restore_folder_time(folder, *time, ended);
            }
            Step::FolderTime(..) => {}

            Step::Item(Item::Entry(entry)) if is_within(&self.pinned, &entry.path) => {}
            Step::Item(Item::Entry(entry)) => match self.take_back(entry, scope) {
                Ok(()) => {
                    // Going further back also takes back the later entries that had been left.
                    let (_, waiting) = self.obstacles.remove(&entry.path).unzip();
                    let items = waiting.into_iter().flatten().chain([id]);
                    self.stage
                        .items
                        .extend(items.map(|id| (entry.path.clone(), id)));
                }
                Err(obstacle) => {
                    let left = self.obstacles.entry(entry.path.clone());
                    left.or_insert((obstacle, Vec::new())).1.push(id);
                }
            },

            Step::Item(Item::Move(moved)) => {
                if let Err(obstacle) = self.move_back(id, moved, scope, ended) {
                    self.pinned.extend([moved.from.clone(), moved.to.clone()]);
                    let left = self.obstacles.entry(moved.to.clone());
                    left.or_insert((obstacle, Vec::new()));
                }
            }
        }
    }

    /// Plans to give a path another version.
    pub fn set(&mut self, path: &Path, present: Option<Version>, wanted: Option<Version>) {
        self.disk
            .shared
            .note_change(present.as_ref(), wanted.as_ref());
        self.disk.set(path, wanted.clone());
        self.folder_times.remove(path);

        let first = self
            .stage
            .changes
            .remove(path)
            .map_or(present, |first| first.present);
        let is_same = match (&first, &wanted) {
            (Some(first), Some(wanted)) => {
                let is_relinked = first.state.id != wanted.state.id && wanted.state.is_shared();
                first.is_same_as(wanted) && !is_relinked
            }
            (first, wanted) => first.is_none() && wanted.is_none(),
        };

        if let Some(folder) = wanted.as_ref().filter(|wanted| wanted.state.is_folder()) {
            self.folder_times
                .insert(path.to_owned(), folder.state.modified);
        }
        if !is_same {
            let change = Change {
                present: first,
                wanted,
            };
            self.stage.changes.insert(path.to_owned(), change);
        }
    }

    /// A folder gets its time back, unless something else has changed what it holds since.
    fn restore_folder_time(&mut self, folder: &Path, time: Time, ended: Time) {
        let Ok(Some(present)) = self.disk.get(folder) else {
            return;
        };

        let modified = self
            .folder_times
            .get(folder)
            .unwrap_or(&present.state.modified);
        if present.state.is_folder() && *modified <= ended && !is_within(&self.pinned, folder) {
            self.folder_times.insert(folder.to_owned(), time);
        }
    }

    fn into_planned(mut self, damaged: Vec<String>) -> Planned {
        self.earlier_stages.push(self.stage);

        // A folder that stays only because of a file that is named need not be named too.
        let mut obstacles = BTreeMap::new();
        for (path, (obstacle, _)) in &self.obstacles {
            let is_implied =
                *obstacle == Obstacle::FolderInUse && below(&self.obstacles, path).next().is_some();
            if !is_implied {
                obstacles.insert(path.clone(), obstacle.clone());
            }
        }

        Planned {
            stages: self.earlier_stages,
            obstacles,
            damaged,
            shared: self.disk.shared,
            folder_times: self.folder_times.into_iter().collect(),
        }
    }
}
