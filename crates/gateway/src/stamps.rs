//! Notices that a map file has been edited, without reading it.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// Calls this close together share one look at the files.
const SHARED_LOOK: Duration = Duration::from_micros(100);
/// A file changed this recently could change again and keep its time.
const CLOCK_STEP: Duration = Duration::from_millis(20);

pub struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    trusted: bool,
    last_unchanged: Mutex<Option<Instant>>,
}

#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    inode_and_change: (u64, i64, i64),
}

impl Stamps {
    /// Take them before reading the files.
    pub fn take(paths: impl Iterator<Item = PathBuf>) -> Self {
        let files: Vec<_> = paths.map(|path| (path.clone(), Stamp::of(&path))).collect();
        let mut ages = files.iter().filter_map(|(_, stamp)| stamp.as_ref()?.modified?.elapsed().ok());
        Self { trusted: ages.all(|age| age > CLOCK_STEP), files, last_unchanged: Mutex::default() }
    }

    /// Adds files that turned out to matter. They were read before they were stamped, so look again.
    pub fn require(&mut self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths {
            if !self.paths().any(|known| known == path) {
                self.files.push((path, None));
                self.trusted = false;
            }
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    pub fn changed(&self) -> bool {
        let now = Instant::now();
        let mut last_unchanged = self.last_unchanged.lock();
        if last_unchanged.is_some_and(|last| now - last < SHARED_LOOK) {
            return false;
        }
        let unchanged = self.trusted && self.files.iter().all(|(path, stamp)| Stamp::of(path) == *stamp);
        *last_unchanged = unchanged.then_some(now);
        !unchanged
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            inode_and_change: inode_and_change(&metadata),
        })
    }
}

#[cfg(unix)]
fn inode_and_change(metadata: &Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn inode_and_change(_: &Metadata) -> (u64, i64, i64) {
    (0, 0, 0)
}
