//! Reads the list of tracked files from Git's index, as `gitformat-index(5)` describes it.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use super::Repository;
use crate::kinds::Facts;

/// Enough for about half a million files.
const MAX_INDEX_BYTES: u64 = 64 << 20;

/// The lengths of a SHA-1 and a SHA-256 hash. The index does not say which it holds.
const HASH_LENGTHS: [usize; 2] = [20, 32];

/// The bits of an entry's flags that hold the length of its name.
const NAME_LENGTH_BITS: u16 = 0x0fff;

/// The flag of an entry that has a second field of flags.
const EXTENDED_FLAG: u16 = 0x4000;

/// With this extension, most entries are in another file.
const SPLIT_INDEX_EXTENSION: &[u8] = b"link";

/// A file that Git tracks, and how it was when Git last looked at it.
pub struct TrackedFile {
    pub path: PathBuf,
    modified: Duration,
    /// The lowest 32 bits of its size.
    size: u32,
}

impl Repository {
    /// The files that Git tracks. `None` if the index cannot be read, so that any file may be one.
    pub fn tracked_files(&self, facts: &dyn Facts) -> Option<Vec<TrackedFile>> {
        let index = match facts.read(&self.git_folder(facts).join("index"), MAX_INDEX_BYTES) {
            Ok(index) => index,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::NotFound | ErrorKind::NotADirectory => Some(Vec::new()),
                    _ => None,
                };
            }
        };

        HASH_LENGTHS.into_iter().find_map(|hash_length| {
            let reader = Reader {
                repository: self,
                rest: &index,
                hash_length,
                name: Vec::new(),
            };
            reader.read_index()
        })
    }
}

impl TrackedFile {
    /// Whether the file may differ from what the index holds. Git makes the same test first.
    pub fn may_be_edited(&self, facts: &dyn Facts) -> bool {
        let Ok(stamp) = facts.stamp(&self.path) else {
            return true;
        };

        stamp.size != u64::from(self.size) || stamp.modified != UNIX_EPOCH + self.modified
    }
}

/// A position in an index. Each method returns `None` for data that does not fit the format.
struct Reader<'a> {
    repository: &'a Repository,
    rest: &'a [u8],
    hash_length: usize,
    /// The name of the latest entry. Version 4 gives each name as a change to the one before.
    name: Vec<u8>,
}

impl<'a> Reader<'a> {
    fn read_index(mut self) -> Option<Vec<TrackedFile>> {
        let signature = self.take(4)?;
        let version = self.take_u32()?;
        if signature != b"DIRC" || !(2..=4).contains(&version) {
            return None;
        }

        let mut files = Vec::new();
        for _ in 0..self.take_u32()? {
            files.push(self.read_entry(version)?);
        }

        // Extensions follow, and then a checksum.
        while self.rest.len() != self.hash_length {
            if self.take(4)? == SPLIT_INDEX_EXTENSION {
                return None;
            }
            let length = self.take_u32()?;
            self.take(usize::try_from(length).ok()?)?;
        }

        Some(files)
    }

    fn read_entry(&mut self, version: u32) -> Option<TrackedFile> {
        let length_before = self.rest.len();

        // The time of the last change of status.
        self.take(8)?;
        let seconds = Duration::from_secs(self.take_u32()?.into());
        let nanoseconds = Duration::from_nanos(self.take_u32()?.into());
        // The device, inode, mode, owner and group.
        self.take(20)?;
        let size = self.take_u32()?;
        self.take(self.hash_length)?;

        let flags = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        if flags & EXTENDED_FLAG != 0 {
            self.take(2)?;
        }

        self.read_name(version)?;
        let stated_length = usize::from(flags & NAME_LENGTH_BITS);
        if stated_length != self.name.len() {
            return None;
        }

        // Before version 4, an entry is padded to a multiple of eight bytes.
        if version < 4 {
            let length = length_before - self.rest.len();
            self.take(length.next_multiple_of(8) - length)?;
        }

        Some(TrackedFile {
            path: self
                .repository
                .top
                .join(&*String::from_utf8_lossy(&self.name)),
            modified: seconds + nanoseconds,
            size,
        })
    }

    fn read_name(&mut self, version: u32) -> Option<()> {
        let mut kept = 0;
        if version == 4 {
            let removed = self.take_variable_width_number()?;
            kept = self.name.len().checked_sub(removed)?;
        }

        let length = self.rest.iter().position(|byte| *byte == 0)?;
        let added = self.take(length)?;
        self.take(1)?;

        self.name.truncate(kept);
        self.name.extend_from_slice(added);
        Some(())
    }

    /// Each byte gives seven bits, and its highest bit says that another byte follows.
    fn take_variable_width_number(&mut self) -> Option<usize> {
        let mut number = 0usize;

        loop {
            let byte = *self.rest.split_off_first()?;
            number = number.checked_add(usize::from(byte & 0x7f))?;
            if byte & 0x80 == 0 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    fn take_u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }
}
