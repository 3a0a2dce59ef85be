//! The maps that a person has applied, as the store keeps them.
//!
//! The managed and user files are stored together. Each project's file is stored by itself, so
//! that applying in one project leaves the others alone. So is the file of remembered answers,
//! which `approve --always` adds to without applying anything else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use byleave_auth::SignedIn;
use byleave_policy::{Dirs, Level, Map, Pins, REMEMBERED_FILE, Settings, Source};
use byleave_store::{Entry, Store, StoreError, Tx};
use byleave_wire::{Digest, object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::MapsError;
use super::files::{candidates, read_text};

/// The key of the managed and user files. A project's key is the path of its file.
const SHARED_KEY: &str = "shared";

/// The key of the file of remembered answers.
const REMEMBERED_KEY: &str = "remembered";

/// What a person has put in force, as seen from one working directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub sources: Vec<Source>,
    /// The definitions that the person was shown, by server.
    pub pins: Pins,
    /// Names exactly these files and pins in the log.
    pub version: String,
    pub by: String,
    pub at: Timestamp,
}

impl Entry for Applied {
    const KIND: &'static str = "map";
}

/// The settings of the applied map. With nothing applied, they are the defaults.
pub fn applied_settings(tx: &mut Tx, dirs: &Dirs) -> Result<Settings, MapsError> {
    let Some(applied) = Applied::load(tx, dirs)? else {
        return Ok(Settings::default());
    };

    let map = Map::load(&applied.sources, dirs).map_err(MapsError::Outdated)?;
    Ok(map.settings)
}

impl Applied {
    /// Joins the stored parts that apply in `dirs`. It is `None` when nothing has been applied.
    pub fn load(tx: &mut Tx, dirs: &Dirs) -> Result<Option<Self>, StoreError> {
        let mut whole: Option<Self> = None;

        for key in keys(dirs) {
            let Some(mut part) = tx.get::<Self>(&key)? else {
                continue;
            };

            for source in &mut part.sources {
                relocate(source, |path| dirs.byleave_home.join(path));
            }

            match &mut whole {
                Some(whole) => whole.append(part),
                None => whole = Some(part),
            }
        }

        Ok(whole)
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
                let mut sources = sources_under(&key, sources);

                // An answer that was remembered while the person reviewed the map must not be lost.
                if key == REMEMBERED_KEY && has_changed_on_disk(sources.first(), dirs) {
                    continue;
                }

                // Relative paths let a copy of byleave's folder work somewhere else.
                for source in &mut sources {
                    relocate(source, |path| relative_to(&dirs.byleave_home, path));
                }

                let pins = pins_under(&key, map, pins);
                Self::part(sources, pins, by, tx.now())?.save_under(tx, &key)?;
            }

            tx.advance_epoch()
        })
    }

    /// The text of the remembered answers that are applied.
    pub(super) fn remembered_text(tx: &mut Tx) -> Result<String, StoreError> {
        let part = tx.get::<Self>(REMEMBERED_KEY)?.unwrap_or_default();
        let source = part.sources.into_iter().next();

        Ok(source.map(|source| source.text).unwrap_or_default())
    }

    /// Puts this text in force as the remembered answers, and returns its version.
    pub(super) fn save_remembered(
        tx: &mut Tx,
        text: String,
        by: &SignedIn,
    ) -> Result<String, StoreError> {
        let sources = vec![Source {
            level: Level::Remembered,
            path: REMEMBERED_FILE.into(),
            text,
            includes: BTreeMap::new(),
        }];

        let part = Self::part(sources, Pins::new(), by, tx.now())?;
        tx.put(REMEMBERED_KEY, &part, None)?;
        tx.advance_epoch()?;
        Ok(part.version)
    }

    fn part(
        sources: Vec<Source>,
        pins: Pins,
        by: &SignedIn,
        at: Timestamp,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            version: version_of(&sources, &pins)?,
            sources,
            pins,
            by: by.name().to_owned(),
            at,
        })
    }

    /// The applied version of the file at `path`.
    pub(super) fn source(&self, path: &Path) -> Option<&Source> {
        self.sources.iter().find(|source| source.path == path)
    }

    fn append(&mut self, part: Self) {
        self.sources.extend(part.sources);
        self.pins.extend(part.pins);
        self.version = format!("{}+{}", self.version, part.version);

        if part.at > self.at {
            self.by = part.by;
            self.at = part.at;
        }
    }

    fn save_under(&self, tx: &mut Tx, key: &str) -> Result<(), StoreError> {
        if self.sources.is_empty() {
            if tx.remove::<Self>(key)? {
                tx.log_change(&self.by, "remove map", object! { "map" => key })?;
            }
            return Ok(());
        }

        let stored = tx.get::<Self>(key)?;
        if stored.is_some_and(|stored| stored.version == self.version) {
            return Ok(());
        }

        tx.put(key, self, None)?;

        let mut files = Vec::new();
        for source in &self.sources {
            files.push(object! {
                "path" => source.path.to_string_lossy(),
                "digest" => Digest::of(&source.text).to_string(),
            });
        }

        let details = object! { "map" => key, "version" => self.version, "files" => files };
        tx.log_change(&self.by, "apply", details)
    }
}

fn keys(dirs: &Dirs) -> Vec<String> {
    let mut keys = vec![SHARED_KEY.to_owned()];

    for (level, path) in candidates(dirs) {
        if level == Level::Project {
            keys.push(path.to_string_lossy().into_owned());
        }
    }

    keys.push(REMEMBERED_KEY.to_owned());
    keys
}

/// Whether the file of remembered answers is no longer the one that was `reviewed`.
fn has_changed_on_disk(reviewed: Option<&Source>, dirs: &Dirs) -> bool {
    match read_text(&dirs.byleave_home.join(REMEMBERED_FILE)) {
        Ok(text) => text.as_ref() != reviewed.map(|source| &source.text),
        Err(_) => true,
    }
}

fn sources_under(key: &str, sources: &[Source]) -> Vec<Source> {
    let belongs = |source: &&Source| match source.level {
        Level::Project => source.path.to_string_lossy() == key,
        Level::Remembered => key == REMEMBERED_KEY,
        Level::Managed | Level::User => key == SHARED_KEY,
    };

    sources.iter().filter(belongs).cloned().collect()
}

fn pins_under(key: &str, map: &Map, pins: &Pins) -> Pins {
    let is_project_key = key != SHARED_KEY;
    let mut kept = Pins::new();
    if key == REMEMBERED_KEY {
        return kept;
    }

    for (name, server) in &map.servers {
        let is_project_server = server.level == Level::Project;

        if is_project_server == is_project_key
            && let Some(catalog) = pins.get(name)
        {
            kept.insert(name.clone(), catalog.clone());
        }
    }

    kept
}

fn version_of(sources: &[Source], pins: &Pins) -> Result<String, StoreError> {
    let json = serde_json::to_vec(&(sources, pins))
        .map_err(|error| StoreError::Unreadable(format!("the map cannot be stored: {error}")))?;

    Ok(format!("{:.12}", Digest::of(json)))
}

fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(folder).unwrap_or(path).to_owned()
}

/// Replaces the path of a source, and of each file that it includes.
fn relocate(source: &mut Source, new_path: impl Fn(&Path) -> PathBuf) {
    source.path = new_path(&source.path);

    for (path, text) in std::mem::take(&mut source.includes) {
        source.includes.insert(new_path(&path), text);
    }
}
