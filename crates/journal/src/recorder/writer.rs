//! A call's folder in the journal, while it is written.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use byleave_wire::{Digest, random_id};
use serde::Serialize;

use crate::contents;
use crate::disk::Place;
use crate::error::JournalError;
use crate::journal::Journal;
use crate::private;
use crate::record::{Event, Header, Number, RECORD_FILE, RUNNING_FILE};
use crate::room::{Allowance, BLOCK, in_blocks};

/// The longest that a record of removals waits to be put on stable storage.
const SYNC_EVERY: Duration = Duration::from_secs(1);

pub struct Writer {
    pub journal: Journal,
    pub folder: PathBuf,
    pub allowance: Allowance,
    record: File,
    /// The record's length up to its last whole line.
    length: u64,
    /// Lines that are not written yet.
    pending: Vec<u8>,
    /// The bytes of lines for which no room was asked.
    overdrawn: u64,
    running: Option<File>,
    /// Whether earlier content is about to be overwritten, so that the next flush must be synced.
    must_sync: bool,
    is_way_synced: bool,
    /// Since when the record has held something that should not be lost to a power cut.
    unsynced_since: Option<Instant>,
}

/// What has to be synced, so that it can be done without the recorder's lock.
pub struct Unsynced(PathBuf);

impl Writer {
    pub fn create(journal: &Journal, header: &Header) -> Result<Self, JournalError> {
        let session = journal.session(&header.info);
        let folder = session.join(random_id());
        private::create_folder(&journal.objects())?;

        let (record, running) = journal.holding_sessions(|| {
            private::create_folder(&folder)?;
            let running = private::create_file(&folder.join(RUNNING_FILE))?;
            running.lock()?;
            Ok((private::create_file(&folder.join(RECORD_FILE))?, running))
        })?;

        let mut writer = Self {
            journal: journal.clone(),
            folder,
            allowance: Allowance::default(),
            record,
            length: 0,
            pending: Vec::new(),
            // The record's last block is never full.
            overdrawn: BLOCK,
            running: Some(running),
            must_sync: false,
            is_way_synced: false,
            unsynced_since: None,
        };
        writer.overdrawn += writer.add_line(header);
        writer.flush()?;
        Ok(writer)
    }

    pub fn content_path(&self, number: Number) -> PathBuf {
        self.folder.join(number.to_string())
    }

    /// Adds an event that announces a change, if there is room for it.
    pub fn write_ahead(&mut self, event: &Event) -> Result<(), JournalError> {
        let start = self.pending.len();
        let length = self.add_line(event);

        let spent = self.allowance.spend(&self.journal, length);
        if spent.is_err() {
            self.pending.truncate(start);
        }
        spent
    }

    /// Adds an event that tells what has happened. Undo is safe without it, so it can wait.
    pub fn write_later(&mut self, event: &Event) {
        self.overdrawn += self.add_line(event);
    }

    fn add_line(&mut self, value: &impl Serialize) -> u64 {
        let start = self.pending.len();
        // Writing to memory does not fail, and each of these types has a form in JSON.
        let _ = serde_json::to_writer(&mut self.pending, value);
        self.pending.push(b'\n');
        (self.pending.len() - start) as u64
    }

    /// After this, the events survive the process.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Err(error) = self.record.write_all(&self.pending) {
            // Half a line would spoil the next.
            self.record.set_len(self.length)?;
            self.record.seek(SeekFrom::Start(self.length))?;
            return Err(error);
        }
        self.length += self.pending.len() as u64;
        self.pending.clear();

        if self.must_sync {
            self.record.sync_data()?;
            private::sync_folder(&self.folder)?;
            self.sync_way_to_folder()?;
            self.must_sync = false;
            self.unsynced_since = None;
        }
        Ok(())
    }

    /// The call's folder may be new, and so may those above it.
    fn sync_way_to_folder(&mut self) -> io::Result<()> {
        if !self.is_way_synced {
            for folder in self.folder.ancestors().skip(1).take(3) {
                private::sync_folder(folder)?;
            }
        }
        self.is_way_synced = true;
        Ok(())
    }

    /// Keeps a file's content as a copy. `is_at_stake` says that no other copy will be left.
    pub fn keep_copy(
        &mut self,
        source: &mut File,
        target: &Path,
        is_at_stake: bool,
    ) -> Result<Option<Digest>, JournalError> {
        let stored = contents::store(&self.journal, &mut self.allowance, source, target)?;
        self.must_sync |= is_at_stake;
        self.sync_soon();

        if is_at_stake && let Some(copy) = stored.copy {
            copy.sync_all()?;
            if let Some(digest) = &stored.digest {
                contents::share(&self.journal, digest, target);
            }
        }
        Ok(stored.digest)
    }

    /// Keeps a file that is about to be removed, by a hard link. Returns whether that is possible.
    pub fn keep_link(
        &mut self,
        place: &Place,
        size: u64,
        target: &Path,
    ) -> Result<bool, JournalError> {
        self.allowance.spend(&self.journal, in_blocks(size))?;

        let is_linked = place.link_into(target).is_ok();
        if !is_linked {
            self.allowance.refund(size);
        }
        self.sync_soon();
        Ok(is_linked)
    }

    pub fn sync_soon(&mut self) {
        self.unsynced_since.get_or_insert_with(Instant::now);
    }

    /// Hands over the job of syncing, if it is due.
    pub fn take_unsynced(&mut self) -> Option<Unsynced> {
        self.unsynced_since
            .take_if(|since| since.elapsed() >= SYNC_EVERY)?;
        Some(Unsynced(self.folder.clone()))
    }

    /// Shows that the call was still being recorded at this moment.
    pub fn show_life(&self) -> io::Result<()> {
        match &self.running {
            Some(running) => running.set_modified(SystemTime::now()),
            None => Ok(()),
        }
    }

    /// Writes the last events, and gives back the room that was not used.
    pub fn close(&mut self) -> io::Result<()> {
        self.must_sync |= self.unsynced_since.is_some();
        self.flush()?;

        if self.running.take().is_some() {
            fs::remove_file(self.folder.join(RUNNING_FILE))?;
        }
        let overdrawn = std::mem::take(&mut self.overdrawn);
        self.allowance.close(&self.journal, overdrawn)
    }

    /// Removes the folder of a call that turned out to change nothing.
    pub fn discard(mut self) -> io::Result<()> {
        self.unsynced_since = None;
        self.close()?;
        drop(self.record);

        let freed = self.journal.remove_call(&self.folder, None)?;
        self.allowance.refund(freed);
        self.allowance.close(&self.journal, 0)
    }
}

impl Unsynced {
    pub fn sync(self) -> io::Result<()> {
        let record = private::options().open(self.0.join(RECORD_FILE))?;
        record.sync_data()?;
        private::sync_folder(&self.0)
    }
}
