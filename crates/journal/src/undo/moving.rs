//! Deciding whether a move can be taken back.

use std::io;
use std::path::{Path, PathBuf};

use super::planner::Planner;
use super::{ItemId, MoveBack, Obstacle};
use crate::history::Move;
use crate::paths::{below, is_within, swap_below};
use crate::state::Time;
use crate::version::Version;

impl Planner<'_> {
    /// `ended` is when the move's call ended.
    pub fn move_back(
        &mut self,
        item: ItemId,
        moved: &Move,
        scope: &[PathBuf],
        ended: Time,
    ) -> Result<(), Obstacle> {
        let Move { from, to, .. } = moved;
        if !is_within(scope, from) || !is_within(scope, to) {
            return Err(Obstacle::OutsideScope);
        }

        let present = self.disk.get(to)?;
        let at_old_name = self.disk.get(from)?;
        let is_moved_file = |version: &Version| version.state.id == moved.id;

        let has_not_happened = !moved.is_certain && !present.as_ref().is_some_and(is_moved_file);
        if has_not_happened || at_old_name.as_ref().is_some_and(is_moved_file) {
            self.stage.items.push((from.clone(), item));
            return Ok(());
        }

        let Some(present) = present else {
            return Err(Obstacle::Gone);
        };
        if at_old_name.is_some() != moved.is_exchange {
            return Err(Obstacle::NameTaken);
        }

        if self.is_pinned(from) || self.is_pinned(to) || self.obstacles.contains_key(to) {
            return Err(Obstacle::ChangedSince);
        }

        // An undo leaves a folder in place of a like one, so a folder is known by what it holds.
        let is_replaced = !is_moved_file(&present) && !present.state.is_folder();
        if !self.is_forced && (is_replaced || self.has_later_work(to, ended)?) {
            return Err(Obstacle::ChangedSince);
        }
        self.make_way_to(from, scope)?;

        self.disk.swap(from, to)?;
        swap_below(&mut self.obstacles, from, to);
        swap_below(&mut self.folder_times, from, to);
        let times = [
            (from, self.folder_times.remove(to)),
            (to, self.folder_times.remove(from)),
        ];
        for (path, time) in times {
            self.folder_times
                .extend(time.map(|time| (path.clone(), time)));
        }

        self.stage.then = Some(MoveBack {
            from: to.clone(),
            to: from.clone(),
            id: present.state.id,
            is_exchange: moved.is_exchange,
            item,
        });
        self.earlier_stages.push(std::mem::take(&mut self.stage));
        Ok(())
    }

    /// Whether a later move that stays has an end at, above or below this path.
    fn is_pinned(&self, path: &Path) -> bool {
        let overlaps = |pinned: &PathBuf| pinned.starts_with(path) || path.starts_with(pinned);
        self.pinned.iter().any(overlaps)
    }

    /// Whether anything at or below `root` has been changed since `ended`. Each such file is named.
    fn has_later_work(&mut self, root: &Path, ended: Time) -> io::Result<bool> {
        let mut remaining =
            Vec::from_iter(self.disk.get(root)?.map(|found| (root.to_owned(), found)));

        while let Some((path, Version { state, .. })) = remaining.pop() {
            if state.is_folder() {
                remaining.extend(self.disk.list(&path)?);
            } else if state.modified > ended && state.changed > ended {
                let left = self.obstacles.entry(path);
                left.or_insert((Obstacle::ChangedSince, Vec::new()));
            }
        }

        Ok(self.obstacles.contains_key(root) || below(&self.obstacles, root).next().is_some())
    }
}
