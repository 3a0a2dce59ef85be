//! Deciding whether one entry can be taken back, and to what.

use std::path::{Path, PathBuf};

use super::Obstacle;
use super::planner::Planner;
use crate::disk;
use crate::expected::Expected;
use crate::history::{Entry, Left};
use crate::paths::is_within;
use crate::state::{FileId, State, Time};
use crate::version::{Source, Version, is_as_found, is_as_left};

impl Planner<'_> {
    pub fn take_back(&mut self, entry: &Entry, scope: &[PathBuf]) -> Result<(), Obstacle> {
        let path = entry.path.as_path();
        if !is_within(scope, path) {
            return Err(Obstacle::OutsideScope);
        }

        let present = self.disk.get(path)?;
        let is_written_on = present.as_ref().is_some_and(|present| {
            let is_its_file =
                matches!(&entry.left, Left::Seen(Some(left)) if left.id == present.state.id);
            is_its_file && self.was_written_on(entry, present)
        });
        let is_the_calls = is_written_on || is_as_left(entry, present.as_ref());

        if !is_the_calls || self.was_joined_by_another(entry) {
            if is_as_found(entry, present.as_ref()) {
                return Ok(());
            }
            if !self.is_forced {
                return Err(why_not_as_left(entry));
            }
        }

        let wanted = match &entry.before {
            Some(before) => Some(self.version_to_restore(before, present.as_ref())?),
            None => None,
        };

        let is_folder = |version: &Option<Version>| {
            version
                .as_ref()
                .is_some_and(|version| version.state.is_folder())
        };
        if is_folder(&present) && !is_folder(&wanted) && !self.disk.list(path)?.is_empty() {
            return Err(Obstacle::FolderInUse);
        }
        if present.is_none() && wanted.is_some() {
            self.make_way_to(path, scope)?;
        }

        let wanted = wanted.map(|wanted| self.relink(entry, wanted, present.as_ref()));
        self.set(path, present, wanted);
        Ok(())
    }

    /// Whether the file was open under another name at the entry's end, and is as that writer has
    /// left it.
    fn was_written_on(&self, entry: &Entry, present: &Version) -> bool {
        let mut writers = self
            .by_shared_file
            .get(&present.state.id)
            .into_iter()
            .flatten();
        writers.any(|writer| {
            let was_open = writer.at < entry.until && entry.until < writer.until;
            was_open && is_as_left(writer, Some(present))
        })
    }

    /// Whether a call that still stands changed the path while this entry's call was at it.
    fn was_joined_by_another(&self, entry: &Entry) -> bool {
        let times = self.others.get(&entry.path).into_iter().flatten();
        times
            .into_iter()
            .any(|at| entry.at < *at && *at < entry.until)
    }

    fn version_to_restore(
        &self,
        before: &Version,
        present: Option<&Version>,
    ) -> Result<Version, Obstacle> {
        let mut wanted = before.clone();
        let alike = present.filter(|present| present.state.kind == before.state.kind);

        match (&before.source, alike) {
            (Source::Kept(_), _) => wanted = self.intact_version(before),
            // The folder stays, with what it holds.
            (_, Some(present)) if before.state.is_folder() => {
                wanted.source = present.source.clone();
                wanted.state.id = present.state.id;
            }
            _ if !before.state.is_file() => {}
            // Only its metadata was changed, so it keeps the content that it has.
            (_, Some(present))
                if before.state.digest.is_none() && is_same_file(present, before) =>
            {
                wanted.source = present.source.clone();
                wanted.state.size = present.state.size;
                wanted.state.digest = present.state.digest;
            }
            _ => return Err(Obstacle::NoCopy),
        }
        Ok(wanted)
    }

    /// A removed file is first kept by a hard link, and may then have been written to, under another
    /// name or by a process that had it open. A call that opened it for that has kept a copy.
    /// Otherwise it is restored as it is now, which is how it would be had it never been removed.
    fn intact_version(&self, before: &Version) -> Version {
        let mut wanted = before.clone();
        let Some(now) = self.written_since(before) else {
            return wanted;
        };

        match self.find_copy(&before.state) {
            Some(copy) => wanted.source = copy,
            None => (wanted.state.size, wanted.state.modified) = (now.size, now.modified),
        }
        wanted
    }

    /// The state of a kept file, if it no longer has the content that was kept.
    fn written_since(&self, kept: &Version) -> Option<State> {
        if kept.state.digest.is_some() {
            return None;
        }

        let mut now = disk::state_of(&kept.open().ok()?).ok()?;
        self.undos.identify(&mut now);
        (!now.still_holds(&kept.state)).then_some(now)
    }

    fn find_copy(&self, wanted: &State) -> Option<Source> {
        let is_copy = |kept: &&Version| {
            let is_same = kept.state.id == wanted.id && kept.state.still_holds(wanted);
            is_same && kept.source != Source::Nowhere && self.written_since(kept).is_none()
        };

        let mut calls = self.history.calls().iter().rev();
        calls.find_map(|call| {
            let record = self.undos.read(call).ok()?;
            let mut kept = record
                .entries()
                .filter_map(|(_, entry)| entry.before.as_ref());
            kept.find(is_copy).map(|copy| copy.source.clone())
        })
    }

    /// Decides whether a file that had several names becomes one file with them again.
    fn relink(&mut self, entry: &Entry, mut wanted: Version, present: Option<&Version>) -> Version {
        let id = wanted.state.id;
        if !self.disk.shared.ids.contains(&id) {
            return wanted;
        }

        let is_in_place = present.is_some_and(|present| present.state.id == id);
        if !is_in_place && let Some(elsewhere) = self.changed_elsewhere(&wanted) {
            if !self.was_written_on(entry, &elsewhere) {
                wanted.state.id = FileId::default();
                return wanted;
            }

            // The writer's entry comes later, and takes that change back under every name.
            wanted = elsewhere;
        }

        self.disk.shared.wanted.insert(id, wanted.clone());
        wanted
    }

    /// The file as it is under its other names, if that is not as it is wanted.
    fn changed_elsewhere(&mut self, wanted: &Version) -> Option<Version> {
        let shared = &mut self.disk.shared;
        shared.search(self.scope, self.undos);

        let id = wanted.state.id;
        let on_disk = || Some(shared.find(id, self.undos)?.1);
        let elsewhere = shared.wanted.get(&id).cloned().or_else(on_disk);
        elsewhere.filter(|elsewhere| shared.has_name(id) && !elsewhere.is_same_as(wanted))
    }

    /// Checks that the path's folder is there. A forced undo makes it again.
    pub fn make_way_to(&mut self, path: &Path, scope: &[PathBuf]) -> Result<(), Obstacle> {
        let mut missing = Vec::new();

        for folder in path.ancestors().skip(1) {
            let Some(mut found) = self.disk.get(folder)? else {
                missing.push(folder);
                continue;
            };

            if !found.state.is_folder() {
                return Err(Obstacle::NoWay);
            }
            if !missing.iter().all(|folder| is_within(scope, folder)) {
                return Err(Obstacle::OutsideScope);
            }
            if !missing.is_empty() && !self.is_forced {
                return Err(Obstacle::FolderGone);
            }

            found.source = Source::Nowhere;
            found.state.id = FileId::default();
            found.state.modified = Time::now();
            for folder in missing.into_iter().rev() {
                self.set(folder, None, Some(found.clone()));
            }
            return Ok(());
        }

        // The root itself is not looked at, and is always there.
        match missing.len() {
            1 => Ok(()),
            _ => Err(Obstacle::FolderGone),
        }
    }
}

fn why_not_as_left(entry: &Entry) -> Obstacle {
    match &entry.left {
        Left::Expected(Expected::File(contents)) if contents.is_empty() => Obstacle::ResultUnknown,
        _ => Obstacle::ChangedSince,
    }
}

/// A file that an undo has put back apart from its other names has lost its identity.
fn is_same_file(present: &Version, before: &Version) -> bool {
    present.state.id == before.state.id || present.state.id == FileId::default()
}
