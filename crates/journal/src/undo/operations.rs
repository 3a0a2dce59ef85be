//! The changes that an undo makes to the disk. Each is checked, then recorded, and then made.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use byleave_wire::random_id;

use super::executor::Executor;
use super::{Change, MoveBack, Obstacle};
use crate::contents::digest_of;
use crate::disk::{self, Place};
use crate::paths::is_within;
use crate::record::Event;
use crate::state::{FileId, State};
use crate::version::{Source, Version};

/// What its owner needs in order to change what a folder holds.
const OWNERS_RIGHTS: u32 = 0o700;

impl Executor<'_> {
    pub fn remove(&mut self, path: &Path, change: &Change) -> Result<(), Obstacle> {
        let (place, Some(live)) = self.find_unchanged(path, change.present.as_ref())? else {
            return Ok(());
        };

        self.unlock_folder_of(path, &place)?;
        self.recorder.before_remove(path)?;
        self.unlocked.remove(path);
        Ok(place.remove(&live.state)?)
    }

    pub fn put(&mut self, path: &Path, change: &Change, wanted: &Version) -> Result<(), Obstacle> {
        let planned = change.present.as_ref().filter(|_| !change.needs_removal());
        let (place, live) = self.find_unchanged(path, planned)?;

        let shared = self.undo.shared.wanted.get(&wanted.state.id);
        let is_same_file = live
            .as_ref()
            .is_some_and(|live| live.state.id == wanted.state.id);

        match (live, shared) {
            (Some(_), _) if wanted.state.is_folder() => Ok(()),
            (None, _) if wanted.state.is_folder() => {
                self.unlock_folder_of(path, &place)?;
                self.recorder.before_write(path)?;
                place.create(&wanted.state.kind)?;
                self.note_restored(&place, &wanted.state)
            }

            // Files with several names have been restored before all else.
            (_, Some(_)) if is_same_file => Ok(()),
            (_, Some(shared)) => self.replace(path, &place, shared),

            // A new file would need no less copying, or could not be given the same owner.
            (Some(live), None)
                if is_same_file
                    && (keeps_content(&live, wanted) || !disk::can_own(&live.state)) =>
            {
                self.restore_in_place(path, &place, &live, wanted)
            }
            _ => self.replace(path, &place, wanted),
        }
    }

    pub fn restore_in_place(
        &mut self,
        path: &Path,
        place: &Place,
        live: &Version,
        wanted: &Version,
    ) -> Result<(), Obstacle> {
        if keeps_content(live, wanted) {
            self.recorder.before_metadata_change(path)?;
        } else {
            let mut source = open_checked(wanted)?;
            self.recorder.before_write(path)?;

            let mut file = place.open_to_write()?;
            if self.original_id(disk::state_of(&file)?.id) != live.state.id {
                return Err(Obstacle::ChangedSince);
            }
            let length = io::copy(&mut source, &mut file)?;
            file.set_len(length)?;
            self.sync(&file)?;
        }

        place.set_metadata(&wanted.state)?;
        self.note_restored(place, &wanted.state)
    }

    /// Makes it whole under another name first, so that a crash leaves one version or the other.
    fn replace(&mut self, path: &Path, place: &Place, wanted: &Version) -> Result<(), Obstacle> {
        self.unlock_folder_of(path, place)?;

        let draft_path = path.with_file_name(format!(".byleave-undo-{}", random_id()));
        let draft = Place::find(&draft_path)?.ok_or(Obstacle::NoWay)?;
        let present = place.state()?;
        self.recorder.before_write(&draft_path)?;

        let replaced = self.make(&draft, wanted).and_then(|()| {
            // Copying may have taken a while.
            if !crate::state::is_untouched(present.as_ref(), place.state()?.as_ref()) {
                return Err(Obstacle::ChangedSince);
            }
            self.recorder.before_remove(path)?;
            Ok(draft.rename_to(place)?)
        });

        if replaced.is_err() {
            let _ = draft.remove(&wanted.state);
        }
        self.recorder.after(&draft_path);
        replaced?;

        self.shared.add_name(&wanted.state, path);
        self.note_restored(place, &wanted.state)
    }

    fn make(&self, draft: &Place, wanted: &Version) -> Result<(), Obstacle> {
        if self.link_to_other_name(draft, wanted.state.id) {
            return Ok(());
        }

        if wanted.state.is_file() {
            let mut source = open_checked(wanted)?;
            let mut file = draft.create_file()?;
            io::copy(&mut source, &mut file)?;
            self.sync(&file)?;
        } else {
            draft.create(&wanted.state.kind)?;
        }
        Ok(draft.set_metadata(&wanted.state)?)
    }

    /// Returns whether the file still has another name, and now has this one too.
    fn link_to_other_name(&self, draft: &Place, id: FileId) -> bool {
        let is_the_file = |place: &Place| matches!(place.state(), Ok(Some(state)) if self.original_id(state.id) == id);

        let names = self.shared.names.get(&id).into_iter().flatten();
        let mut places = names.filter_map(|name| Place::find(name).ok()?);
        places.any(|place| is_the_file(&place) && place.link_to(draft).is_ok())
    }

    pub fn finish_folder(&mut self, path: &Path, wanted: &State) -> Result<(), Obstacle> {
        let place = self.find(path)?;
        if !place.state()?.is_some_and(|state| state.is_folder()) {
            return Err(Obstacle::ChangedSince);
        }

        self.recorder.before_metadata_change(path)?;
        Ok(place.set_metadata(wanted)?)
    }

    pub fn move_back(&mut self, back: &MoveBack) -> Result<(), Obstacle> {
        let (from, to) = (self.find(&back.from)?, self.find(&back.to)?);

        let is_planned = |state: State| state.is_folder() || self.original_id(state.id) == back.id;
        if !from.state()?.is_some_and(is_planned) {
            return Err(Obstacle::ChangedSince);
        }
        if to.state()?.is_some() != back.is_exchange {
            return Err(Obstacle::NameTaken);
        }
        self.unlock_folder_of(&back.from, &from)?;
        self.unlock_folder_of(&back.to, &to)?;

        let (rename, renamed) = if back.is_exchange {
            (
                self.recorder.before_exchange(&back.from, &back.to)?,
                from.exchange_with(&to),
            )
        } else {
            (
                self.recorder.before_rename(&back.from, &back.to)?,
                from.rename_to(&to),
            )
        };
        self.recorder.after_rename(rename);
        renamed?;

        self.shared.note_move(&back.from, &back.to);
        self.done.push(back.item);
        Ok(())
    }

    pub fn find(&self, path: &Path) -> Result<Place, Obstacle> {
        if !is_within(&self.undo.scope, path) {
            return Err(Obstacle::OutsideScope);
        }
        Place::find(path)?.ok_or(Obstacle::NoWay)
    }

    /// A path's place and what is there, if that is still what the planner went by.
    fn find_unchanged(
        &self,
        path: &Path,
        planned: Option<&Version>,
    ) -> Result<(Place, Option<Version>), Obstacle> {
        let place = self.find(path)?;
        let mut live = Version::live(path)?;
        if let Some(live) = &mut live {
            live.state.id = self.original_id(live.state.id);
        }

        let is_unchanged = match (&live, planned) {
            (Some(Version { state: now, .. }), Some(Version { state: planned, .. })) => {
                let is_restored =
                    now.id == planned.id && self.undo.shared.wanted.contains_key(&now.id);
                let is_alike = now.size == planned.size && now.modified == planned.modified;
                now.kind == planned.kind && (now.is_folder() || is_restored || is_alike)
            }
            (live, planned) => live.is_none() && planned.is_none(),
        };

        if !is_unchanged {
            return Err(Obstacle::ChangedSince);
        }
        Ok((place, live))
    }

    fn original_id(&self, id: FileId) -> FileId {
        let made = self.made.get(&id).copied();
        made.unwrap_or_else(|| self.undo.undos.original_id(id))
    }

    fn note_restored(&mut self, place: &Place, original: &State) -> Result<(), Obstacle> {
        let copy = place.state()?.ok_or(Obstacle::ChangedSince)?;
        self.made.insert(copy.id, original.id);

        if original.id != FileId::default() {
            self.recorder.note(&Event::Restored {
                original: (original.id, original.changed),
                copy: (copy.id, copy.changed),
            })?;
        }
        Ok(())
    }

    /// Makes a read-only folder writable until the stage's end.
    fn unlock_folder_of(&mut self, path: &Path, place: &Place) -> Result<(), Obstacle> {
        let state = place.folder_state()?;
        if state.mode & OWNERS_RIGHTS == OWNERS_RIGHTS || !disk::can_own(&state) {
            return Ok(());
        }

        let folder = path.parent().unwrap_or(path);
        let place = self.find(folder)?;
        self.recorder.before_metadata_change(folder)?;
        place.set_mode(state.mode | OWNERS_RIGHTS)?;
        self.unlocked.insert(folder.to_owned(), state.mode);
        Ok(())
    }

    pub fn lock_folders(&mut self) {
        for (folder, mode) in std::mem::take(&mut self.unlocked).into_iter().rev() {
            self.attempt(&folder, |executor| {
                Ok(executor.find(&folder)?.set_mode(mode)?)
            });
        }
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        if self.syncs_singly {
            file.sync_data()?;
        }
        Ok(())
    }
}

/// Whether only metadata has to change.
fn keeps_content(live: &Version, wanted: &Version) -> bool {
    matches!(wanted.source, Source::Live(_)) || live.has_content_of(wanted)
}

/// Opens a kept content, having checked that it is still what was kept.
fn open_checked(wanted: &Version) -> Result<File, Obstacle> {
    let Source::Kept(_) = wanted.source else {
        return Err(Obstacle::NoCopy);
    };
    let mut source = wanted.open()?;

    if let Some(digest) = wanted.state.digest {
        if digest_of(&source)? != digest {
            return Err(Obstacle::NoCopy);
        }
        source.rewind()?;
    }
    Ok(source)
}
