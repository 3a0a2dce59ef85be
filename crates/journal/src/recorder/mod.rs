//! Recording one call's changes, each before it is made.

mod compaction;
mod entry;
mod keeping;
mod open_files;
mod recording;
mod renames;
mod sealing;
mod tools;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use self::entry::Change;
use self::recording::Recording;
pub use self::renames::Rename;
pub use self::tools::ToolCall;
use crate::error::JournalError;
use crate::journal::Journal;
use crate::record::{CallInfo, Event};

/// How often a recorder shows that it is alive while a change is under way.
pub const HEARTBEAT: Duration = Duration::from_millis(50);

/// Records one call. Its clones are the same recorder, and dropping the last one finishes it.
///
/// Every path is absolute, with no link on the way to its last name. Each `before_` method is
/// followed by [`Self::after`], whether or not the change was made. An error from one of them means
/// that the journal cannot hold the change, which must then not be made.
#[derive(Clone)]
pub struct Recorder(Arc<Owner>);

/// What a recorder's clones share. The heartbeat has the recording too, but does not keep it open.
struct Owner(Arc<Mutex<Recording>>);

impl Owner {
    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.lock().finish();
    }
}

impl Recorder {
    pub(crate) fn new(journal: Journal, info: CallInfo, undoes: Vec<String>) -> Self {
        let recording = Mutex::new(Recording::new(journal, info, undoes));
        Self(Arc::new(Owner(Arc::new(recording))))
    }

    /// The same recorder, but it keeps nothing. It is for a call that a person has approved
    /// although the journal has no room for it.
    #[must_use]
    pub fn switched_off(self) -> Self {
        self.0.lock().is_off = true;
        self
    }

    /// Something is about to be made here, or the file is about to be opened for writing.
    pub fn before_write(&self, path: &Path) -> Result<(), JournalError> {
        self.announce(|recording| recording.before(path, Change::Write))
    }

    /// Its mode, owner, times or attributes are about to change. No content is copied.
    pub fn before_metadata_change(&self, path: &Path) -> Result<(), JournalError> {
        self.announce(|recording| recording.before(path, Change::Metadata))
    }

    /// It is about to be unlinked, or removed if it is an empty folder.
    pub fn before_remove(&self, path: &Path) -> Result<(), JournalError> {
        self.announce(|recording| recording.before(path, Change::Remove))
    }

    /// Followed by [`Self::after_rename`] instead of `after`.
    pub fn before_rename(&self, from: &Path, to: &Path) -> Result<Rename, JournalError> {
        self.announce(|recording| recording.before_rename(from, to))
    }

    /// Followed by [`Self::after_rename`] instead of `after`.
    pub fn before_exchange(&self, one: &Path, other: &Path) -> Result<Rename, JournalError> {
        self.announce(|recording| recording.before_exchange(one, other))
    }

    /// Notes the state in which the call has left the path.
    pub fn after(&self, path: &Path) {
        self.0.lock().after(path);
    }

    /// Looks whether the rename has happened, and notes that.
    pub fn after_rename(&self, rename: Rename) {
        self.0.lock().after_rename(rename);
    }

    /// Instead of `after`: the call now holds this file open for writing, until [`Self::closed`].
    #[cfg(unix)]
    pub fn opened(&self, path: &Path, file: std::os::fd::BorrowedFd) {
        if let Ok(state) = crate::disk::state_of(file) {
            self.0.lock().opened(path, state.id);
        }
    }

    /// The call's last writer has closed the file that is now at this path.
    pub fn closed(&self, path: &Path) {
        self.0.lock().closed(path);
    }

    /// How many of this inode's hard links are this recorder's, for files that the call removed.
    pub fn kept_links(&self, device: u64, inode: u64) -> u64 {
        self.0.lock().kept_links(device, inode)
    }

    /// The paths that the call has changed so far, in order.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        self.0.lock().changed_files()
    }

    /// Seals the record. If that fails, the call is taken back as one that was killed.
    pub fn finish(&self) {
        self.0.lock().finish();
    }

    /// Finishes, and does what is too slow to keep a command waiting for: removed files become
    /// private copies that are stored once, and files that the call left get their digests.
    pub fn compact(&self) -> Result<(), JournalError> {
        let work = {
            let mut recording = self.0.lock();
            recording.finish();
            recording.take_compaction()
        };
        work.map_or(Ok(()), compaction::Compaction::run)
    }

    /// An undo is about to set this folder's time.
    pub(crate) fn before_time_change(&self, folder: &Path) -> Result<(), JournalError> {
        let state = crate::disk::look(folder).map_err(JournalError::about(folder))?;
        match state {
            Some(state) => self.note(&Event::folder_time(folder, &state)),
            None => Ok(()),
        }
    }

    /// Adds one of an undo's own events to the record.
    pub(crate) fn note(&self, event: &Event) -> Result<(), JournalError> {
        self.0.lock().writer()?.write_later(event);
        Ok(())
    }

    fn announce<T: Default>(
        &self,
        announce: impl FnOnce(&mut Recording) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        let mut recording = self.0.lock();

        if recording.is_off {
            return Ok(T::default());
        }
        if !recording.has_heartbeat {
            let watched = Arc::clone(&self.0.0);
            thread::Builder::new().spawn(move || keep_beating(&watched))?;
            recording.has_heartbeat = true;
        }

        let announced = announce(&mut recording)?;
        recording.flush()?;
        Ok(announced)
    }
}

fn keep_beating(recording: &Mutex<Recording>) {
    loop {
        thread::sleep(HEARTBEAT);

        let mut recording = recording.lock();
        if recording.is_finished {
            return;
        }
        let unsynced = recording.beat();

        // The call goes on while the disk catches up.
        drop(recording);
        if let Some(unsynced) = unsynced {
            let _ = unsynced.sync();
        }
    }
}
