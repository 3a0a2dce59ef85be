//! The disk as it would be after some changes, which are only imagined.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::shared::SharedFiles;
use crate::disk::Place;
use crate::history::Undos;
use crate::paths::{below, moved, swap_below};
use crate::version::{Source, Version};

pub struct Rehearsal<'a> {
    undos: &'a Undos,
    /// What differs from the disk. `None` is a path that has become free.
    imagined: BTreeMap<PathBuf, Option<Version>>,
    pub shared: SharedFiles,
}

impl<'a> Rehearsal<'a> {
    pub fn new(undos: &'a Undos, shared: SharedFiles) -> Self {
        Self {
            undos,
            imagined: BTreeMap::new(),
            shared,
        }
    }

    pub fn get(&mut self, path: &Path) -> io::Result<Option<Version>> {
        let found = match self.imagined.get(path) {
            Some(imagined) => imagined.clone(),
            None => self.get_from_disk(path)?,
        };

        let as_shared = |found: Version| match self.shared.wanted.get(&found.state.id) {
            Some(wanted) => wanted.clone(),
            None => found,
        };
        Ok(found.map(as_shared))
    }

    fn get_from_disk(&mut self, path: &Path) -> io::Result<Option<Version>> {
        let Some(real) = self.real_path(path) else {
            return Ok(None);
        };
        let Some(mut live) = Version::live(&real)? else {
            return Ok(None);
        };

        self.undos.identify(&mut live.state);
        self.shared.add_name(&live.state, &real);
        Ok(Some(live))
    }

    /// Where on the disk a path leads, through the folders that have been moved.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        let nearest = path
            .ancestors()
            .find_map(|folder| self.imagined.get_key_value(folder));

        match nearest {
            None => Some(path.to_owned()),
            Some((
                folder,
                Some(Version {
                    source: Source::Live(real),
                    ..
                }),
            )) => Some(moved(path, folder, real)),
            Some(_) => None,
        }
    }

    pub fn set(&mut self, path: &Path, version: Option<Version>) {
        self.imagined.insert(path.to_owned(), version);
    }

    /// Swaps what is at two paths. If one is free, that is a rename.
    pub fn swap(&mut self, one: &Path, other: &Path) -> io::Result<()> {
        let (first, second) = (self.get(one)?, self.get(other)?);

        swap_below(&mut self.imagined, one, other);
        self.set(one, second);
        self.set(other, first);
        Ok(())
    }

    /// What a folder holds directly.
    pub fn list(&mut self, folder: &Path) -> io::Result<Vec<(PathBuf, Version)>> {
        let imagined = below(&self.imagined, folder).map(|(path, _)| path);
        let mut paths: Vec<PathBuf> = imagined
            .filter(|path| path.parent() == Some(folder))
            .cloned()
            .collect();

        if let Some(real) = self.real_path(folder)
            && let Some(place) = Place::find(&real)?
        {
            let on_disk = place.list()?.into_iter().map(|name| folder.join(name));
            paths.extend(on_disk.filter(|path| !self.imagined.contains_key(path)));
        }

        let mut held = Vec::new();
        for path in paths {
            held.extend(self.get(&path)?.map(|version| (path, version)));
        }
        Ok(held)
    }
}
