//! Recording renames.
//!
//! A small file, and whatever the call has made itself, is recorded as removed under one name and
//! made under the other. A folder or a large file is recorded as a move, which copies nothing.

use std::path::{Path, PathBuf};

use super::entry::{Change, Entry};
use super::recording::Recording;
use crate::disk::{self, Place, Walk};
use crate::error::JournalError;
use crate::paths::{moved, swap_below};
use crate::record::{Event, Number};
use crate::spelling::Name;
use crate::state::{FileId, State, Time};

/// A larger file is recorded as a move.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// A rename that has been announced.
#[derive(Default)]
#[must_use]
pub struct Rename(Recorded);

#[derive(Default)]
enum Recorded {
    /// The rename cannot change anything.
    #[default]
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

        // Undo looks at the new name in its entry's turn, and a file's other names have theirs.
        if source.is_shared() || self.shared.contains(&source.id) {
            self.settle(to);
            self.retire(to);
        }

        let recorded = match self.pairs_for(from, to, &source) {
            Some(pairs) => self.announce_pairs(pairs),
            None => {
                let replacing = self.before(to, Change::Remove);
                replacing.and_then(|()| self.announce_move(from, to, source.id, false))
            }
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

    /// Each path that the rename takes away, folders first. `None` if it is to be recorded as a move.
    fn pairs_for(&self, from: &Path, to: &Path, source: &State) -> Option<Vec<Pair>> {
        let is_kept = |path: &Path| self.entries.get(path).is_some_and(|entry| entry.is_whole);
        if source.is_file() && source.size > MAX_COPIED_BYTES && !is_kept(from) {
            return None;
        }

        let mut paths = Vec::new();
        for found in Walk::new(from) {
            let (path, _) = found.ok()?;
            if source.is_folder() && self.entries.get(&path)?.before.is_some() {
                return None;
            }
            paths.push(path);
        }

        let pair = |path: PathBuf| Pair {
            to: moved(&path, from, to),
            held: self.entries.get(&path).and_then(Entry::held),
            from: path,
        };
        Some(paths.into_iter().map(pair).collect())
    }

    fn announce_pairs(&mut self, pairs: Vec<Pair>) -> Result<Recorded, JournalError> {
        // This is the order in which they would be removed and made one by one.
        for pair in pairs.iter().rev() {
            self.before(&pair.from, Change::RenameAway)?;
        }
        for pair in &pairs {
            self.before(&pair.to, Change::Remove)?;
        }
        Ok(Recorded::Pairs(pairs))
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
            Recorded::Pairs(pairs) => pairs.iter().rev().for_each(|pair| self.after_pair(pair)),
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
        swap_below(&mut self.entries, from, to);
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
