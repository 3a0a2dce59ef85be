//! The slow part of recording, which is done once the call has been answered.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{io, thread};

use byleave_wire::Digest;

use super::writer::Writer;
use crate::error::JournalError;
use crate::record::{Event, Number};
use crate::state::State;
use crate::{contents, disk};

/// How many copies are made before they are synced together, which bounds the open files.
const BATCH: usize = 128;

#[cfg(target_os = "linux")]
const NICENESS: i32 = 15;

/// A larger file is left without a digest, and is later compared by its size and time.
const MAX_DIGESTED_BYTES: u64 = 1 << 20;

pub struct Compaction {
    pub writer: Writer,
    /// The entries whose content is not yet a shared object, with the state that it should have.
    pub unshared: BTreeMap<Number, State>,
    /// The files that the call has left, and whose digests are not known.
    pub undigested: Vec<(Number, PathBuf, State)>,
}

/// A copy that is to take the place of an entry's content.
struct Replacement {
    number: Number,
    digest: Digest,
    size: u64,
    path: PathBuf,
    copy: Option<File>,
}

impl Compaction {
    pub fn run(self) -> Result<(), JournalError> {
        if self.unshared.len() + self.undigested.len() <= BATCH {
            return self.compact();
        }

        // Much work must not slow the next command. A thread cannot get its priority back.
        let yielding = thread::Builder::new().spawn(|| {
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(NICENESS);
            self.compact()
        })?;
        yielding
            .join()
            .map_err(|_| io::Error::other("compaction has failed"))?
    }

    fn compact(mut self) -> Result<(), JournalError> {
        for (number, path, left) in &self.undigested {
            if left.size <= MAX_DIGESTED_BYTES
                && let Ok(Some(whole)) = disk::look_closely(path, left)
            {
                self.writer.write_later(&Event::Examined(*number, whole));
            }
        }

        let shared = self.share_all();
        self.writer.close()?;
        shared
    }

    fn share_all(&mut self) -> Result<(), JournalError> {
        let unshared = Vec::from_iter(std::mem::take(&mut self.unshared));

        for batch in unshared.chunks(BATCH) {
            let mut replacements = Vec::new();
            for (number, state) in batch {
                replacements.extend(self.copy(*number, state));
            }

            let mut first_copies = HashMap::new();
            for replacement in replacements {
                self.replace(replacement, &mut first_copies)?;
            }
            self.writer.flush()?;
        }
        Ok(())
    }

    /// The inode itself is never shared, as some process may still have it open for writing.
    ///
    /// A content that cannot be copied, for lack of room or because it has changed, stays as it is.
    fn copy(&mut self, number: Number, state: &State) -> Option<Replacement> {
        let kept = self.writer.content_path(number);
        let mut source = File::open(&kept).ok()?;
        if !disk::state_of(&source).ok()?.still_holds(state) {
            return None;
        }

        let path = kept.with_extension("new");
        let writer = &mut self.writer;
        let stored = contents::store(&writer.journal, &mut writer.allowance, &mut source, &path);
        let stored = stored.ok()?;

        let Some(digest) = stored.digest else {
            self.drop_copy(&path, state.size);
            return None;
        };
        Some(Replacement {
            number,
            digest,
            size: state.size,
            path,
            copy: stored.copy,
        })
    }

    fn replace(
        &mut self,
        replacement: Replacement,
        first_copies: &mut HashMap<Digest, PathBuf>,
    ) -> Result<(), JournalError> {
        let Replacement {
            number,
            digest,
            size,
            path,
            ..
        } = &replacement;
        let kept = self.writer.content_path(*number);

        if let Some(copy) = &replacement.copy {
            let link = kept.with_extension("link");
            let first = first_copies.get(digest);

            if first.is_some_and(|first| fs::hard_link(first, &link).is_ok()) {
                fs::rename(link, path)?;
                self.writer.allowance.refund(*size);
            } else {
                copy.sync_all()?;
                contents::share(&self.writer.journal, digest, path);
                first_copies.insert(*digest, kept.clone());
            }
        }

        // Renaming does nothing if both names are already the one object.
        fs::rename(path, kept)?;
        if fs::remove_file(path).is_err() {
            self.writer.allowance.refund(*size);
        }
        self.writer.write_later(&Event::Shared(*number, *digest));
        Ok(())
    }

    fn drop_copy(&mut self, path: &Path, size: u64) {
        if fs::remove_file(path).is_ok() {
            self.writer.allowance.refund(size);
        }
    }
}
