//! The policy in force, with the stamps that tell when its files have been edited.

use std::collections::BTreeSet;
use std::path::PathBuf;

use byleave_policy::Dirs;

use super::stamps::Stamps;
use crate::maps::{self, Applied, InForce, MapsError};

/// Reading the files can reveal further ones that they include, which need stamps too.
const MAX_READS: usize = 4;

pub struct CompiledMap {
    pub applied: Applied,
    pub in_force: InForce,
    stamps: Stamps,
}

impl CompiledMap {
    /// Reads the files and compiles them with `applied`. It blocks.
    pub fn load(applied: Applied, dirs: &Dirs, previous: Option<&Self>) -> Result<Self, MapsError> {
        let remembered = match previous {
            Some(previous) if previous.applied.version == applied.version => {
                previous.in_force.files.as_slice()
            }
            _ => &[],
        };

        let mut paths = known_paths(&applied, dirs, previous);

        for _ in 0..MAX_READS {
            let stamps = Stamps::take(&paths);
            let in_force = InForce::reload(&applied, dirs, remembered)?;

            let is_all_stamped = in_force.included.iter().all(|path| paths.contains(path));
            if is_all_stamped {
                report_new_problems(&in_force, previous);
                return Ok(Self {
                    applied,
                    in_force,
                    stamps,
                });
            }

            paths.extend(in_force.included);
        }

        Err(MapsError::KeepsChanging)
    }

    /// Whether a file has been edited since this was compiled.
    pub fn is_outdated(&self) -> bool {
        self.stamps.have_changed()
    }

    /// Looks at every file, so that [`Self::is_outdated`] knows of edits that inotify misses.
    pub fn look_at_files(&self) {
        self.stamps.compare();
    }
}

fn known_paths(
    applied: &Applied,
    dirs: &Dirs,
    previous: Option<&CompiledMap>,
) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::new();

    for (_, path) in maps::candidates(dirs) {
        paths.insert(path);
    }
    for source in &applied.sources {
        paths.extend(source.includes.keys().cloned());
    }
    if let Some(previous) = previous {
        paths.extend(previous.stamps.paths().map(PathBuf::from));
    }

    paths
}

fn report_new_problems(in_force: &InForce, previous: Option<&CompiledMap>) {
    let describe = |in_force: &InForce| -> Vec<String> {
        in_force.problems.iter().map(ToString::to_string).collect()
    };

    let problems = describe(in_force);
    if previous.is_some_and(|previous| describe(&previous.in_force) == problems) {
        return;
    }

    for problem in problems {
        tracing::warn!("{problem}\nThe last good map stays in force.");
    }
}
