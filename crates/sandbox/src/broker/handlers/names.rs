//! Making and removing names: mkdir(2), mknod(2), symlink(2), link(2), unlink(2) and rmdir(2).

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::AtFlags;
use rustix::io::{Errno, Result};

use crate::broker::caller::Caller;
use crate::broker::calls::{Node, Place, Subject};
use crate::broker::guard::{Action, Keep};
use crate::broker::serving::Service;
use crate::broker::view::{Entry, Found, RealPath};
use crate::broker::writers::may_have_writers;

impl Service {
    pub(in crate::broker) fn make(&self, caller: Caller, place: &Place, node: &Node) -> Result<()> {
        let entry = self.vacant_entry(caller, place)?;
        let Entry { folder, name, .. } = &entry;

        match node {
            Node::Folder(_) => self.guard.check(Action::WriteFolder, &entry.real)?,
            Node::Symlink(target) => self.check_symlink(&entry.real, Path::new(target))?,
            Node::Other(..) => self.guard.check_free_writing(&entry.real)?,
        }

        self.guard
            .journalled(Keep::Content, &entry.real, || match node {
                Node::Folder(mode) => {
                    caller.with_umask(|| rustix::fs::mkdirat(folder, name, *mode))
                }
                Node::Symlink(target) => rustix::fs::symlinkat(target, folder, name),
                Node::Other(kind, mode) => {
                    caller.with_umask(|| rustix::fs::mknodat(folder, name, *kind, *mode, 0))
                }
            })
    }

    pub(in crate::broker) fn remove(
        &mut self,
        caller: Caller,
        place: &Place,
        flags: AtFlags,
    ) -> Result<()> {
        let entry = self.view.entry(caller, place)?;
        let remove = || rustix::fs::unlinkat(&entry.folder, &entry.name, flags);

        if entry.is_dots() {
            return remove();
        }

        let occupant = entry.occupant()?.ok_or(Errno::NOENT)?;
        let is_folder = occupant.kind.is_dir();

        if is_folder != flags.contains(AtFlags::REMOVEDIR) {
            return Err(refusal_of_wrong_kind(&entry, is_folder));
        }

        // The kernel refuses this only for a mount in the broker's own namespace.
        if occupant.mount != entry.mount {
            return Err(Errno::BUSY);
        }

        let action = if is_folder {
            Action::RemoveFolder
        } else {
            Action::Remove
        };

        self.guard.check(action, &entry.real)?;

        let outcome = self.guard.journalled(Keep::Removed, &entry.real, remove);
        self.note_removal(&entry.real, outcome.is_ok());

        outcome
    }

    /// Keeps track of a file that is being written, after an attempt to take its name away.
    pub(super) fn note_removal(&mut self, real: &RealPath, has_happened: bool) {
        if has_happened {
            self.writers.forget(&real.path);
        } else if self.writers.is_open(&real.path)
            && let Ok(found) = self.view.find_real(&real.path)
        {
            // The journal has taken its present state for its last. A failure has been reported.
            let _ = self.guard.journalled_open(real, || Ok(found.file));
        }
    }

    pub(in crate::broker) fn link(
        &mut self,
        caller: Caller,
        source: &Subject,
        place: &Place,
    ) -> Result<()> {
        let source = self.view.subject(caller, source)?;
        let source = self.under_a_remaining_name(source);
        let entry = self.vacant_entry(caller, place)?;

        self.check_link(&source, &entry)?;

        let (descriptors, number) = self.view.link_to(&source.file);
        let flags = AtFlags::SYMLINK_FOLLOW;
        let link = || rustix::fs::linkat(descriptors, number, &entry.folder, &entry.name, flags);

        // A file that was made with `O_TMPFILE` is usually still being written.
        let is_being_written = match source.real_path() {
            Some(real) => self.writers.is_open(&real.path),
            None => may_have_writers(&self.view, &source.file),
        };

        if is_being_written {
            let link_held = || link().and_then(|()| rustix::io::dup(&source.file));
            let file = self.guard.journalled_open(&entry.real, link_held)?;
            self.await_closing(&file, &entry.real);
        } else {
            self.guard.journalled(Keep::Content, &entry.real, link)?;
        }

        for real in source.real_path().into_iter().chain([&entry.real]) {
            if real.is_journalled() {
                self.hard_links.note(&source.status, &real.path);
            }
        }

        Ok(())
    }

    /// Through either name of a file one reads and writes the other, so both must be free.
    fn check_link(&self, source: &Found, entry: &Entry) -> Result<()> {
        if source.status.mount != entry.mount {
            return Err(Errno::XDEV);
        }

        if source.real_path().is_none()
            && (source.status.links > 0 || !source.status.kind.is_file())
        {
            return Err(Errno::NOENT);
        }

        for real in source.real_path().into_iter().chain([&entry.real]) {
            self.guard.check(Action::Read, real)?;
            self.guard.check_free_writing(real)?;
        }

        if source.status.kind.is_symlink() {
            self.check_symlink(&entry.real, &target_of(&source.file)?)?;
        }

        Ok(())
    }

    /// What the user saves under an unreadable name must not land in a readable file.
    pub(super) fn check_symlink(&self, real: &RealPath, target: &Path) -> Result<()> {
        self.guard.check(Action::WriteLink(target), real)?;
        self.guard.check(Action::Read, real)
    }

    pub(super) fn vacant_entry(&self, caller: Caller, place: &Place) -> Result<Entry> {
        let entry = self.view.entry(caller, place)?;

        if entry.is_dots() || entry.occupant()?.is_some() {
            return Err(Errno::EXIST);
        }

        Ok(entry)
    }
}

/// What the kernel says to unlink(2) of a folder, or to rmdir(2) of anything else.
fn refusal_of_wrong_kind(entry: &Entry, is_folder: bool) -> Errno {
    if is_folder && entry.has_trailing_slash() {
        return Errno::ISDIR;
    }

    match entry.check_permission_to_change() {
        Err(errno) => errno,
        Ok(()) if is_folder => Errno::ISDIR,
        Ok(()) => Errno::NOTDIR,
    }
}

/// The target of the symbolic link that a handle stands for.
pub(super) fn target_of(link: impl AsFd) -> Result<PathBuf> {
    let target = rustix::fs::readlinkat(link, "", Vec::new())?;

    Ok(OsString::from_vec(target.into_bytes()).into())
}
