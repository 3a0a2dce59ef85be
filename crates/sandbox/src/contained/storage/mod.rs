//! A project's private folder: what is where in it, and how its size is bounded.

mod space;
mod trees;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::trees::{remove_tree, size_of};
use crate::confine::{folder_entries, with_path};

pub(super) use space::SpaceGuard;

const GIB: u64 = 1 << 30;

/// The most that one project's temporary files, private home and layers may hold together.
pub(super) const MAX_GIB: u64 = 32;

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

        if age_of(&lock).is_none_or(|age| age <= DAY * MAX_IDLE_DAYS) {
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

pub(super) fn make_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();

    builder
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(with_path(path))
}

fn age_of(file: &Path) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}
