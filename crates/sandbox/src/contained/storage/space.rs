//! Bounds the files of a running sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::trees::{remove_tree, size_of};
use super::{GIB, MAX_GIB, Storage};
use crate::confine::folder_entries;

/// With less free space than this, the files may take only as much as this.
const LOW_SPACE: u64 = GIB;

/// They are measured, which is slow, each time that the disk has lost this much free space.
const MEASURING_STEP: u64 = GIB / 2;
const SPACE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Notices when a running sandbox's files outgrow their limit.
///
/// An ordinary user cannot set a quota on a folder, so it watches the disk's free space.
pub(in crate::contained) struct SpaceGuard {
    storage: Storage,
    temporary_folders: Mutex<BTreeSet<PathBuf>>,
    /// The most free space that there has been since the last measuring.
    most_free: Mutex<u64>,
}

impl SpaceGuard {
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            temporary_folders: Mutex::default(),
            most_free: Mutex::new(0),
        }
    }

    /// Counts a command's `/tmp` too.
    pub fn include(&self, temporary: &Path) {
        self.temporary_folders.lock().insert(temporary.to_owned());
    }

    /// Waits for one interval, and tells whether the files are then past their limit.
    pub async fn is_exceeded_after_a_while(self: &Arc<Self>) -> bool {
        self.note_free_space();
        tokio::time::sleep(SPACE_CHECK_INTERVAL).await;

        let free = self.note_free_space();

        if *self.most_free.lock() - free < MEASURING_STEP {
            return false;
        }
        *self.most_free.lock() = free;

        let guard = Arc::clone(self);
        let measuring = tokio::task::spawn_blocking(move || guard.is_exceeded());

        measuring.await.unwrap_or(false)
    }

    /// Empties the temporary folders now. If that is not enough, the next sandbox discards the
    /// rest, which is mounted until then.
    pub async fn make_room(self: &Arc<Self>) {
        let guard = Arc::clone(self);

        let emptying = tokio::task::spawn_blocking(move || {
            let mut folders = guard.temporary_folders.lock().clone();
            folders.insert(guard.storage.var_tmp());

            for folder in folders {
                folder_entries(&folder)
                    .iter()
                    .for_each(|entry| remove_tree(entry));
            }

            if guard.is_exceeded() {
                guard.storage.order_discard();
            }
        });

        let _ = emptying.await;
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = self.storage.discardable_parts().to_vec();
        folders.extend(self.temporary_folders.lock().iter().cloned());

        folders
    }

    /// The folders may lie on different disks, and only changes in the sum matter.
    fn note_free_space(&self) -> u64 {
        let mut disks = self.temporary_folders.lock().clone();
        disks.insert(self.storage.home());
        let free: u64 = disks.iter().filter_map(|folder| free_space(folder)).sum();

        let mut most_free = self.most_free.lock();
        *most_free = free.max(*most_free);

        free
    }

    fn is_exceeded(&self) -> bool {
        let folders = self.folders();
        let least_free = folders.iter().filter_map(|folder| free_space(folder)).min();

        is_too_much(size_of(&folders), least_free.unwrap_or(u64::MAX))
    }
}

fn is_too_much(size: u64, free: u64) -> bool {
    size > MAX_GIB * GIB || (free < LOW_SPACE && size > LOW_SPACE)
}

fn free_space(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;

    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
