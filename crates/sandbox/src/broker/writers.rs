//! Notices when a command has closed a file that it opened for writing.
//!
//! The journal notes the file's state at that moment, so that an edit which the user makes later
//! during a long command is not taken for the command's.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Result;

use super::checked;
use super::view::{View, own_path};

/// The kernel reports a close a moment before it stops counting that writer.
const SETTLING_TIME: Duration = Duration::from_millis(5);

/// libc does not name this command of fcntl(2).
const F_SETSIG: libc::c_int = 10;

#[derive(Default)]
pub(super) struct Writers {
    /// Made when it is first needed, since a user may have only so many.
    inotify: Option<OwnedFd>,
    by_watch: HashMap<i32, Vec<Written>>,
    /// Files that were opened more than once and closed at least once, with when that was.
    unsettled: Vec<(Instant, Written)>,
}

/// A file that has been opened for writing.
pub(super) struct Written {
    /// Its path, kept up with the command's own renames.
    pub path: PathBuf,
    /// What the command writes to instead, if the file is judged by its content.
    pub draft: Option<OwnedFd>,
    may_have_other_writers: bool,
}

impl Written {
    pub fn new(path: &Path, draft: Option<OwnedFd>) -> Self {
        Self {
            path: path.to_owned(),
            draft,
            may_have_other_writers: false,
        }
    }
}

impl Writers {
    /// Readable when a file has been closed.
    pub fn events(&self) -> Option<&OwnedFd> {
        self.inotify.as_ref()
    }

    /// How long the broker may sleep, if a file is to be looked at again.
    pub fn pause(&self) -> Option<Duration> {
        (!self.unsettled.is_empty()).then_some(SETTLING_TIME)
    }

    pub fn watch(&mut self, file: &OwnedFd, mut written: Written) -> Result<()> {
        let instance = match self.inotify.take() {
            Some(instance) => instance,
            None => inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
        };
        let instance = self.inotify.insert(instance);

        let flags = WatchFlags::CLOSE_WRITE | WatchFlags::ONESHOT;
        let watch = inotify::add_watch(instance, own_path(file), flags)?;

        // A file has one watch, however often and under whichever names it is open.
        let is_watched = self.by_watch.contains_key(&watch);
        let names = self.by_watch.entry(watch).or_default();
        let is_unsettled = self
            .unsettled
            .iter()
            .any(|(_, other)| other.path == written.path);

        written.may_have_other_writers |= is_watched || is_unsettled;
        names.retain(|other| other.path != written.path);

        for other in names.iter_mut() {
            other.may_have_other_writers = true;
        }
        names.push(written);

        Ok(())
    }

    /// Whether the command may still be writing to the file at this path.
    pub fn is_open(&self, path: &Path) -> bool {
        let unsettled = self.unsettled.iter().map(|(_, written)| written);
        let mut files = self.by_watch.values().flatten().chain(unsettled);

        files.any(|written| written.path == path && written.draft.is_none())
    }

    pub fn note_rename(&mut self, from: &Path, to: &Path, is_exchange: bool) {
        let unsettled = self.unsettled.iter_mut().map(|(_, written)| written);

        for written in self.by_watch.values_mut().flatten().chain(unsettled) {
            if let Ok(rest) = written.path.strip_prefix(from) {
                written.path = to.iter().chain(rest).collect();
            } else if is_exchange && let Ok(rest) = written.path.strip_prefix(to) {
                written.path = from.iter().chain(rest).collect();
            }
        }
    }

    /// Stops following a name that has been removed. Another file may take it while the first is
    /// still open, and must not seem closed when the first is.
    pub fn forget(&mut self, path: &Path) {
        self.unsettled.retain(|(_, written)| written.path != path);

        for names in self.by_watch.values_mut() {
            names.retain(|written| written.path != path);
        }
    }

    /// The files whose only writer has closed them.
    pub fn take_closed(&mut self) -> Vec<Written> {
        let Some(instance) = &self.inotify else {
            return Vec::new();
        };

        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(instance, &mut buffer);
        let mut closed = Vec::new();

        // A watch reports one close and then its own end, or only its end.
        while let Ok(event) = events.next() {
            for written in self.by_watch.remove(&event.wd()).unwrap_or_default() {
                if written.may_have_other_writers {
                    self.unsettled.push((Instant::now(), written));
                } else {
                    closed.push(written);
                }
            }
        }

        closed
    }

    /// The files that had several writers, and now have none. The others are watched again.
    pub fn take_settled(&mut self, view: &View) -> Vec<Written> {
        let is_due = |(since, _): &mut (Instant, Written)| since.elapsed() >= SETTLING_TIME;
        let due: Vec<_> = self.unsettled.extract_if(.., is_due).collect();
        let mut settled = Vec::new();

        for (_, written) in due {
            match view.find_real(&written.path) {
                Ok(found) if found.status.kind.is_file() && may_have_writers(view, &found.file) => {
                    // A file that cannot be watched is noted when the command ends.
                    let _ = self.watch(&found.file, written);
                }
                _ => settled.push(written),
            }
        }

        settled
    }

    /// Every file that is still thought to be open.
    pub fn take_all(&mut self) -> Vec<Written> {
        self.by_watch.drain().flat_map(|(_, names)| names).collect()
    }
}

/// Whether any process has this regular file open for writing, or that cannot be found out.
#[expect(unsafe_code, reason = "leases have no safe wrapper")]
pub(super) fn may_have_writers(view: &View, handle: &OwnedFd) -> bool {
    let Ok(file) = view.reopen(handle, OFlags::RDONLY | OFlags::NONBLOCK) else {
        return true;
    };

    // The kernel grants a read lease only on a file with no writer. The lease ends with `file`. If
    // someone opens the file before that, we get a signal, so it is set to one that is ignored.
    // SAFETY: both commands take a number, and no memory.
    let lease = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
    };

    checked(lease).is_err()
}
