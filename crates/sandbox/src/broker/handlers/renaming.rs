//! rename(2), judged at both ends, and for a folder by all that it holds.

use std::mem::discriminant;

use rustix::fs::{FileType, RenameFlags};
use rustix::io::{Errno, Result};

use super::names::target_of;
use crate::broker::caller::Caller;
use crate::broker::calls::Place;
use crate::broker::guard::Action;
use crate::broker::serving::Service;
use crate::broker::view::{Area, Entry, Found, RealPath, Status};
use crate::broker::writers::may_have_writers;

/// One file, folder or link that a rename gives a new path.
struct Move {
    kind: FileType,
    from: RealPath,
    to: RealPath,
}

impl Service {
    pub(in crate::broker) fn rename(
        &mut self,
        caller: Caller,
        from: &Place,
        to: &Place,
        flags: RenameFlags,
    ) -> Result<()> {
        let from = self.view.entry(caller, from)?;
        let to = self.view.entry(caller, to)?;
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);

        let rename =
            || rustix::fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags);
        let (source, target) = occupants(&from, &to, flags)?;

        // The kernel does nothing for two names of one file.
        if target.is_some_and(|target| target.identity == source.identity) {
            return rename();
        }

        // The kernel refuses this only for a mount in the broker's own namespace, and never for a
        // folder above one. What is mounted would get a path that no rule knows.
        if self.view.holds_a_mount(&from.real.path) || self.view.holds_a_mount(&to.real.path) {
            return Err(Errno::BUSY);
        }

        let mut to_detach = self.check_moves(source.kind, &from.real, &to.real)?;
        if let Some(target) = target.filter(|_| is_exchange) {
            to_detach.extend(self.check_moves(target.kind, &to.real, &from.real)?);
        }

        for file in to_detach {
            self.detach_and_judge(&file)?;
        }

        let outcome = self
            .guard
            .journalled_rename(&from.real, &to.real, is_exchange, rename);

        if !is_exchange {
            self.note_removal(&to.real, outcome.is_ok());
        }
        outcome?;

        self.writers
            .note_rename(&from.real.path, &to.real.path, is_exchange);
        self.hard_links.note_rename(&source, &to.real.path);
        if let Some(target) = target.filter(|_| is_exchange) {
            self.hard_links.note_rename(&target, &from.real.path);
        }

        Ok(())
    }

    /// Judges all that would move by its names. Returns the files that need more than that.
    fn check_moves(&self, kind: FileType, from: &RealPath, to: &RealPath) -> Result<Vec<Move>> {
        let mut to_detach = Vec::new();

        if from.area == Area::Temporary && to.area == Area::Temporary {
            return Ok(to_detach);
        }

        let mut check = |moved: Move| {
            self.check_move(&moved)?;

            if self.must_be_detached(&moved) {
                to_detach.push(moved);
            }
            Ok::<(), Errno>(())
        };

        check(Move {
            kind,
            from: from.clone(),
            to: to.clone(),
        })?;

        if kind.is_dir() {
            for descendant in self.view.descendants(&from.path) {
                let descendant = descendant?;

                check(Move {
                    kind: descendant.kind,
                    from: from.join(&descendant.relative),
                    to: to.join(&descendant.relative),
                })?;
            }
        }

        Ok(to_detach)
    }

    fn check_move(&self, Move { kind, from, to }: &Move) -> Result<()> {
        if kind.is_dir() {
            self.guard.check(Action::RemoveFolder, from)?;
            return self.guard.check(Action::WriteFolder, to);
        }

        self.guard.check(Action::Remove, from)?;

        // An unreadable file may move only to where it is unreadable in the same way.
        if let Err(stop) = self.guard.ask(Action::Read, from) {
            let stop_there = self.guard.ask(Action::Read, to).err();

            if stop_there.as_ref().map(discriminant) != Some(discriminant(&stop)) {
                return Err(self.guard.refuse(from, stop));
            }
        }

        match kind {
            FileType::RegularFile => self.guard.check(Action::Write, to),
            FileType::Symlink => self.check_moved_symlink(from, to),
            _ => self.guard.check_free_writing(to),
        }
    }

    fn check_moved_symlink(&self, from: &RealPath, to: &RealPath) -> Result<()> {
        let target = target_of(self.view.find_real(&from.path)?.file)?;

        if self.guard.ask(Action::Read, from).is_ok() {
            self.check_symlink(to, &target)
        } else {
            self.guard.check(Action::WriteLink(&target), to)
        }
    }

    /// Whether the file gets a name under which it must be out of its present holders' reach.
    fn must_be_detached(&self, moved: &Move) -> bool {
        moved.kind.is_file()
            && (self.guard.is_judged_by_content(&moved.to) || self.becomes_unreadable(moved))
    }

    fn becomes_unreadable(&self, Move { from, to, .. }: &Move) -> bool {
        self.guard.ask(Action::Read, to).is_err() && self.guard.ask(Action::Read, from).is_ok()
    }

    /// Whoever has the file open, or knows another name for it, is left with the old one. So what
    /// is judged here stays as it is.
    fn detach_and_judge(&self, moved: &Move) -> Result<()> {
        let mut file = self.view.find_real(&moved.from.path)?;

        if self.becomes_unreadable(moved) || self.may_change_unseen(&file) {
            file = self.replace_with_copy(&file)?;
        }

        if self.guard.is_judged_by_content(&moved.to) {
            let content = self.content_to_judge(&file.file, &moved.to)?;
            self.check_content(&moved.to, &content)?;
        }

        Ok(())
    }

    fn may_change_unseen(&self, file: &Found) -> bool {
        file.status.links > 1 || may_have_writers(&self.view, &file.file)
    }
}

/// What has each of the two names. Fails as the kernel would where the rename is impossible.
fn occupants(from: &Entry, to: &Entry, flags: RenameFlags) -> Result<(Status, Option<Status>)> {
    let never_replaces = flags.contains(RenameFlags::NOREPLACE);

    if from.mount != to.mount {
        return Err(Errno::XDEV);
    }

    if from.is_dots() || (to.is_dots() && !never_replaces) {
        return Err(Errno::BUSY);
    }

    if to.is_dots() {
        return Err(Errno::EXIST);
    }

    let source = from.occupant()?.ok_or(Errno::NOENT)?;
    let target = to.occupant()?;

    match target {
        Some(_) if never_replaces => Err(Errno::EXIST),
        None if flags.contains(RenameFlags::EXCHANGE) => Err(Errno::NOENT),
        _ => Ok((source, target)),
    }
}
