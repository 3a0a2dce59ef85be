//! The policy in force: what was applied, narrowed by what the files say now.

use std::path::{Path, PathBuf};

use byleave_policy::{Dirs, Level, Map, Policy, Source};
use byleave_store::Store;

use super::applied::Applied;
use super::error::MapsError;
use super::files::candidates;
use super::last_good;
use super::settling::{Known, read_settled};

/// The applied map, together with the files as they are now.
pub struct InForce {
    /// The applied map, narrowed by the files where they differ from it.
    pub policy: Policy,
    /// Whether the files hold a change that has not been applied.
    pub differs: bool,
    /// The files that count: each as it is now, or as it was when it last loaded.
    pub files: Vec<Source>,
    /// Every file that those on disk include, whether or not it exists.
    pub included: Vec<PathBuf>,
    /// Why some file could not be used as it is now.
    pub problems: Vec<MapsError>,
}

/// The versions of the map file at one path. `None` stands for no file.
struct Versions {
    path: PathBuf,
    applied: Option<Source>,
    /// The edit that is kept in byleave's folder.
    saved_edit: Option<Source>,
    /// The version that counts. It starts as the last one that loaded.
    good: Option<Source>,
    on_disk: Option<Source>,
}

/// The policy for these folders now, or `None` when nothing has been applied. It blocks.
pub fn current(store: &Store, dirs: &Dirs) -> Result<Option<(Applied, InForce)>, MapsError> {
    let Some(applied) = store.read(|tx| Applied::load(tx, dirs))? else {
        return Ok(None);
    };

    let in_force = InForce::load(&applied, dirs)?;
    Ok(Some((applied, in_force)))
}

impl InForce {
    /// Narrows `applied` by the files on disk. It blocks.
    ///
    /// A file that does not load counts as it was when it last did. A file that the system fails
    /// to read is an error, because it may hold a rule that nobody has seen yet.
    pub fn load(applied: &Applied, dirs: &Dirs) -> Result<Self, MapsError> {
        Self::reload(applied, dirs, &[])
    }

    /// As [`Self::load`], for a process that remembers the files that counted before. That memory
    /// serves where byleave's folder cannot be written.
    pub(crate) fn reload(
        applied: &Applied,
        dirs: &Dirs,
        remembered: &[Source],
    ) -> Result<Self, MapsError> {
        let applied_map = Map::load(&applied.sources, dirs).map_err(MapsError::Outdated)?;
        let mut policy = Policy::new(applied_map, &applied.pins);

        let mut problems = Vec::new();
        let mut versions = Vec::new();
        for (level, path) in candidates(dirs) {
            let mut file = Versions::known(path, applied, dirs, remembered)?;

            match file.read_from_disk(level, dirs) {
                Ok(()) => {}
                Err(problem @ MapsError::Unusable { .. }) => problems.push(problem),
                Err(error) => return Err(error),
            }
            versions.push(file);
        }

        let on_disk = existing(&versions, |file| &file.on_disk);
        let differs = on_disk != applied.sources;

        let edited_map = if differs {
            load_edits(&mut versions, dirs, &mut problems)
        } else {
            accept_all(&mut versions);
            None
        };

        for file in &versions {
            file.keep_good_version(dirs);
        }

        let files = existing(&versions, |file| &file.good);
        if let Some(map) = edited_map
            && files != applied.sources
        {
            policy = policy.narrowed_by(Policy::new(map, &applied.pins));
        }

        let mut included = Vec::new();
        for source in &on_disk {
            if differs {
                included.extend(source.include_paths(dirs));
            } else {
                // An applied file has loaded, so every file that it includes is listed in it.
                included.extend(source.includes.keys().cloned());
            }
        }

        Ok(Self {
            policy,
            differs,
            files,
            included,
            problems,
        })
    }
}

impl Versions {
    /// What is known of the file before it is read.
    fn known(
        path: PathBuf,
        applied: &Applied,
        dirs: &Dirs,
        remembered: &[Source],
    ) -> Result<Self, MapsError> {
        let applied = applied.source(&path).cloned();
        let saved_edit = last_good::load(dirs, &path, applied.as_ref())?;

        let good = saved_edit
            .as_ref()
            .or_else(|| find(remembered, &path))
            .or(applied.as_ref())
            .cloned();

        Ok(Self {
            path,
            applied,
            saved_edit,
            on_disk: good.clone(),
            good,
        })
    }

    /// After an error, `on_disk` is still the last good version.
    fn read_from_disk(&mut self, level: Level, dirs: &Dirs) -> Result<(), MapsError> {
        let known = Known {
            applied: self.applied.as_ref(),
            edit: self.good_edit(),
        };
        let source = read_settled(level, &self.path, dirs, known)?;

        self.on_disk = match (source, &self.applied) {
            (Some(source), _) => Some(source),
            // Remembered answers only ever widen, so deleting their file takes them all back.
            (None, Some(applied)) if level == Level::Remembered => Some(Source {
                text: String::new(),
                ..applied.clone()
            }),
            // Deleting any other file is a widening, so it waits for `apply`.
            (None, applied) => applied.clone(),
        };
        Ok(())
    }

    /// The good version, if it is not the applied one.
    fn good_edit(&self) -> Option<&Source> {
        if self.good == self.applied {
            return None;
        }

        self.good.as_ref()
    }

    fn keep_good_version(&self, dirs: &Dirs) {
        let edit = self.good_edit();
        if edit == self.saved_edit.as_ref() {
            return;
        }

        match edit {
            Some(edit) => last_good::save(dirs, self.applied.as_ref(), edit),
            None => last_good::forget(dirs, &self.path),
        }
    }
}

/// Accepts each edited file that loads, and returns the map that the accepted versions make.
fn load_edits(
    versions: &mut [Versions],
    dirs: &Dirs,
    problems: &mut Vec<MapsError>,
) -> Option<Map> {
    let on_disk = existing(versions, |file| &file.on_disk);
    if let Ok(map) = Map::load(&on_disk, dirs) {
        accept_all(versions);
        return Some(map);
    }

    // Each file is tried by itself, so that a broken one does not cancel what another narrows.
    for position in 0..versions.len() {
        let file = &mut versions[position];
        if file.good == file.on_disk {
            continue;
        }

        let previous = std::mem::replace(&mut file.good, file.on_disk.clone());
        if let Err(errors) = Map::load(&existing(versions, |file| &file.good), dirs) {
            problems.push(errors.into());
            versions[position].good = previous;
        }
    }

    Map::load(&existing(versions, |file| &file.good), dirs).ok()
}

fn accept_all(versions: &mut [Versions]) {
    for file in versions {
        file.good.clone_from(&file.on_disk);
    }
}

/// The chosen version of each file that has one.
fn existing(versions: &[Versions], choose: fn(&Versions) -> &Option<Source>) -> Vec<Source> {
    versions.iter().flat_map(choose).cloned().collect()
}

fn find<'a>(sources: &'a [Source], path: &Path) -> Option<&'a Source> {
    sources.iter().find(|source| source.path == path)
}
