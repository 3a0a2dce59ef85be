//! A project's private folder: what is where in it, and how its size is bounded.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::trees::{remove_tree, size_of};
use crate::confine::{folder_entries, with_path};

const GIB: u64 = 1 << 30;

/// The most that one project's temporary files, private home and layers may hold together.
pub(super) const MAX_GIB: u64 = 32;

/// With less free space than this, they may hold only as much as this.
const LOW_SPACE: u64 = GIB;

/// They are measured, which is slow, each time that the disk has lost this much free space.
const MEASURING_STEP: u64 = GIB / 2;
const SPACE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A project's private folder is emptied when no sandbox has used it for this long.
const MAX_IDLE_DAYS: u32 = 30;

/// The parts that commands write to, and that can be discarded.
const HOME: &str = "home";
const LAYERS: &str = "layers";
const VAR_TMP: &str = "var-tmp";

/// The file that the folder's owner locks, and touches when it starts a sandbox.
const LOCK: &str = "lock";

/// Its time is that of the last upkeep.
const UPKEEP_STAMP: &str = "upkeep";

/// While this file exists, the next sandbox starts with empty folders.
const DISCARD_ORDER: &str = "discard";

/// Holds what is being deleted.
const TRASH: &str = "trash";

/// A project's private folder. Commands control what is inside its parts, and nothing else of it.
#[derive(Clone)]
pub(super) struct Storage(PathBuf);

impl Storage {
    pub fn new(private: &Path) -> Self {
        Self(private.to_owned())
    }

    pub fn home(&self) -> PathBuf {
        self.0.join(HOME)
    }

    pub fn layers(&self) -> PathBuf {
        self.0.join(LAYERS)
    }

    pub fn var_tmp(&self) -> PathBuf {
        self.0.join(VAR_TMP)
    }

    /// The mount point of the memory that commands share.
    pub fn shared_memory(&self) -> PathBuf {
        self.0.join("shm")
    }

    /// Holds the copies of the user's settings.
    pub fn settings(&self) -> PathBuf {
        self.0.join("settings")
    }

    /// Lists the places at which views have shown real files.
    pub fn mount_points(&self) -> PathBuf {
        self.0.join("mount-points.json")
    }

    /// Makes the parts, before a sandbox starts. Slow upkeep goes on in the background.
    pub fn prepare(&self) -> io::Result<()> {
        if self.0.join(DISCARD_ORDER).exists() {
            self.move_to_trash()?;
            fs::remove_file(self.0.join(DISCARD_ORDER))?;
        }

        for part in self.discardable_parts() {
            make_private_folder(&part)?;
        }
        make_private_folder(&self.shared_memory())?;
        make_private_folder(&self.settings())?;

        let storage = self.clone();
        std::thread::Builder::new().spawn(move || storage.keep_up())?;

        Ok(())
    }

    fn discardable_parts(&self) -> [PathBuf; 3] {
        [self.home(), self.layers(), self.var_tmp()]
    }

    fn move_to_trash(&self) -> io::Result<()> {
        let trash = self.0.join(TRASH);
        make_private_folder(&trash)?;

        for part in self.discardable_parts() {
            if let Ok(metadata) = part.symlink_metadata() {
                // No other folder in the trash has the same inode.
                fs::rename(&part, trash.join(metadata.ino().to_string()))?;
            }
        }

        Ok(())
    }

    /// What fails here, or is cut short, is tried again by a later sandbox.
    fn keep_up(&self) {
        remove_tree(&self.0.join(TRASH));

        let stamp = self.0.join(UPKEEP_STAMP);

        if age_of(&stamp).is_some_and(|age| age < DAY) {
            return;
        }

        if size_of(&self.discardable_parts()) > MAX_GIB * GIB {
            self.order_discard();
        }

        for neighbour in self.0.parent().map(folder_entries).unwrap_or_default() {
            Self(neighbour).empty_if_unused();
        }

        let _ = fs::write(stamp, "done");
    }

    fn order_discard(&self) {
        let _ = fs::write(self.0.join(DISCARD_ORDER), "");
    }

    fn empty_if_unused(&self) {
        let lock = self.0.join(LOCK);

        if !age_of(&lock).is_some_and(|age| age > DAY * MAX_IDLE_DAYS) {
            return;
        }

        if let Ok(lock) = File::open(lock)
            && lock.try_lock().is_ok()
        {
            let _ = self.move_to_trash();
        }

        remove_tree(&self.0.join(TRASH));
    }
}

/// Notices when a running sandbox's files outgrow their limit.
///
/// An ordinary user cannot set a quota on a folder, so it watches the disk's free space.
pub(super) struct SpaceGuard {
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

pub(super) fn make_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();

    builder
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(with_path(path))
}

fn free_space(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;

    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn age_of(file: &Path) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}
