//! open(2) and its kind.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, FileType, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use crate::broker::caller::Caller;
use crate::broker::calls::Open;
use crate::broker::fifos::WaitingOpens;
use crate::broker::filter::OPENED_BY_THE_CALLER;
use crate::broker::guard::Action;
use crate::broker::listener::Answer;
use crate::broker::serving::Service;
use crate::broker::view::{Entry, Found, Lookup, Name, Reached, RealPath};
use crate::broker::writers::Written;

/// The flags that are about finding or making a file, and not about the open file itself.
const LOOKUP_FLAGS: OFlags = OFlags::CREATE.union(OFlags::EXCL).union(OFlags::NOFOLLOW);

/// How often a name is looked up again when someone else makes it just before we do.
const MAX_ATTEMPTS: usize = 16;

impl Service {
    pub(in crate::broker) fn open(
        &mut self,
        id: u64,
        caller: Caller,
        open: &Open,
    ) -> Result<Answer> {
        let is_exclusive = open.flags.contains(OFlags::CREATE | OFlags::EXCL);
        let lookup = Lookup {
            follow: !is_exclusive && !open.flags.contains(OFlags::NOFOLLOW),
            restrictions: open.resolve.unwrap_or(ResolveFlags::empty()),
        };

        if !open.flags.contains(OFlags::CREATE) {
            let found = self.view.find(caller, &open.place, lookup)?;
            return self.open_existing(id, caller, open, found);
        }

        if open.flags.contains(OFlags::DIRECTORY) {
            return Err(Errno::INVAL);
        }

        if open.place.text.as_bytes().ends_with(b"/") {
            self.view.entry(caller, &open.place)?;
            return Err(Errno::ISDIR);
        }

        for _ in 0..MAX_ATTEMPTS {
            match self.view.reach(caller, &open.place, lookup)? {
                Reached::File(_) if is_exclusive => return Err(Errno::EXIST),
                Reached::File(found) => return self.open_existing(id, caller, open, found),
                Reached::Vacancy(entry) => match self.create(caller, open, &entry) {
                    Err(Errno::EXIST) if !is_exclusive => {}
                    outcome => return outcome.map(|file| opened(open, file)),
                },
            }
        }

        Err(Errno::AGAIN)
    }

    fn create(&mut self, caller: Caller, open: &Open, entry: &Entry) -> Result<OwnedFd> {
        if entry.has_trailing_slash() {
            return Err(Errno::ISDIR);
        }

        // A reader of a new file would also read what the user later saves in it.
        if open.reads() {
            self.guard
                .check_with_aliases(Action::Read, &entry.real, &entry.aliases)?;
        }
        self.guard
            .check_with_aliases(Action::Write, &entry.real, &entry.aliases)?;

        if self.guard.is_judged_by_content(&entry.real) {
            return self.draft_new(caller, open, entry);
        }

        // With `EXCL` the kernel follows no link that has appeared under this name.
        let flags = open.flags | OFlags::EXCL | OFlags::CLOEXEC;
        let create = || rustix::fs::openat(&entry.folder, &entry.name, flags, open.mode);
        let file = self
            .guard
            .journalled_open(&entry.real, || caller.with_umask(create))?;

        self.note_opened(open, &file, &entry.real);

        Ok(file)
    }

    fn open_existing(
        &mut self,
        id: u64,
        caller: Caller,
        open: &Open,
        found: Found,
    ) -> Result<Answer> {
        let kind = found.status.kind;

        if open.flags.contains(OFlags::DIRECTORY) && !kind.is_dir() {
            return Err(Errno::NOTDIR);
        }

        if open.flags.contains(OFlags::PATH) {
            return self.open_in_place_of_handle(caller, open, &found);
        }

        match kind {
            FileType::Symlink => return Err(Errno::LOOP),
            FileType::Directory => return self.open_folder(caller, open, &found),
            _ => {}
        }

        let real = match &found.name {
            Name::Real(real) => real.clone(),
            Name::Lost { last, held_for } => {
                self.check_lost_open(open, &found.status, last, *held_for)?;
                return self.reopen(open, &found);
            }
        };

        if open.has_write_access() && is_opened_by_the_caller(&real.path) {
            // Landlock refuses a path that has been swapped, but only while the flags stay the same.
            return match open.resolve {
                None => Ok(Answer::LeftToKernel),
                Some(_) => Err(Errno::NOSYS),
            };
        }

        self.view.check_process_file(caller, &real.path)?;
        if open.reads() {
            self.guard
                .check_with_aliases(Action::Read, &real, &found.aliases)?;
        }

        match kind {
            FileType::RegularFile if open.writes() => {
                let file = self.open_to_write(open, found, &real)?;
                Ok(opened(open, file))
            }
            FileType::Fifo => self.open_fifo(id, caller, open, found),
            _ if real.path == Path::new("/dev/tty") => {
                self.reopen(open, &self.view.terminal_of(caller)?)
            }
            _ => self.reopen(open, &found),
        }
    }

    fn open_to_write(&mut self, open: &Open, found: Found, real: &RealPath) -> Result<OwnedFd> {
        self.guard
            .check_with_aliases(Action::Write, real, &found.aliases)?;

        if real.is_journalled() {
            self.check_permission_to_write(&found.file)?;
        }

        if self.guard.is_judged_by_content(real) {
            return self.draft_over(open, &found, real);
        }

        let found = self.without_outside_links(found)?;
        let reopen = || self.view.reopen(&found.file, open.flags - LOOKUP_FLAGS);
        let file = self.guard.journalled_open(real, reopen)?;

        self.note_opened(open, &file, real);

        Ok(file)
    }

    /// Spares the journal a copy of a file that could not be opened anyway.
    pub(super) fn check_permission_to_write(&self, file: &OwnedFd) -> Result<()> {
        let (folder, name) = self.view.link_to(file);

        rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::EACCESS)
    }

    /// A file that is made or emptied through a descriptor for reading can change no further.
    fn note_opened(&mut self, open: &Open, file: &OwnedFd, real: &RealPath) {
        if open.has_write_access() {
            self.await_closing(file, real);
        } else if !self.writers.is_open(&real.path) {
            self.guard.closed(&real.path);
        }
    }

    pub(super) fn await_closing(&mut self, file: &OwnedFd, real: &RealPath) {
        if self.guard.is_recorded(real) {
            // A file that cannot be watched is noted when the command ends.
            let _ = self.writers.watch(file, Written::new(&real.path, None));
        }
    }

    fn open_folder(&self, caller: Caller, open: &Open, folder: &Found) -> Result<Answer> {
        let real = folder.real_path().ok_or(Errno::NOENT)?;
        self.view.check_process_file(caller, &real.path)?;

        if open.flags.contains(OFlags::CREATE) {
            return Err(Errno::ISDIR);
        }

        if !open.flags.contains(OFlags::TMPFILE) {
            return self.reopen(open, folder);
        }

        // A file with no name changes nothing until it is linked, and is judged then.
        let flags = open.flags | OFlags::CLOEXEC;
        let file = caller.with_umask(|| rustix::fs::openat(&folder.file, ".", flags, open.mode))?;

        Ok(opened(open, file))
    }

    fn open_fifo(&mut self, id: u64, caller: Caller, open: &Open, pipe: Found) -> Result<Answer> {
        self.waiting_opens.forget_the_dead(&self.listener);

        if !WaitingOpens::would_wait(open.flags) {
            return self.reopen(open, &pipe);
        }

        let flags = open.flags - LOOKUP_FLAGS;
        self.waiting_opens
            .add(&self.view, id, caller, pipe.file, flags)
    }

    /// The kernel cannot hand over an `O_PATH` descriptor, which only openat2(2) asks the broker
    /// for. A readable one serves as well. Otherwise the caller is told to use openat(2).
    fn open_in_place_of_handle(
        &self,
        caller: Caller,
        open: &Open,
        found: &Found,
    ) -> Result<Answer> {
        let real = found.real_path().ok_or(Errno::NOSYS)?;
        let kind = found.status.kind;

        let is_readable =
            kind.is_dir() || (kind.is_file() && self.guard.ask(Action::Read, real).is_ok());
        if !is_readable || self.view.check_process_file(caller, &real.path).is_err() {
            return Err(Errno::NOSYS);
        }

        let file = self.view.reopen(&found.file, OFlags::RDONLY);
        Ok(opened(open, file.map_err(|_| Errno::NOSYS)?))
    }

    fn reopen(&self, open: &Open, found: &Found) -> Result<Answer> {
        let file = self.view.reopen(&found.file, open.flags - LOOKUP_FLAGS)?;

        Ok(opened(open, file))
    }
}

fn opened(open: &Open, file: OwnedFd) -> Answer {
    Answer::Opened {
        file,
        close_on_exec: open.flags.contains(OFlags::CLOEXEC),
    }
}

fn is_opened_by_the_caller(path: &Path) -> bool {
    OPENED_BY_THE_CALLER
        .iter()
        .any(|place| path.starts_with(place))
}
