//! Notices that a map file has been edited, without reading it.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::inotify::InotifyWatch;

/// Setting up inotify costs more than a few comparisons, so only a busy process does it.
const COMPARISONS_BEFORE_INOTIFY: u32 = 64;

/// File times advance in steps, so a file this young could change again and keep its time.
const FILE_TIME_RESOLUTION: Duration = Duration::from_millis(20);

/// The state of some files at one moment.
pub struct Stamps {
    files: Vec<(PathBuf, Stamp)>,
    watcher: Mutex<Watcher>,
}

#[derive(Default)]
struct Watcher {
    comparisons: u32,
    inotify: Option<InotifyWatch>,
    /// Once a change has been seen, these stamps stay outdated.
    has_changed: bool,
}

#[derive(PartialEq)]
enum Stamp {
    /// The file is missing, or the system will not describe it.
    Unavailable(ErrorKind),
    File {
        size: u64,
        modified: Option<SystemTime>,
        /// The inode, and its time of change in seconds and nanoseconds.
        inode: (u64, i64, i64),
    },
}

impl Stamps {
    /// Stamps the files. Read them afterwards, so that no edit falls between the two. It blocks.
    pub fn take(paths: &BTreeSet<PathBuf>) -> Self {
        let mut files = Vec::new();
        for path in paths {
            files.push((path.clone(), Stamp::of(path)));
        }

        // After this wait, any further edit gives the file a time other than the stamped one.
        let youngest = files.iter().filter_map(|(_, stamp)| stamp.age()).min();
        if let Some(age) = youngest {
            std::thread::sleep(FILE_TIME_RESOLUTION.saturating_sub(age));
        }

        Self {
            files,
            watcher: Mutex::default(),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    /// Whether any file has changed since it was stamped. This is asked before every call.
    pub fn have_changed(&self) -> bool {
        let mut watcher = self.watcher.lock();

        if let Some(inotify) = &watcher.inotify
            && !inotify.take_events()
        {
            return watcher.has_changed;
        }

        watcher.comparisons = watcher.comparisons.saturating_add(1);
        if watcher.comparisons == COMPARISONS_BEFORE_INOTIFY {
            watcher.inotify = InotifyWatch::new();
        }

        // The event may have been a new folder on the way to a file, which needs its own watch.
        if let Some(inotify) = &watcher.inotify
            && !inotify.watch(self.paths())
        {
            watcher.inotify = None;
        }

        watcher.has_changed |= self.differ();
        watcher.has_changed
    }

    /// Compares the stamps whatever inotify says. It misses edits on a network file system.
    pub fn compare(&self) {
        if self.differ() {
            self.watcher.lock().has_changed = true;
        }
    }

    fn differ(&self) -> bool {
        self.files
            .iter()
            .any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

impl Stamp {
    fn of(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(metadata) => Self::File {
                size: metadata.len(),
                modified: metadata.modified().ok(),
                inode: inode_of(&metadata),
            },
            Err(error) => Self::Unavailable(error.kind()),
        }
    }

    fn age(&self) -> Option<Duration> {
        match self {
            Self::File { modified, .. } => modified.as_ref()?.elapsed().ok(),
            Self::Unavailable(_) => None,
        }
    }
}

#[cfg(unix)]
fn inode_of(metadata: &Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;

    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn inode_of(_: &Metadata) -> (u64, i64, i64) {
    (0, 0, 0)
}
