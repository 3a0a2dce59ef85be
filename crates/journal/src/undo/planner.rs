//! Going backwards through calls' records, and deciding what can be taken back.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::rehearsal::Rehearsal;
use super::shared::SharedFiles;
use super::{Change, ItemId, MoveBack, Obstacle, Stage};
use crate::history::{Call, History, Item, Move, Record, Status, Undos};
use crate::paths::{below, is_within, swap_below};
use crate::state::Time;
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
    earlier_stages: Vec<Stage>,
    stage: Stage,
    /// What is left so far, with the items that wait on it.
    obstacles: BTreeMap<PathBuf, (Obstacle, Vec<ItemId>)>,
    /// Both ends of each move that stays. What happened there before it stays too.
    pinned: Vec<PathBuf>,
    folder_times: BTreeMap<PathBuf, Time>,
}

enum Step<'a> {
    FolderTime(&'a Path, Time),
    Item(&'a Item),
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

        let mut planner = Self {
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

    fn move_back(
        &mut self,
        item: ItemId,
        moved: &Move,
        scope: &[PathBuf],
        ended: Time,
    ) -> Result<(), Obstacle> {
        let Move { from, to, .. } = moved;
        if !is_within(scope, from) || !is_within(scope, to) {
            return Err(Obstacle::OutsideScope);
        }

        let present = self.disk.get(to)?;
        let at_old_name = self.disk.get(from)?;
        let is_moved_file = |version: &Version| version.state.id == moved.id;

        let has_not_happened = !moved.is_certain && !present.as_ref().is_some_and(is_moved_file);
        if has_not_happened || at_old_name.as_ref().is_some_and(is_moved_file) {
            self.stage.items.push((from.clone(), item));
            return Ok(());
        }

        let Some(present) = present else {
            return Err(Obstacle::NoCopy);
        };
        if at_old_name.is_some() != moved.is_exchange {
            return Err(Obstacle::NameTaken);
        }

        let overlaps = |pinned: &PathBuf| {
            let overlaps = |end: &PathBuf| pinned.starts_with(end) || end.starts_with(pinned);
            overlaps(from) || overlaps(to)
        };
        let is_blocked = self.pinned.iter().any(overlaps) || self.obstacles.contains_key(to);
        // An undo leaves a folder in place of a like one, so a folder is known by what it holds.
        let is_replaced = !is_moved_file(&present) && !present.state.is_folder();
        if is_blocked || !self.is_forced && (is_replaced || self.has_later_work(to, ended)?) {
            return Err(Obstacle::ChangedSince);
        }
        self.make_way_to(from, scope)?;

        self.disk.swap(from, to)?;
        swap_below(&mut self.obstacles, from, to);
        swap_below(&mut self.folder_times, from, to);
        let times = [
            (from, self.folder_times.remove(to)),
            (to, self.folder_times.remove(from)),
        ];
        for (path, time) in times {
            self.folder_times
                .extend(time.map(|time| (path.clone(), time)));
        }

        self.stage.then = Some(MoveBack {
            from: to.clone(),
            to: from.clone(),
            id: present.state.id,
            is_exchange: moved.is_exchange,
            item,
        });
        self.earlier_stages.push(std::mem::take(&mut self.stage));
        Ok(())
    }

    /// Whether anything at or below `root` has been changed since `ended`. Each such file is named.
    fn has_later_work(&mut self, root: &Path, ended: Time) -> io::Result<bool> {
        let mut remaining =
            Vec::from_iter(self.disk.get(root)?.map(|found| (root.to_owned(), found)));

        while let Some((path, Version { state, .. })) = remaining.pop() {
            if state.is_folder() {
                remaining.extend(self.disk.list(&path)?);
            } else if state.modified > ended && state.changed > ended {
                let left = self.obstacles.entry(path);
                left.or_insert((Obstacle::ChangedSince, Vec::new()));
            }
        }

        Ok(self.obstacles.contains_key(root) || below(&self.obstacles, root).next().is_some())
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

/// All that still stands of these calls, in the order in which it happened.
fn timeline<'a>(undos: &Undos, calls: &[&Call], records: &'a [Record]) -> Vec<(ItemId, Step<'a>)> {
    let mut steps = Vec::new();

    for (position, (call, record)) in calls.iter().zip(records).enumerate() {
        let mut folder_times = record.folder_times.iter().peekable();
        if record
            .items
            .keys()
            .all(|number| undos.has_taken_back(call, *number))
        {
            continue;
        }

        let mut at = call.began;

        for (&number, item) in &record.items {
            // A clock that is set back must not reorder one call's changes.
            at = at.max(item.at());

            while let Some((_, folder, time)) = folder_times.next_if(|(next, ..)| *next <= number) {
                steps.push((at, (position, number), Step::FolderTime(folder, *time)));
            }
            if !undos.has_taken_back(call, number) {
                steps.push((at, (position, number), Step::Item(item)));
            }
        }
        for (number, folder, time) in folder_times {
            steps.push((at, (position, *number), Step::FolderTime(folder, *time)));
        }
    }

    steps.sort_by_key(|(at, ..)| *at);
    steps.into_iter().map(|(_, id, step)| (id, step)).collect()
}

fn shared_files(records: &[Record]) -> SharedFiles {
    let entries = records.iter().flat_map(Record::entries);
    let states = entries.filter_map(|(_, entry)| Some(&entry.before.as_ref()?.state));

    let mut shared = SharedFiles::default();
    shared.ids.extend(
        states
            .filter(|state| state.is_shared())
            .map(|state| state.id),
    );
    shared
}

/// When the calls that ran beside these began to change each path.
fn changes_of_others(
    history: &History,
    undos: &Undos,
    calls: &[&Call],
    records: &[Record],
) -> io::Result<HashMap<PathBuf, Vec<Time>>> {
    let mut changes: HashMap<PathBuf, Vec<Time>> = HashMap::new();

    for other in history.calls() {
        if other.is_undo() || calls.iter().any(|call| call.key == other.key) {
            continue;
        }

        let last_active = other.last_active();
        let ran_beside = |(call, record): (&&Call, &Record)| {
            other.began <= record.ended
                && call.began <= last_active
                && call.shares_scope_with(other)
        };
        if !calls.iter().zip(records).any(ran_beside) {
            continue;
        }

        for (number, entry) in Record::read(other)?.entries() {
            if !undos.has_taken_back(other, number) {
                changes
                    .entry(entry.path.clone())
                    .or_default()
                    .push(entry.at);
            }
        }
    }
    Ok(changes)
}
