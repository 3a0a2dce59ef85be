//! What the planner has to know of the calls' records.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::ItemId;
use super::shared::SharedFiles;
use crate::history::{Call, Entry, History, Item, Left, Record, Undos};
use crate::record::Number;
use crate::state::{FileId, Time};

pub enum Step<'a> {
    FolderTime(&'a Path, Time),
    Item(&'a Item),
}

/// All that still stands of these calls, in the order in which it happened.
pub fn timeline<'a>(
    undos: &Undos,
    calls: &[&Call],
    records: &'a [Record],
) -> Vec<(ItemId, Step<'a>)> {
    let mut steps = Vec::new();

    for (position, (call, record)) in calls.iter().zip(records).enumerate() {
        let has_taken_back = |number: &Number| undos.has_taken_back(call, *number);
        if record.items.keys().all(has_taken_back) {
            continue;
        }

        for folder in &record.folder_times {
            steps.push((
                folder.at,
                (position, 0),
                Step::FolderTime(&folder.path, folder.modified),
            ));
        }

        let mut at = call.began;
        for (number, item) in &record.items {
            // A clock that is set back must not reorder one call's changes.
            at = at.max(item.at());
            if !has_taken_back(number) {
                steps.push((at, (position, *number), Step::Item(item)));
            }
        }
    }

    steps.sort_by_key(|(at, ..)| *at);
    steps.into_iter().map(|(_, id, step)| (id, step)).collect()
}

pub fn shared_files(records: &[Record]) -> SharedFiles {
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
pub fn changes_of_others(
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

/// The entries that have left each file with several names.
pub fn entries_by_shared_file(records: &[Record]) -> HashMap<FileId, Vec<&Entry>> {
    let mut by_file: HashMap<FileId, Vec<&Entry>> = HashMap::new();

    for (_, entry) in records.iter().flat_map(Record::entries) {
        if let Left::Seen(Some(left)) = &entry.left
            && (left.is_shared()
                || entry
                    .before
                    .as_ref()
                    .is_some_and(|before| before.state.is_shared()))
        {
            by_file.entry(left.id).or_default().push(entry);
        }
    }
    by_file
}
