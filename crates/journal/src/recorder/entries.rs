//! Deciding what each change needs to have kept.
//!
//! An entry is one path's way from the state in which the call found it to the state in which the
//! call left it. However often the call changes the path, it needs a new entry only if someone else
//! has been there in between, or if the entry does not keep enough.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::writer::Writer;
use crate::disk::{self, Place};
use crate::error::JournalError;
use crate::expected::Expected;
use crate::journal::Journal;
use crate::record::{CallInfo, Event, FORMAT, Header, Number};
use crate::spelling::Name;
use crate::state::{FileId, Kind, State, Time, is_a_change, is_untouched};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Write,
    Metadata,
    Remove,
    /// The file is about to lose this name and get another.
    RenameAway,
}

pub struct Entry {
    pub number: Number,
    pub before: Option<State>,
    /// False if only the file's metadata was kept.
    pub is_whole: bool,
    pub progress: Progress,
}

#[derive(Clone)]
pub enum Progress {
    Changing,
    /// The call holds this file open for writing.
    Held(FileId),
    Left(Option<State>),
    Expected,
}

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
    /// The folders whose time is in the record.
    pub timed_folders: HashSet<PathBuf>,
    /// The entries whose content is kept as a hard link, by device and inode.
    pub linked: HashMap<(u64, u64), Vec<Number>>,
    /// The entries whose content is not yet a shared object, with the state that it should have.
    pub unshared: BTreeMap<Number, State>,
}

impl Entry {
    /// Whether the call has left the path other than it found it, or may yet.
    pub fn is_a_change(&self) -> bool {
        let Progress::Left(left) = &self.progress else {
            return true;
        };

        is_a_change(self.before.as_ref(), left.as_ref())
    }

    /// Whether this entry also covers the next change to what is there `now`.
    fn covers(&self, change: Change, now: Option<&State>) -> bool {
        let Some(now) = now else {
            // A new entry for a free name costs no more than going on with this one.
            return matches!(self.progress, Progress::Changing);
        };
        let was_shared = matches!(&self.progress, Progress::Left(Some(left)) if left.is_shared());
        if now.is_shared() || was_shared {
            return self.covers_shared(change, now);
        }

        let is_as_left = match &self.progress {
            Progress::Changing | Progress::Expected => true,
            Progress::Held(id) => now.id == *id,
            // Only the time of change shows someone else's new attribute.
            Progress::Left(Some(left)) if change == Change::Metadata => {
                now.is_untouched_since(left) && now.changed == left.changed
            }
            Progress::Left(left) => is_untouched(left.as_ref(), Some(now)),
        };
        let keeps_enough = match change {
            Change::Metadata => true,
            Change::Write => self.is_whole,
            // Undo must put back a removed folder before what it held, and so needs a later entry.
            Change::Remove | Change::RenameAway => self.is_whole && !now.is_folder(),
        };
        is_as_left && keeps_enough
    }

    /// A change to a file with several names outlasts this name, so undo needs the inode's state
    /// from before that change, whoever made the name.
    fn covers_shared(&self, change: Change, now: &State) -> bool {
        let keeps_name = matches!(change, Change::Write | Change::Metadata);
        let has_inode = self
            .before
            .as_ref()
            .is_some_and(|before| before.id == now.id);

        match &self.progress {
            Progress::Held(id) => now.id == *id && keeps_name,
            Progress::Changing | Progress::Expected => self.is_whole,
            Progress::Left(Some(left)) if keeps_name => {
                let keeps_enough = has_inode && (self.is_whole || change == Change::Metadata);
                keeps_enough && now.is_untouched_since(left) && now.changed == left.changed
            }
            // The call has only given the file this name, and now takes it away again.
            Progress::Left(Some(left)) => self.before.is_none() && now.is_untouched_since(left),
            Progress::Left(None) => false,
        }
    }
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
            linked: HashMap::new(),
            unshared: BTreeMap::new(),
        }
    }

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

    pub fn before(&mut self, path: &Path, change: Change) -> Result<(), JournalError> {
        let about = JournalError::about(path);
        let place = Place::find(path).map_err(&about)?;
        let now = match &place {
            Some(place) => place.state().map_err(&about)?,
            None => None,
        };

        if let Some(place) = &place {
            self.keep_folder_time(path, place)?;
        }
        if let Some(now) = now.as_ref().filter(|_| change == Change::Write) {
            self.detach(now.id)?;
        }

        match self.entries.get(path) {
            Some(entry) if entry.covers(change, now.as_ref()) => self.reopen(path, change),
            _ => self.start_entry(path, change, place.zip(now)),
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

        self.closed(path);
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

    /// Keeps as much of what is at `place` as the change needs, and returns its whole state.
    fn keep(
        &mut self,
        path: &Path,
        place: &Place,
        mut state: State,
        change: Change,
        number: Number,
    ) -> Result<State, JournalError> {
        let about = JournalError::about(path);
        if state.kind == Kind::Device {
            return Err(about(io::Error::other("it is a device")));
        }

        state.attributes = place.attributes(&state).map_err(&about)?;
        let writer = self.writer()?;
        writer.sync_soon();
        if !state.is_file() || change == Change::Metadata {
            return Ok(state);
        }

        let target = writer.content_path(number);
        if change == Change::Remove && writer.keep_link(place, state.size, &target)? {
            let inode = (state.id.0, state.id.1);
            self.linked.entry(inode).or_default().push(number);
            self.unshared.insert(number, state.clone());
            return Ok(state);
        }

        let is_at_stake = change != Change::RenameAway;
        let mut source = place.open_to_read().map_err(&about)?;
        state.digest = writer.keep_copy(&mut source, &target, is_at_stake)?;
        if !is_at_stake {
            self.unshared.insert(number, state.clone());
        }
        Ok(state)
    }

    /// Turns the hard links that keep this inode into copies, since it is about to be written to.
    fn detach(&mut self, id: FileId) -> Result<(), JournalError> {
        let inode = (id.0, id.1);

        while let Some(&number) = self.linked.get(&inode).and_then(|numbers| numbers.last()) {
            let writer = self.writer()?;
            let kept = writer.content_path(number);
            let copy = kept.with_extension("new");

            let mut source = File::open(&kept)?;
            let digest = writer.keep_copy(&mut source, &copy, true)?;
            fs::rename(copy, kept)?;
            writer.allowance.refund(source.metadata()?.len());
            if let Some(digest) = digest {
                writer.write_later(&Event::Shared(number, digest));
            }

            self.unshared.remove(&number);
            self.linked.entry(inode).or_default().pop();
        }
        Ok(())
    }

    pub fn keep_folder_time(&mut self, path: &Path, place: &Place) -> Result<(), JournalError> {
        let folder = path.parent().unwrap_or(path);
        if self.timed_folders.contains(folder) {
            return Ok(());
        }

        // A folder that the call has made has no earlier time.
        let entry = self.entries.get(folder);
        if entry.is_none_or(|entry| entry.before.is_some()) {
            let state = place.folder_state().map_err(JournalError::about(folder))?;
            let event = Event::FolderTime(Name::of(folder), state.modified);
            self.writer()?.write_later(&event);
        }
        self.timed_folders.insert(folder.to_owned());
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

    pub fn opened(&mut self, path: &Path, id: FileId) {
        if let Some(entry) = self.entries.get_mut(path) {
            entry.progress = Progress::Held(id);
            self.newly_held.insert(entry.number, id);
        }
    }

    pub fn closed(&mut self, path: &Path) {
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

    /// The removal has failed, so the journal must not stay linked to a file that is in use.
    fn release_link(&mut self, path: &Path, number: Number) {
        let (Some(kept), Some(writer)) = (self.unshared.remove(&number), &mut self.writer) else {
            return;
        };

        if fs::remove_file(writer.content_path(number)).is_ok() {
            writer.allowance.refund(kept.size);
        }
        if let Some(numbers) = self.linked.get_mut(&(kept.id.0, kept.id.1)) {
            numbers.retain(|other| *other != number);
        }
        self.entries.remove(path);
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
        for path in self.entries_below(folder) {
            self.retire(&path);
        }
    }

    pub fn entries_below(&self, folder: &Path) -> Vec<PathBuf> {
        let below = crate::paths::below(&self.entries, folder);
        below.map(|(path, _)| path.clone()).collect()
    }

    pub fn kept_links(&self, device: u64, inode: u64) -> u64 {
        self.linked.get(&(device, inode)).map_or(0, Vec::len) as u64
    }
}
