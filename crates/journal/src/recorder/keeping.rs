//! Keeping what is at a path: by a hard link if it is to be removed, and otherwise by a copy.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::entry::{Change, Entry, Progress};
use super::recording::Recording;
use crate::disk::{self, Place};
use crate::error::JournalError;
use crate::record::{Event, Number};
use crate::state::{FileId, Kind, State};

impl Recording {
    /// Keeps as much of what is at `place` as the change needs, and returns its whole state.
    pub fn keep(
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

    /// Turns the hard links that keep this inode into copies, since it is about to be changed.
    pub fn detach(&mut self, id: FileId) -> Result<(), JournalError> {
        let inode = (id.0, id.1);

        while let Some(&number) = self.linked.get(&inode).and_then(|numbers| numbers.last()) {
            self.replace_link(number)?;
            self.linked.entry(inode).or_default().pop();
        }
        Ok(())
    }

    fn replace_link(&mut self, number: Number) -> Result<(), JournalError> {
        let kept = self.writer()?.content_path(number);
        let mut source = File::open(&kept)?;
        let now = disk::state_of(&source)?;

        // Another call has written to it already, and undo will find that call's copy.
        if !self
            .unshared
            .get(&number)
            .is_some_and(|kept| now.still_holds(kept))
        {
            return Ok(());
        }

        let writer = self.writer()?;
        let copy = kept.with_extension("new");
        let digest = writer.keep_copy(&mut source, &copy, true)?;
        fs::rename(copy, kept)?;

        writer.allowance.refund(now.size);
        if let Some(digest) = digest {
            writer.write_later(&Event::Shared(number, digest));
        }
        self.unshared.remove(&number);
        Ok(())
    }

    /// Records the time of the path's folder, before the call first changes what that holds.
    pub fn keep_folder_time(&mut self, path: &Path, place: &Place) -> Result<(), JournalError> {
        let folder = path.parent().unwrap_or(path);
        let state = place.folder_state().map_err(JournalError::about(folder))?;
        if !self.timed_folders.insert(state.id) {
            return Ok(());
        }

        // A folder that the call has made has no earlier time.
        let is_made = |entry: &Entry| {
            matches!(&entry.progress, Progress::Left(Some(left)) if left.id == state.id)
                && entry.before.is_none()
        };
        if !self.entries.get(folder).is_some_and(is_made) {
            let event = Event::folder_time(folder, &state);
            self.writer()?.write_later(&event);
        }
        Ok(())
    }

    /// The removal has failed, so the journal must not stay linked to a file that is in use.
    pub fn release_link(&mut self, path: &Path, number: Number) {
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

    pub fn kept_links(&self, device: u64, inode: u64) -> u64 {
        self.linked.get(&(device, inode)).map_or(0, Vec::len) as u64
    }
}
