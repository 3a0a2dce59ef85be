//! What a recorder knows of its call, and how each change moves that on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Change, Entry, Progress};
use super::writer::Writer;
use crate::disk::{self, Place};
use crate::error::JournalError;
use crate::expected::Expected;
use crate::journal::Journal;
use crate::paths::below;
use crate::record::{CallInfo, Event, FORMAT, Header, Number};
use crate::spelling::Name;
use crate::state::{FileId, State, Time};

pub struct Recording {
    pub journal: Journal,
    pub header: Header,
    pub writer: Option<Writer>,
    pub is_off: bool,
    pub has_heartbeat: bool,
    pub is_finished: bool,
    next_number: Number,
    /// The entry that each path's next change may go on with.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The paths changed by moves, and by entries that have been retired.
    pub changed: BTreeSet<PathBuf>,
    /// The entries and moves whose change is under way.
    pub under_way: HashSet<Number>,
    /// Files that are held open, and that the record does not yet name.
    pub newly_held: HashMap<Number, FileId>,
    /// The name under which the call has last opened each file for writing.
    pub writing_names: HashMap<FileId, PathBuf>,
    /// The names whose files are still open, though another name's entry has taken over.
    pub taken_over: HashSet<PathBuf>,
    /// For each file with several names, the entry that has last announced a write to it.
    pub last_writes: HashMap<FileId, (PathBuf, Number)>,
    /// The folders whose time is in the record.
    pub timed_folders: HashSet<FileId>,
    /// The files that have been seen with several names.
    pub shared: HashSet<FileId>,
    /// The entries whose content is kept as a hard link, by device and inode.
    pub linked: HashMap<(u64, u64), Vec<Number>>,
    /// The entries whose content is not yet a shared object, with the state that it should have.
    pub unshared: BTreeMap<Number, State>,
}

impl Recording {
    pub fn new(journal: Journal, info: CallInfo, undoes: Vec<String>) -> Self {
        Self {
            journal,
            header: Header {
                format: FORMAT,
                began: Time::now(),
                info,
                undoes,
            },
            writer: None,
            is_off: false,
            has_heartbeat: false,
            is_finished: false,
            next_number: 0,
            entries: BTreeMap::new(),
            changed: BTreeSet::new(),
            under_way: HashSet::new(),
            newly_held: HashMap::new(),
            timed_folders: HashSet::new(),
            writing_names: HashMap::new(),
            taken_over: HashSet::new(),
            last_writes: HashMap::new(),
            shared: HashSet::new(),
            linked: HashMap::new(),
            unshared: BTreeMap::new(),
        }
    }

    /// The call's folder in the journal, which is made when it is first needed.
    pub fn writer(&mut self) -> Result<&mut Writer, JournalError> {
        if self.is_finished {
            return Err(JournalError::Finished);
        }

        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => Writer::create(&self.journal, &self.header)?,
        };
        Ok(self.writer.insert(writer))
    }

    pub fn write_later(&mut self, event: &Event) {
        if let Some(writer) = &mut self.writer {
            writer.write_later(event);
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.as_mut().map_or(Ok(()), Writer::flush)
    }

    pub fn take_number(&mut self) -> Number {
        self.next_number += 1;
        self.next_number
    }

    /// Announces a change, in the path's entry or in a new one.
    pub fn before(&mut self, path: &Path, change: Change) -> Result<(), JournalError> {
        let about = JournalError::about(path);
        let place = Place::find(path).map_err(&about)?;
        let Some(place) = place else {
            return self.announce(path, change, None);
        };
        self.keep_folder_time(path, &place)?;

        let mut now = place.state().map_err(&about)?;
        if let Some(shared) = now.as_ref().filter(|now| now.is_shared()) {
            self.shared.insert(shared.id);

            match (change, self.other_open_name(shared.id, path)) {
                // That name's entry has the earlier metadata, and will see the last.
                (Change::Metadata, Some(_)) => return Ok(()),
                (Change::Write, Some(other)) => self.take_over(other, shared),
                _ => {}
            }

            if matches!(change, Change::Write | Change::Metadata) {
                self.detach(shared.id)?;
                now = place.state().map_err(&about)?;
            }
        }

        let shared = now.as_ref().filter(|now| now.is_shared()).map(|now| now.id);
        self.announce(path, change, now.map(|now| (place, now)))?;

        if let (Change::Write, Some(id), Some(entry)) = (change, shared, self.entries.get(path)) {
            self.last_writes.insert(id, (path.to_owned(), entry.number));
        }
        Ok(())
    }

    fn announce(
        &mut self,
        path: &Path,
        change: Change,
        found: Option<(Place, State)>,
    ) -> Result<(), JournalError> {
        let now = found.as_ref().map(|(_, state)| state);

        match self.entries.get(path) {
            Some(entry) if entry.covers(change, now) => self.reopen(path, change),
            _ => self.start_entry(path, change, found),
        }
    }

    fn reopen(&mut self, path: &Path, change: Change) -> Result<(), JournalError> {
        let Some(entry) = self.entries.get_mut(path) else {
            return Ok(());
        };

        let keeps_name = matches!(change, Change::Write | Change::Metadata);
        if keeps_name && matches!(entry.progress, Progress::Held(_)) {
            return Ok(());
        }

        let number = entry.number;
        entry.progress = Progress::Changing;
        self.under_way.insert(number);
        self.newly_held.remove(&number);
        self.writer()?.write_later(&Event::Reopened(number));
        Ok(())
    }

    /// `found` is what is at the path, if anything is.
    pub fn start_entry(
        &mut self,
        path: &Path,
        change: Change,
        found: Option<(Place, State)>,
    ) -> Result<(), JournalError> {
        let number = self.take_number();
        let is_file = found.as_ref().is_some_and(|(_, state)| state.is_file());

        let before = match found {
            Some((place, state)) => Some(self.keep(path, &place, state, change, number)?),
            None => None,
        };

        self.settle(path);
        self.writer()?.write_ahead(&Event::Entry {
            number,
            at: Time::now(),
            path: Name::of(path),
            before: before.clone(),
        })?;

        self.retire(path);
        self.under_way.insert(number);
        let entry = Entry {
            number,
            before,
            is_whole: !is_file || change != Change::Metadata,
            progress: Progress::Changing,
        };
        self.entries.insert(path.to_owned(), entry);
        Ok(())
    }

    pub fn after(&mut self, path: &Path) {
        let Some(entry) = self.entries.get(path) else {
            return;
        };
        if !matches!(entry.progress, Progress::Changing) {
            return;
        }

        // If it cannot be looked at, undo goes by the time at which the call ended.
        if let Ok(now) = disk::look(path) {
            self.leave(path, now);
        }
    }

    /// Ends a change that is under way at this path, with what is there now.
    pub fn settle(&mut self, path: &Path) {
        let Some(entry) = self.entries.get(path) else {
            return;
        };
        let number = entry.number;

        match (entry.progress.clone(), disk::look(path)) {
            (Progress::Held(id), Ok(Some(now))) if now.id == id => self.leave(path, Some(now)),
            // Someone else has replaced or removed it, and what is there is not the call's.
            (Progress::Held(id), _) => {
                self.write_later(&Event::Held(number, id));
                self.retire(path);
            }
            (Progress::Changing, Ok(now)) => self.leave(path, now),
            _ => {}
        }
    }

    /// Notes `now` as the state in which the call has left the path.
    pub fn leave(&mut self, path: &Path, now: Option<State>) {
        let Some(entry) = self.entries.get_mut(path) else {
            return;
        };

        let number = entry.number;
        let was_folder = entry.before.as_ref().is_some_and(State::is_folder);
        let was_linked = self.unshared.get(&number).is_some_and(|kept| {
            kept.digest.is_none() && now.as_ref().is_some_and(|now| now.id == kept.id)
        });
        let is_gone = now.is_none();

        entry.progress = Progress::Left(now.clone());
        self.under_way.remove(&number);
        self.newly_held.remove(&number);
        self.write_later(&Event::Left(number, Time::now(), now));

        if was_linked {
            self.release_link(path, number);
        }
        if was_folder && is_gone {
            self.retire_below(path);
        }
    }

    pub fn expect(&mut self, path: &Path, expected: Expected) -> Result<(), JournalError> {
        self.before(path, Change::Write)?;

        if let Some(entry) = self.entries.get_mut(path) {
            let number = entry.number;
            entry.progress = Progress::Expected;
            self.under_way.remove(&number);
            self.write_later(&Event::Expected(number, expected));
        }
        Ok(())
    }

    /// Makes the path's next change start a new entry.
    pub fn retire(&mut self, path: &Path) {
        let Some(entry) = self.entries.remove(path) else {
            return;
        };

        self.under_way.remove(&entry.number);
        if entry.is_a_change() {
            self.changed.insert(path.to_owned());
        }
    }

    pub fn retire_below(&mut self, folder: &Path) {
        let paths: Vec<PathBuf> = below(&self.entries, folder)
            .map(|(path, _)| path.clone())
            .collect();
        for path in paths {
            self.retire(&path);
        }
    }
}
