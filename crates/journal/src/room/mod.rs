//! Keeping the journal within its limits of size and age.
//!
//! The file `usage` holds the number of bytes in use, so that nobody has to add them up.

mod eviction;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::disk::{self, Place, Walk};
use crate::error::JournalError;
use crate::journal::Journal;
use crate::private;

/// A recorder takes room in pieces of this size, so that it seldom needs the lock.
const PIECE: u64 = 256 << 10;

/// With less room than this, or than a hundredth of its limit, the journal counts as full.
const HEADROOM: u64 = 10_000_000;

pub const BLOCK: u64 = 4096;

/// About what one entry adds to a record.
const ENTRY_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// A session is dropped this long after its last change.
    pub age: Duration,
    pub bytes: u64,
}

impl Limits {
    /// Refuses what would not fit in an empty journal, before anything is read or dropped for it.
    pub(crate) fn check_size(&self, bytes: u64) -> Result<(), JournalError> {
        if bytes > self.bytes {
            return Err(JournalError::Full);
        }
        Ok(())
    }
}

/// The room that a file of this size takes on a usual disk.
pub fn in_blocks(size: u64) -> u64 {
    size.div_ceil(BLOCK).saturating_mul(BLOCK)
}

/// The room that one recorder has taken and not yet used.
#[derive(Default)]
pub struct Allowance {
    unused: u64,
}

impl Allowance {
    pub fn spend(&mut self, journal: &Journal, bytes: u64) -> Result<(), JournalError> {
        if bytes > self.unused {
            let needed = bytes - self.unused;
            let mut usage = journal.make_room(needed)?;

            // Near the limit, one recorder must not sit on what is left.
            let spare = journal.limits.bytes.saturating_sub(usage.bytes + needed);
            let taken = needed + PIECE.min(spare / 16);
            usage.set(usage.bytes + taken)?;
            self.unused += taken;
        }

        self.unused -= bytes;
        Ok(())
    }

    /// Takes back the room of a file of this size.
    pub fn refund(&mut self, size: u64) {
        self.unused += in_blocks(size);
    }

    /// Settles up. `overdrawn` is what had to be written without asking.
    pub fn close(&mut self, journal: &Journal, overdrawn: u64) -> io::Result<()> {
        let mut usage = Usage::lock(journal)?;
        let unused = std::mem::take(&mut self.unused);
        usage.set((usage.bytes + overdrawn).saturating_sub(unused))
    }
}

/// The file `usage`, locked.
struct Usage {
    file: File,
    bytes: u64,
}

impl Usage {
    fn lock(journal: &Journal) -> io::Result<Self> {
        private::create_folder(&journal.root)?;
        let path = journal.root.join("usage");
        let mut file = private::options().create(true).open(path)?;
        file.lock()?;

        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let bytes = String::from_utf8_lossy(&text).trim().parse().unwrap_or(0);
        Ok(Self { file, bytes })
    }

    fn set(&mut self, bytes: u64) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(format!("{bytes:20}\n").as_bytes())?;
        self.bytes = bytes;
        Ok(())
    }
}

impl Journal {
    /// Checks that the journal can keep the files at these paths, and with `deletes` all that the
    /// folders among them hold. With no paths, it checks that the journal is not full.
    pub fn has_room_for(&self, paths: &[PathBuf], deletes: bool) -> Result<(), JournalError> {
        let mut needed = (self.limits.bytes / 100).min(HEADROOM);

        for path in paths {
            let about = JournalError::about(path);
            let Some(state) = disk::look(path).map_err(&about)? else {
                continue;
            };

            if state.is_file() {
                let place = Place::find(path).map_err(&about)?;
                place
                    .map(|place| place.open_to_read())
                    .transpose()
                    .map_err(&about)?;
            }

            if !state.is_folder() {
                needed += ENTRY_BYTES + in_blocks(state.size);
            } else if deletes {
                for found in Walk::new(path) {
                    needed += ENTRY_BYTES + in_blocks(found.map_err(&about)?.1.size);
                    self.limits.check_size(needed)?;
                }
            }
        }

        self.limits.check_size(needed)?;
        if self.root.exists() {
            self.make_room(needed)?;
        }
        Ok(())
    }

    /// Drops old sessions until `needed` more bytes fit, and returns with the count locked.
    fn make_room(&self, needed: u64) -> Result<Usage, JournalError> {
        self.limits.check_size(needed)?;

        loop {
            let usage = Usage::lock(self)?;
            if usage.bytes.saturating_add(needed) <= self.limits.bytes {
                return Ok(usage);
            }
            drop(usage);

            if !self.evict_oldest()? {
                return Err(JournalError::Full);
            }
        }
    }
}
