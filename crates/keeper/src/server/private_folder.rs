//! The folder that holds a sandbox's private home and its layers over caches.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use byleave_policy::Dirs;
use byleave_wire::Digest;

use crate::address::create_private_folder;

/// A folder that is this keeper's alone for as long as the value lives.
pub struct PrivateFolder {
    pub path: PathBuf,
    _lock: File,
}

impl PrivateFolder {
    /// Takes the folder that the last keeper of this project and agent used.
    ///
    /// After an upgrade the old keeper may still run a server there. The new one then takes another.
    pub fn claim(dirs: &Dirs, agent: Option<&str>) -> io::Result<Self> {
        let project = dirs.cwd.as_os_str().as_encoded_bytes();
        let digest = Digest::of_parts([project, agent.unwrap_or_default().as_bytes()]);

        let mut slot = 0;
        loop {
            let path = dirs.byleave_home.join(format!("contained/{digest}-{slot}"));
            create_private_folder(&path)?;
            let lock = File::create(path.join("lock"))?;

            match lock.try_lock() {
                Ok(()) => {
                    // Folders that have long been unused are pruned by this time.
                    lock.set_modified(SystemTime::now())?;
                    return Ok(Self { path, _lock: lock });
                }
                Err(TryLockError::WouldBlock) => slot += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
