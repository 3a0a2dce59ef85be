//! Keeps one broker's rename from coming between another's check and its action.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Result, retry_on_intr};

/// One broker's handle on a lock that all of a user's brokers share.
///
/// Scopes may overlap in any way, so there is one lock for every tree. It lies in byleave's folder,
/// where no confined process can take it.
pub struct TreeLock(File);

/// How much of the lock a call needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    /// The call changes nothing.
    Nothing,
    /// The call changes a file, and relies on the file's path staying as it was judged.
    Shared,
    /// The call gives an existing file a new path, or relies on no name changing at all.
    Exclusive,
}

impl TreeLock {
    /// Each broker needs a handle of its own.
    pub fn open(byleave_home: &Path) -> io::Result<Self> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(byleave_home)?;

        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(byleave_home.join("broker.lock"))?;

        Ok(Self(file))
    }

    pub(super) fn take(&self, hold: Hold) -> Result<()> {
        let operation = match hold {
            Hold::Nothing => return Ok(()),
            Hold::Shared => FlockOperation::LockShared,
            Hold::Exclusive => FlockOperation::LockExclusive,
        };

        retry_on_intr(|| flock(&self.0, operation))
    }

    pub(super) fn release(&self, hold: Hold) {
        if hold != Hold::Nothing {
            // Unlocking an open file cannot fail.
            let _ = flock(&self.0, FlockOperation::Unlock);
        }
    }
}
