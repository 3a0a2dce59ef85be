//! The map's files, what was applied from them, and the policy that the two put in force.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use byleave_auth::SignedIn;
use byleave_policy::{Dirs, Level, Map, MapErrors, Pins, Policy, Source};
use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::{Digest, object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const MAP_FILE: &str = "byleave.toml";
pub const PROJECT_FILE: &str = ".byleave.toml";
const MANAGED_FILE: &str = if cfg!(windows) {
    r"C:\ProgramData\byleave\byleave.toml"
} else {
    "/etc/byleave/byleave.toml"
};
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The key of what was applied from the managed and user files. A project's key is its file's path.
const SHARED: &str = "shared";

#[derive(Debug, thiserror::Error)]
pub enum MapsError {
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(transparent)]
    Invalid(#[from] MapErrors),
    #[error("the applied maps no longer fit together; run `byleave apply` in this folder\n{0}")]
    Outdated(MapErrors),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a person has put in force, as seen from one working directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub sources: Vec<Source>,
    pub pins: Pins,
    /// Names this very map and these pins in the log.
    pub version: String,
    pub by: String,
    pub at: Timestamp,
}

impl Entry for Applied {
    const KIND: &'static str = "map";
}

pub struct InForce {
    /// The applied map, narrowed by the files where they differ from it.
    pub policy: Policy,
    /// Whether the files hold a change that has not been applied.
    pub differs: bool,
    /// The files that narrow it: each as it is now, or as it was when it last loaded.
    pub files: Vec<Source>,
    /// Every file that those on disk include, whether or not it exists.
    pub included: Vec<PathBuf>,
    /// Why some file could not be used as it is now.
    pub problems: Vec<MapsError>,
}

/// Every place where a map file may be, highest level first.
pub fn candidates(dirs: &Dirs) -> Vec<(Level, PathBuf)> {
    let mut projects: Vec<_> = dirs
        .cwd
        .ancestors()
        .map(|folder| (Level::Project, folder.join(PROJECT_FILE)))
        .collect();
    projects.reverse();
    [
        vec![
            (Level::Managed, MANAGED_FILE.into()),
            (Level::User, dirs.byleave_home.join(MAP_FILE)),
        ],
        projects,
    ]
    .concat()
}

/// The map files that exist, with what they include.
pub fn read_files(dirs: &Dirs) -> Result<Vec<Source>, MapsError> {
    candidates(dirs)
        .into_iter()
        .filter_map(|(level, path)| read_file(level, path, dirs).transpose())
        .collect()
}

/// The policy for this place now. `None` when nothing has been applied.
pub fn current(store: &Store, dirs: &Dirs) -> Result<Option<(Applied, InForce)>, MapsError> {
    let Some(applied) = store.read(|tx| Applied::load(tx, dirs))? else {
        return Ok(None);
    };
    let in_force = applied.in_force(&applied.sources, dirs)?;
    Ok(Some((applied, in_force)))
}

impl Applied {
    pub fn load(tx: &mut Tx, dirs: &Dirs) -> Result<Option<Self>, StoreError> {
        let mut parts = Vec::new();
        for key in keys(dirs) {
            parts.extend(tx.get::<Self>(&key)?);
        }
        for source in parts.iter_mut().flat_map(|part| &mut part.sources) {
            relocate(source, |path| dirs.byleave_home.join(path));
        }
        Ok(parts.into_iter().reduce(|mut whole, part| {
            whole.sources.extend(part.sources);
            whole.pins.extend(part.pins);
            whole.version = format!("{}+{}", whole.version, part.version);
            if part.at > whole.at {
                (whole.by, whole.at) = (part.by, part.at);
            }
            whole
        }))
    }

    /// Puts these files in force, with the definitions that the person was shown.
    pub fn save(
        store: &Store,
        dirs: &Dirs,
        sources: &[Source],
        map: &Map,
        pins: &Pins,
        by: &SignedIn,
    ) -> Result<(), StoreError> {
        store.write(|tx| {
            for key in keys(dirs) {
                let is_project = key != SHARED;
                let belongs = |source: &&Source| match source.level {
                    Level::Project => source.path.to_string_lossy() == key,
                    _ => !is_project,
                };
                let sources: Vec<Source> = sources.iter().filter(belongs).cloned().collect();
                let at_this_level = |name: &String| {
                    map.servers
                        .get(name)
                        .is_some_and(|server| (server.level == Level::Project) == is_project)
                };
                let pins = pins
                    .iter()
                    .filter(|(name, _)| at_this_level(name))
                    .map(|(name, pin)| (name.clone(), pin.clone()));
                Self::new(sources, pins.collect(), dirs, by).save_part(tx, &key)?;
            }
            tx.advance_epoch()
        })
    }

    fn new(mut sources: Vec<Source>, pins: Pins, dirs: &Dirs, by: &SignedIn) -> Self {
        // Relative, so that a copy of byleave's folder works at another path.
        for source in &mut sources {
            relocate(source, |path| {
                path.strip_prefix(&dirs.byleave_home)
                    .unwrap_or(path)
                    .to_owned()
            });
        }
        let version = format!(
            "{:.12}",
            Digest::of(serde_json::to_vec(&(&sources, &pins)).unwrap_or_default())
        );
        Self {
            sources,
            pins,
            version,
            by: by.name().to_owned(),
            at: Timestamp::now(),
        }
    }

    fn save_part(&self, tx: &mut Tx, key: &str) -> Result<(), StoreError> {
        if self.sources.is_empty() {
            let removed = tx.remove::<Self>(key)?;
            return if removed {
                tx.log_change(&self.by, "remove map", object! { "map" => key })
            } else {
                Ok(())
            };
        }
        if tx
            .get::<Self>(key)?
            .is_some_and(|before| before.version == self.version)
        {
            return Ok(());
        }
        tx.put(key, self, None)?;
        let files: Vec<_> = (self.sources.iter())
            .map(|source| object! { "path" => source.path.to_string_lossy(), "digest" => Digest::of(&source.text).to_string() })
            .collect();
        tx.log_change(
            &self.by,
            "apply",
            object! { "map" => key, "version" => self.version, "files" => files },
        )
    }

    /// Narrows this by the files on disk. One that is missing or does not load counts as it is in `last_good`.
    pub fn in_force(&self, last_good: &[Source], dirs: &Dirs) -> Result<InForce, MapsError> {
        let applied = Policy::new(
            Map::load(&self.sources, dirs).map_err(MapsError::Outdated)?,
            &self.pins,
        );
        let mut problems = Vec::new();
        let (mut before, mut now) = (Vec::new(), Vec::new());
        for (level, path) in candidates(dirs) {
            let known =
                |sources: &[Source]| sources.iter().find(|source| source.path == path).cloned();
            before.push(known(last_good).or_else(|| known(&self.sources)));
            let on_disk = read_file(level, path.clone(), dirs);
            now.push(match on_disk {
                Ok(source) => source.or_else(|| known(&self.sources)),
                Err(problem) => {
                    problems.push(problem);
                    before.last().cloned().flatten()
                }
            });
        }
        if present(&now) == self.sources {
            let included = self
                .sources
                .iter()
                .flat_map(|source| source.includes.keys().cloned())
                .collect();
            return Ok(InForce {
                policy: applied,
                differs: false,
                files: self.sources.clone(),
                included,
                problems,
            });
        }
        let included = now
            .iter()
            .flatten()
            .flat_map(|source| source.include_paths(dirs))
            .collect();
        let (files, map) = match Map::load(&present(&now), dirs) {
            Ok(map) => (present(&now), Some(map)),
            Err(_) => load_what_loads(before, now, dirs, &mut problems),
        };
        let policy = match map.filter(|_| files != self.sources) {
            Some(map) => applied.narrowed_by(Policy::new(map, &self.pins)),
            None => applied,
        };
        Ok(InForce {
            policy,
            differs: true,
            files,
            included,
            problems,
        })
    }
}

/// Takes the changed files one at a time, so that a broken one does not cancel what another narrows.
fn load_what_loads(
    mut good: Vec<Option<Source>>,
    now: Vec<Option<Source>>,
    dirs: &Dirs,
    problems: &mut Vec<MapsError>,
) -> (Vec<Source>, Option<Map>) {
    for (position, file) in now.into_iter().enumerate() {
        let previous = std::mem::replace(&mut good[position], file);
        if previous != good[position]
            && let Err(errors) = Map::load(&present(&good), dirs)
        {
            problems.push(errors.into());
            good[position] = previous;
        }
    }
    let files = present(&good);
    let map = Map::load(&files, dirs).ok();
    (files, map)
}

fn present(files: &[Option<Source>]) -> Vec<Source> {
    files.iter().flatten().cloned().collect()
}

fn keys(dirs: &Dirs) -> impl Iterator<Item = String> {
    let projects = candidates(dirs)
        .into_iter()
        .filter(|(level, _)| *level == Level::Project);
    std::iter::once(SHARED.to_owned())
        .chain(projects.map(|(_, path)| path.to_string_lossy().into_owned()))
}

fn relocate(source: &mut Source, moved: impl Fn(&Path) -> PathBuf) {
    source.path = moved(&source.path);
    source.includes = std::mem::take(&mut source.includes)
        .into_iter()
        .map(|(path, text)| (moved(&path), text))
        .collect();
}

/// One map file with what it includes, if it exists.
pub fn read_file(level: Level, path: PathBuf, dirs: &Dirs) -> Result<Option<Source>, MapsError> {
    let Some(text) = read_text(&path)? else {
        return Ok(None);
    };
    let mut source = Source {
        level,
        path,
        text,
        includes: BTreeMap::new(),
    };
    for included in source.include_paths(dirs) {
        // Loading the map reports a missing one, with the line that names it.
        source
            .includes
            .extend(read_text(&included)?.map(|text| (included, text)));
    }
    Ok(Some(source))
}

pub fn read_text(path: &Path) -> Result<Option<String>, MapsError> {
    let unreadable = |cause: String| MapsError::Unreadable {
        path: path.to_owned(),
        cause,
    };
    match fs::metadata(path) {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Ok(metadata) if !metadata.is_file() => Err(unreadable("it is not an ordinary file".into())),
        Ok(metadata) if metadata.len() > MAX_FILE_BYTES => {
            Err(unreadable("it is larger than the limit of 16 MiB".into()))
        }
        Ok(_) if byleave_policy::is_store(path) => {
            Err(unreadable("it leads to byleave's store".into()))
        }
        _ => fs::read_to_string(path)
            .map(Some)
            .map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => {
                    unreadable("its encoding is not UTF-8; save it again as UTF-8".into())
                }
                _ => unreadable(error.to_string()),
            }),
    }
}
