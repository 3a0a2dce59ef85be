//! Asks the rules before a call, tells the journal of it, and reports what was stopped.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use byleave_journal::{JournalError, Recorder};
use byleave_policy::{FileRules, Stop};
use rustix::io::{Errno, Result};

use super::view::{Area, Identity, RealPath};
use super::{Obstacle, OnStop};

pub(super) struct Guard {
    rules: FileRules,
    recorder: Option<Recorder>,
    on_stop: OnStop,
}

/// What a call is about to do to a path.
#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Read,
    Write,
    WriteFolder,
    /// Makes it a symbolic link to this target.
    WriteLink(&'a Path),
    /// Gives a file that is judged by its content a new one.
    Replace {
        old: Option<&'a [u8]>,
        new: &'a [u8],
    },
    Remove,
    RemoveFolder,
}

/// What the journal must keep of a path.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Content,
    Metadata,
    /// All of it, since it is about to be removed.
    Removed,
}

impl Guard {
    pub fn new(rules: FileRules, recorder: Option<Recorder>, on_stop: OnStop) -> Self {
        Self {
            rules,
            recorder,
            on_stop,
        }
    }

    /// What the rules say, without reporting it.
    pub fn ask(&self, action: Action<'_>, real: &RealPath) -> std::result::Result<(), Stop> {
        if real.area == Area::Temporary {
            return Ok(());
        }

        let path = &real.path;

        match action {
            Action::Read => self.rules.may_read(path),
            Action::Write => self.rules.may_write(path),
            Action::WriteFolder => self.rules.may_write_folder(path),
            Action::WriteLink(target) => self.rules.may_write_link(path, target),
            Action::Replace { old, new } => self.rules.may_replace(path, old, new),
            Action::Remove => self.rules.may_remove(path),
            Action::RemoveFolder => self.rules.may_remove_folder(path),
        }
    }

    pub fn check(&self, action: Action<'_>, real: &RealPath) -> Result<()> {
        self.ask(action, real)
            .map_err(|stop| self.refuse(real, stop))
    }

    /// Also judges the other paths by which a file was reached, such as a `.env` that is a link.
    pub fn check_with_aliases(
        &self,
        action: Action<'_>,
        real: &RealPath,
        aliases: &[PathBuf],
    ) -> Result<()> {
        self.check(action, real)?;

        // What follows `..` is not where its spelling suggests.
        let is_plain = |alias: &&PathBuf| alias.iter().all(|name| name != "..");

        for alias in aliases.iter().filter(is_plain) {
            let alias = RealPath {
                path: alias.clone(),
                area: real.area,
            };
            self.check(action, &alias)?;
        }

        Ok(())
    }

    /// Refuses to let a file be written under this name with nobody looking at the content.
    pub fn check_free_writing(&self, real: &RealPath) -> Result<()> {
        self.check(Action::Write, real)?;

        if self.is_judged_by_content(real) {
            return Err(self.refuse(real, Stop::Protected));
        }

        Ok(())
    }

    pub fn is_judged_by_content(&self, real: &RealPath) -> bool {
        real.is_journalled() && self.rules.is_judged_by_content(&real.path)
    }

    /// Reports a stop, and gives the error to fail with.
    pub fn refuse(&self, real: &RealPath, stop: Stop) -> Errno {
        self.report(&real.path, Obstacle::Rule(stop));

        Errno::ACCESS
    }

    pub fn report(&self, path: &Path, obstacle: Obstacle) {
        (self.on_stop)(path, obstacle);
    }

    /// Makes a change, once the journal has what it needs to take it back.
    pub fn journalled<T>(
        &self,
        keep: Keep,
        real: &RealPath,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(recorder) = self.recorder_for(real) else {
            return change();
        };

        let kept = match keep {
            Keep::Content => recorder.before_write(&real.path),
            Keep::Metadata => recorder.before_metadata_change(&real.path),
            Keep::Removed => recorder.before_remove(&real.path),
        };
        kept.map_err(|error| self.refuse_unkept(real, &error))?;

        let outcome = change();
        recorder.after(&real.path);

        outcome
    }

    /// As [`Self::journalled`], for a file that goes on changing until it is [`Self::closed`].
    pub fn journalled_open(
        &self,
        real: &RealPath,
        open: impl FnOnce() -> Result<OwnedFd>,
    ) -> Result<OwnedFd> {
        let Some(recorder) = self.recorder_for(real) else {
            return open();
        };

        let kept = recorder.before_write(&real.path);
        kept.map_err(|error| self.refuse_unkept(real, &error))?;

        let outcome = open();
        match &outcome {
            Ok(file) => recorder.opened(&real.path, file.as_fd()),
            Err(_) => recorder.after(&real.path),
        }

        outcome
    }

    pub fn journalled_rename(
        &self,
        from: &RealPath,
        to: &RealPath,
        is_exchange: bool,
        rename: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(recorder) = self.recorder_for(from).or(self.recorder_for(to)) else {
            return rename();
        };

        let begun = if is_exchange {
            recorder.before_exchange(&from.path, &to.path)
        } else {
            recorder.before_rename(&from.path, &to.path)
        };
        let begun = begun.map_err(|error| self.refuse_unkept(to, &error))?;

        let outcome = rename();
        recorder.after_rename(begun);

        outcome
    }

    pub fn is_recorded(&self, real: &RealPath) -> bool {
        self.recorder_for(real).is_some()
    }

    pub fn closed(&self, path: &Path) {
        if let Some(recorder) = &self.recorder {
            recorder.closed(path);
        }
    }

    /// How many of a file's names are in the journal, which keeps removed files by a hard link.
    pub fn kept_links(&self, (device, inode): Identity) -> usize {
        let recorder = self.recorder.as_ref();

        recorder.map_or(0, |recorder| recorder.kept_links(device, inode) as usize)
    }

    pub fn finish(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.finish();
        }
    }

    fn recorder_for(&self, real: &RealPath) -> Option<&Recorder> {
        self.recorder.as_ref().filter(|_| real.is_journalled())
    }

    fn refuse_unkept(&self, real: &RealPath, error: &JournalError) -> Errno {
        self.report(&real.path, Obstacle::Journal(error.to_string()));

        if error.is_full() {
            Errno::NOSPC
        } else {
            Errno::ACCESS
        }
    }
}
