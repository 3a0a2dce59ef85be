//! Notices that a map file has been edited, without reading it.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::doorbell::Doorbell;

/// A process that has looked this often is busy enough for a doorbell to pay.
const LOOKS_BEFORE_DOORBELL: u32 = 64;
/// A file changed this recently could change again and keep its time.
const CLOCK_STEP: Duration = Duration::from_millis(20);

pub struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    trusted: bool,
    watching: Mutex<Watching>,
}

#[derive(Default)]
struct Watching {
    looks: u32,
    doorbell: Option<Doorbell>,
    has_changed: bool,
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
        let mut ages = files
            .iter()
            .filter_map(|(_, stamp)| stamp.as_ref()?.modified?.elapsed().ok());
        Self {
            trusted: ages.all(|age| age > CLOCK_STEP),
            files,
            watching: Mutex::default(),
        }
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
        let mut watching = self.watching.lock();
        if watching.doorbell.as_ref().is_none_or(Doorbell::has_rung) {
            watching.looks = watching.looks.saturating_add(1);
            // What rang may be a new folder on the way to a file, which needs a watch of its own.
            let bell = watching
                .doorbell
                .take()
                .or_else(|| (watching.looks == LOOKS_BEFORE_DOORBELL).then(Doorbell::new)?);
            watching.doorbell = bell.and_then(|bell| bell.watching(self.paths()));
            watching.has_changed |= self.differ();
        }
        watching.has_changed
    }

    /// Looks even if the doorbell is quiet, as it is for an edit from another machine on a network file system.
    pub fn look(&self) {
        self.watching.lock().has_changed |= self.differ();
    }

    fn differ(&self) -> bool {
        !self.trusted
            || self
                .files
                .iter()
                .any(|(path, stamp)| Stamp::of(path) != *stamp)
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
