//! Files with several names. A change through one name shows through all, and so does its undo.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::disk::Walk;
use crate::history::Undos;
use crate::paths::moved;
use crate::state::{FileId, State};
use crate::version::Version;

#[derive(Clone, Default)]
pub struct SharedFiles {
    /// The files that had several names when some call changed them.
    pub ids: HashSet<FileId>,
    /// The version that each is to have, if the undo concerns it.
    pub wanted: HashMap<FileId, Version>,
    /// Where each is known to be on the disk.
    pub names: HashMap<FileId, BTreeSet<PathBuf>>,
    /// How many names each has gained in the rehearsal.
    gained: HashMap<FileId, isize>,
    /// How the planner has found each on the disk.
    pub seen: HashMap<FileId, State>,
    has_searched: bool,
}

impl SharedFiles {
    pub fn add_name(&mut self, state: &State, path: &Path) {
        if self.ids.contains(&state.id) {
            self.names
                .entry(state.id)
                .or_default()
                .insert(path.to_owned());
            self.seen.entry(state.id).or_insert_with(|| state.clone());
        }
    }

    /// Counts the name that one file loses and another gains.
    pub fn note_change(&mut self, present: Option<&Version>, wanted: Option<&Version>) {
        for (version, gain) in [(present, -1), (wanted, 1)] {
            if let Some(version) = version.filter(|version| self.ids.contains(&version.state.id)) {
                *self.gained.entry(version.state.id).or_default() += gain;
            }
        }
    }

    /// Whether the file has a name at this point of the rehearsal.
    pub fn has_name(&self, id: FileId) -> bool {
        let on_disk = self.names.get(&id).map_or(0, BTreeSet::len).cast_signed();
        on_disk + self.gained.get(&id).unwrap_or(&0) > 0
    }

    /// Follows a rename or an exchange on the disk.
    pub fn note_move(&mut self, from: &Path, to: &Path) {
        let swapped = |name: &PathBuf| match name.starts_with(from) {
            true => moved(name, from, to),
            false => moved(name, to, from),
        };
        for names in self.names.values_mut() {
            *names = names.iter().map(swapped).collect();
        }
    }

    /// Finds all their names in the scope, since no file knows its own. This is done once.
    pub fn search(&mut self, scope: &[PathBuf], undos: &Undos) {
        if std::mem::replace(&mut self.has_searched, true) {
            return;
        }

        // A name that cannot be reached is not found, and the file is then restored as a copy.
        for (path, mut state) in scope.iter().flat_map(|root| Walk::new(root)).flatten() {
            undos.identify(&mut state);
            self.add_name(&state, &path);
        }
    }

    /// The file as it is on the disk, with a path of it, if it still has a known name.
    pub fn find(&self, id: FileId, undos: &Undos) -> Option<(&Path, Version)> {
        self.names.get(&id)?.iter().find_map(|path| {
            let mut live = Version::live(path).ok()??;
            undos.identify(&mut live.state);
            (live.state.id == id).then_some((path.as_path(), live))
        })
    }
}
