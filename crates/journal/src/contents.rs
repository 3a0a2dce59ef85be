//! Files' earlier contents, each stored once.
//!
//! `objects/DIGEST` is a hard link to the same inode as each call's own name for that content. An
//! object with no other link is therefore unused, and no process has to keep a count.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use byleave_wire::Digest;
use sha2::{Digest as _, Sha256};

use crate::error::JournalError;
use crate::journal::Journal;
use crate::room::{Allowance, in_blocks};
use crate::{disk, private};

/// A content that has been put in a call's folder.
pub struct Stored {
    /// `None` if the file was written to while it was read.
    pub digest: Option<Digest>,
    /// The new copy, which is not yet on stable storage. `None` if the journal had that content.
    pub copy: Option<File>,
}

pub fn digest_of(content: impl Read) -> io::Result<Digest> {
    let mut reader = BufReader::with_capacity(64 << 10, content);
    let mut hasher = Sha256::new();

    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(Digest(hasher.finalize().into()));
        }

        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// Stores the content of `source` under the new name `target`.
pub fn store(
    journal: &Journal,
    allowance: &mut Allowance,
    source: &mut File,
    target: &Path,
) -> Result<Stored, JournalError> {
    let before = disk::state_of(&*source)?;
    if !before.is_file() {
        return Err(io::Error::other("a file was replaced while it was being kept").into());
    }
    journal.limits.check_size(before.size)?;

    let digest = digest_of(source.take(before.size))?;
    if fs::hard_link(journal.object(&digest), target).is_ok() {
        return Ok(Stored {
            digest: Some(digest),
            copy: None,
        });
    }

    allowance.spend(journal, in_blocks(before.size))?;
    source.rewind()?;
    let copy = copy_to(source, before.size, target)?;

    let after = disk::state_of(&*source)?;
    let is_steady = after.changed == before.changed && after.is_untouched_since(&before);
    Ok(Stored {
        digest: is_steady.then_some(digest),
        copy: Some(copy),
    })
}

/// Lets other calls use a copy, which must be on stable storage.
pub fn share(journal: &Journal, digest: &Digest, copy: &Path) {
    // If another process was first, or there are no hard links here, the call keeps its own copy.
    let _ = fs::hard_link(copy, journal.object(digest));
}

fn copy_to(source: &mut File, size: u64, target: &Path) -> io::Result<File> {
    let mut copy = private::create_file(target)?;

    // On Linux this is `copy_file_range`, which shares the blocks where the file system can.
    if let Err(error) = io::copy(&mut source.take(size), &mut copy) {
        fs::remove_file(target)?;
        return Err(error);
    }
    Ok(copy)
}
