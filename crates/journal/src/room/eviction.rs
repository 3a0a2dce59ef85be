//! Dropping whole sessions, oldest first, and never a live one.
//!
//! A session is first moved to `trash`, so that no reader finds half of it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use byleave_wire::{Digest, random_id};

use super::{Usage, in_blocks};
use crate::journal::Journal;
use crate::record::{Event, RECORD_FILE, is_running};
use crate::{disk, private};

/// No client says when its session ends, so one counts as live for this long after its last change.
const LIVE_FOR: Duration = Duration::from_hours(24);

/// How often, and for how long at most, the end of a call is used to drop expired sessions.
const EXPIRE_EVERY: Duration = Duration::from_hours(1);
const EXPIRE_FOR: Duration = Duration::from_millis(10);

impl Journal {
    /// Drops the sessions that are older than the limit.
    pub fn expire(&self) -> io::Result<()> {
        if self.root.exists() {
            self.expire_until(None)?;
        }
        Ok(())
    }

    /// Counts the journal's size afresh, since a kill or a removal by hand leaves the count too high.
    ///
    /// It looks at every file, so it is for commands that a person runs, and waits until the journal
    /// seems half full.
    pub fn recount(&self) -> io::Result<()> {
        if !self.root.exists() {
            return Ok(());
        }

        let counted_before = Usage::lock(self)?.bytes;
        if counted_before < self.limits.bytes / 2 {
            return Ok(());
        }

        let mut bytes = 0;
        for object in private::list(&self.objects())? {
            if remove_if_unused(&object) == 0 {
                bytes += share_of(&object);
            }
        }
        for session in private::list(&self.sessions())? {
            for call in private::list(&session)? {
                let files = private::list(&call)?;
                bytes += files.iter().map(|file| share_of(file)).sum::<u64>();
            }
        }

        // The sum holds only if no other process has stored anything meanwhile.
        let mut usage = Usage::lock(self)?;
        if usage.bytes == counted_before {
            usage.set(bytes)?;
        }
        Ok(())
    }

    /// Does a little of the work of dropping expired sessions, if that is due.
    pub(crate) fn expire_if_due(&self) -> io::Result<()> {
        let stamp = self.root.join("expired");
        if age_of(&stamp).is_some_and(|age| age < EXPIRE_EVERY) {
            return Ok(());
        }

        if self.expire_until(Some(Instant::now() + EXPIRE_FOR))? {
            let stamp = private::options().create(true).open(stamp)?;
            stamp.set_modified(SystemTime::now())?;
        }
        Ok(())
    }

    /// Returns whether it came to the end before the deadline.
    fn expire_until(&self, deadline: Option<Instant>) -> io::Result<bool> {
        for session in self.sessions_older_than(self.limits.age)? {
            self.discard(&session, self.limits.age)?;
            if has_passed(deadline) {
                return Ok(false);
            }
        }
        self.empty_trash(deadline)
    }

    /// Returns whether there was anything to drop.
    pub(super) fn evict_oldest(&self) -> io::Result<bool> {
        if !private::list(&self.trash())?.is_empty() {
            return self.empty_trash(None);
        }

        let least_age = LIVE_FOR.min(self.limits.age);
        for session in self.sessions_older_than(least_age)? {
            if self.discard(&session, least_age)? {
                return self.empty_trash(None);
            }
        }
        Ok(false)
    }

    /// Oldest first.
    fn sessions_older_than(&self, least_age: Duration) -> io::Result<Vec<PathBuf>> {
        let mut sessions = Vec::new();
        for session in private::list(&self.sessions())? {
            if let Some(age) = age_of(&session).filter(|age| *age > least_age) {
                sessions.push((age, session));
            }
        }

        sessions.sort();
        Ok(sessions.into_iter().rev().map(|(_, path)| path).collect())
    }

    /// Moves a session to the trash, unless it turns out to be live.
    fn discard(&self, session: &Path, least_age: Duration) -> io::Result<bool> {
        // A call's folder is made under this lock, so none appears between the check and the move.
        let _usage = Usage::lock(self)?;

        let is_recent = |call: &PathBuf| {
            let age = age_of(&call.join(RECORD_FILE));
            is_running(call) || age.is_some_and(|age| age <= least_age)
        };
        if !session.exists() || private::list(session)?.iter().any(is_recent) {
            return Ok(false);
        }

        private::create_folder(&self.trash())?;
        fs::rename(session, self.trash().join(random_id()))?;
        Ok(true)
    }

    /// Runs `make` while no session can be discarded.
    pub(crate) fn holding_sessions<T>(
        &self,
        make: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let _usage = Usage::lock(self)?;
        make()
    }

    /// Returns whether it came to the end before the deadline.
    fn empty_trash(&self, deadline: Option<Instant>) -> io::Result<bool> {
        // Two processes must not both count the same file as freed.
        let lock = private::options()
            .create(true)
            .open(self.root.join("emptying"))?;
        if deadline.is_none() {
            lock.lock()?;
        } else if lock.try_lock().is_err() {
            return Ok(false);
        }

        for session in private::list(&self.trash())? {
            for call in private::list(&session)? {
                let freed = self.remove_call(&call, deadline)?;
                let mut usage = Usage::lock(self)?;
                usage.set(usage.bytes.saturating_sub(freed))?;

                if has_passed(deadline) {
                    return Ok(false);
                }
            }
            fs::remove_dir(session)?;
        }
        Ok(true)
    }

    /// Removes a call's folder, or part of it if the deadline comes. Returns the bytes freed.
    pub(crate) fn remove_call(&self, call: &Path, deadline: Option<Instant>) -> io::Result<u64> {
        let record = call.join(RECORD_FILE);
        let mut freed = 0;

        for entry in fs::read_dir(call)? {
            let file = entry?.path();
            if file != record {
                freed += remove_if_unused(&file);
                remove_if_present(&file)?;
            }
            if has_passed(deadline) {
                return Ok(freed);
            }
        }

        // The record goes last, as it names the objects that may now be unused.
        for digest in digests_in(&record) {
            freed += remove_if_unused(&self.object(&digest));
        }
        freed += remove_if_unused(&record);
        remove_if_present(&record)?;

        fs::remove_dir(call)?;
        Ok(freed)
    }

    fn trash(&self) -> PathBuf {
        self.root.join("trash")
    }
}

fn digests_in(record: &Path) -> Vec<Digest> {
    let Ok(file) = File::open(record) else {
        return Vec::new();
    };

    let digest_in = |line: String| match serde_json::from_str(&line).ok()? {
        Event::Entry { before, .. } => before?.digest,
        Event::Shared(_, digest) => Some(digest),
        _ => None,
    };
    let lines = BufReader::new(file).lines().map_while(Result::ok);
    lines.filter_map(digest_in).collect()
}

/// Removes a file that has no other name, and returns its size.
fn remove_if_unused(path: &Path) -> u64 {
    match disk::size_and_links(path) {
        Ok((size, 1)) if fs::remove_file(path).is_ok() => in_blocks(size),
        _ => 0,
    }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// A file's size, divided among its names.
fn share_of(path: &Path) -> u64 {
    let (size, links) = disk::size_and_links(path).unwrap_or_default();
    in_blocks(size).div_ceil(links.max(1))
}

fn age_of(path: &Path) -> Option<Duration> {
    let modified = fs::metadata(path).ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_default())
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
