//! Recording renames.
//!
//! A small file, and whatever the call has made itself, is recorded as removed under one name and
//! made under the other. A folder or a large file is recorded as a move, which copies nothing.

use std::path::{Path, PathBuf};

use super::entries::{Change, Entry, Progress, Recording};
use crate::disk::{self, Place};
use crate::error::JournalError;
use crate::paths::{moved, take_below};
use crate::record::{Event, Number};
use crate::spelling::Name;
use crate::state::{FileId, State, Time};

/// A larger file is recorded as a move.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// A rename that has been announced.
#[must_use]
pub struct Rename(Recorded);

enum Recorded {
    /// The rename cannot change anything.
    Nothing,
    Pairs(Vec<Pair>),
    Move(Move),
}

struct Pair {
    from: PathBuf,
    to: PathBuf,
    /// The file, if the call holds it open for writing.
    held: Option<FileId>,
}

struct Move {
    number: Number,
    from: PathBuf,
    to: PathBuf,
    id: FileId,
    is_exchange: bool,
}

impl Recording {
    pub fn before_rename(&mut self, from: &Path, to: &Path) -> Result<Rename, JournalError> {
        let Some(source) = look_at_source(from, to)? else {
            return Ok(Rename(Recorded::Nothing));
        };

        let entry = self.entries.get(from);
        let is_paired = if source.is_folder() {
            entry.is_some_and(Entry::is_new_folder)
        } else {
            source.size <= MAX_COPIED_BYTES || entry.is_some_and(|entry| entry.is_whole)
        };

        let recorded = if is_paired {
            self.announce_pairs(from, to).map(Recorded::Pairs)
        } else {
            let replacing = self.before(to, Change::Remove);
            replacing.and_then(|()| self.announce_move(from, to, source.id, false))
        };

        if recorded.is_err() {
            self.after(from);
            self.after(to);
        }
        recorded.map(Rename)
    }

    pub fn before_exchange(&mut self, one: &Path, other: &Path) -> Result<Rename, JournalError> {
        let Some(source) = look_at_source(one, other)? else {
            return Ok(Rename(Recorded::Nothing));
        };

        self.announce_move(one, other, source.id, true).map(Rename)
    }

    fn announce_pairs(&mut self, from: &Path, to: &Path) -> Result<Vec<Pair>, JournalError> {
        let mut sources = vec![from.to_owned()];
        sources.extend(self.entries_below(from));

        let mut pairs = Vec::new();
        for source in sources {
            let held = match self.entries.get(&source).map(|entry| &entry.progress) {
                Some(Progress::Held(id)) => Some(*id),
                Some(Progress::Left(None)) if source != from => continue,
                _ => None,
            };

            let target = moved(&source, from, to);
            self.before(&source, Change::RenameAway)?;
            self.before(&target, Change::Remove)?;
            pairs.push(Pair {
                from: source,
                to: target,
                held,
            });
        }
        Ok(pairs)
    }

    fn announce_move(
        &mut self,
        from: &Path,
        to: &Path,
        id: FileId,
        is_exchange: bool,
    ) -> Result<Recorded, JournalError> {
        for path in [from, to] {
            if let Some(place) = Place::find(path).map_err(JournalError::about(path))? {
                self.keep_folder_time(path, &place)?;
            }
        }

        let number = self.take_number();
        let writer = self.writer()?;
        writer.write_ahead(&Event::Move {
            number,
            at: Time::now(),
            from: Name::of(from),
            to: Name::of(to),
            id,
            is_exchange,
        })?;
        writer.sync_soon();
        self.under_way.insert(number);

        Ok(Recorded::Move(Move {
            number,
            from: from.to_owned(),
            to: to.to_owned(),
            id,
            is_exchange,
        }))
    }

    pub fn after_rename(&mut self, rename: Rename) {
        match rename.0 {
            Recorded::Nothing => {}
            Recorded::Pairs(pairs) => pairs.iter().for_each(|pair| self.after_pair(pair)),
            Recorded::Move(announced) => self.after_move(&announced),
        }
    }

    fn after_pair(&mut self, pair: &Pair) {
        for path in [&pair.from, &pair.to] {
            match pair.held {
                Some(id) if is_at(path, id) => self.opened(path, id),
                _ => self.after(path),
            }
        }
    }

    fn after_move(&mut self, announced: &Move) {
        let Move { from, to, .. } = announced;
        let has_happened = is_at(to, announced.id);

        self.under_way.remove(&announced.number);
        self.write_later(&Event::Moved(announced.number, has_happened));
        if !has_happened {
            if !announced.is_exchange {
                self.after(to);
            }
            return;
        }

        // What was at the new name has made way. What is there now is the move's.
        if !announced.is_exchange {
            self.leave(to, None);
            self.retire_below(to);
        }
        self.retire(from);
        self.retire(to);
        self.changed.extend([from.clone(), to.clone()]);

        // An entry follows its file, and undo carries the file back before it looks at the entry.
        let mut following = take_below(&mut self.entries, from, to);
        following.extend(take_below(&mut self.entries, to, from));
        self.entries.extend(following);

        self.timed_folders.clear();
        for folder in to.ancestors().chain(from.ancestors()) {
            if let Some(entry) = self.entries.get_mut(folder) {
                entry.has_moved_in = true;
            }
        }
    }
}

impl Entry {
    /// Whether the call has made this folder, and has an entry for all that it has put there.
    fn is_new_folder(&self) -> bool {
        !self.has_moved_in && !self.before.as_ref().is_some_and(State::is_folder)
    }
}

/// `None` if there is nothing to rename, or if the rename must fail or do nothing.
fn look_at_source(from: &Path, to: &Path) -> Result<Option<State>, JournalError> {
    let source = disk::look(from).map_err(JournalError::about(from))?;

    let is_nested = to.starts_with(from) || from.starts_with(to);
    Ok(source.filter(|source| !is_nested && !is_at(to, source.id)))
}

fn is_at(path: &Path, id: FileId) -> bool {
    matches!(disk::look(path), Ok(Some(state)) if state.id == id)
}
