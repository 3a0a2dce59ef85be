//! The map as `check`, `explain`, `map` and `test` see it.
//!
//! These commands only look, so none of them needs a person to sign in or anything to be applied.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, anyhow};
use byleave_auth::Directory;
use byleave_gate::maps::{self, Applied, InForce};
use byleave_inbox::hosting;
use byleave_policy::{
    Caller, Dirs, Disk, Level, MachineFacts, Map, Narrowing, Pins, Policy, Source,
};
use byleave_store::Store;

use crate::context::Context;

/// The option that chooses which map a command looks at.
#[derive(clap::Args)]
pub struct MapChoice {
    /// Look at this map file alone, as if it were applied
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
}

/// The map's files, beside what is in force.
pub struct MapView {
    pub dirs: Dirs,
    /// `None` under `--map`, and where byleave has never been set up. Looking creates no store.
    pub store: Option<Store>,
    /// The files as they are now.
    pub sources: Vec<Source>,
    pub applied: Option<Applied>,
}

impl MapView {
    /// Reads the files of all levels and what was applied, or else the one file of `--map`.
    pub fn open(choice: &MapChoice, context: &Context) -> Result<Self> {
        let dirs = context.dirs();
        if let Some(path) = &choice.map {
            return Self::of_one_file(path, dirs);
        }

        let store = existing_store(context)?;
        let applied = match &store {
            Some(store) => store.read(|tx| Applied::load(tx, &dirs))?,
            None => None,
        };

        let sources = maps::read_files(&dirs)?;
        if sources.is_empty() && applied.is_none() {
            return Err(no_map(&dirs));
        }

        Ok(Self {
            dirs,
            store,
            sources,
            applied,
        })
    }

    fn of_one_file(path: &Path, dirs: Dirs) -> Result<Self> {
        let level = if path.ends_with(maps::PROJECT_FILE) {
            Level::Project
        } else {
            Level::User
        };

        let source = maps::read_file(level, dirs.cwd.join(path), &dirs)?;
        let source = source.with_context(|| format!("there is no file {}", path.display()))?;

        Ok(Self {
            dirs,
            store: None,
            sources: vec![source],
            applied: None,
        })
    }

    /// Whether the files are exactly what was applied.
    pub fn is_applied(&self) -> bool {
        let applied = self.applied.as_ref();
        applied.is_some_and(|applied| applied.sources == self.sources)
    }

    /// The catalogs that were pinned when the map was applied.
    pub fn pins(&self) -> Pins {
        match &self.applied {
            Some(applied) => applied.pins.clone(),
            None => Pins::new(),
        }
    }

    /// The files as they would be once applied over these catalogs. The tools of a server that has
    /// no catalog take any arguments.
    pub fn proposed(&self, catalogs: &Pins) -> Result<Policy> {
        let map = Map::load(&self.sources, &self.dirs)?;
        let policy = Policy::assuming_tools(map, catalogs);

        match policy.errors() {
            Some(errors) => Err(errors.into()),
            None => Ok(policy),
        }
    }

    /// The policy that decides calls now. If nothing is applied, it is that of the files.
    pub fn in_force(&self) -> Result<Policy> {
        let Some(applied) = &self.applied else {
            return self.proposed(&Pins::new());
        };

        let in_force = InForce::load(applied, &self.dirs)?;
        for problem in &in_force.problems {
            note!("warning: an edit does not load, and has no effect: {problem}");
        }
        Ok(in_force.policy)
    }

    /// The people and agents in the store. There are none when there is no store.
    pub fn directory(&self) -> Result<Directory> {
        load_directory(self.store.as_ref())
    }

    /// The directory in which to look up a person's groups.
    ///
    /// `--map` needs no store, and opens one only for a map that gives roles to groups.
    pub fn directory_for(&self, map: &Map, context: &Context) -> Result<Directory> {
        if self.store.is_none() && map.gives_roles_to_groups() {
            return load_directory(existing_store(context)?.as_ref());
        }

        self.directory()
    }

    /// What a reader should know about the map that they were shown.
    pub fn caveat(&self) -> Option<&'static str> {
        if self.applied.is_none() {
            Some("Nothing is applied: this is what the files would do, and no schema was checked.")
        } else if !self.is_applied() {
            Some(
                "The files differ from what was applied. The stricter holds until `byleave apply`.",
            )
        } else {
            None
        }
    }

    /// The paths of the map's files.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| source.path.as_path())
    }
}

/// The facts by which a live call would be judged now: the disk, and byleave's own ports.
pub fn live_facts(dirs: &Dirs) -> Result<Disk> {
    let own_ports = hosting::ports(&dirs.byleave_home);
    let own_ports = own_ports.context("cannot tell on which ports byleave is listening")?;

    Ok(Disk {
        own_ports,
        machine: Some(Arc::new(ThisMachine::default())),
    })
}

/// The sandbox and `PATH` of a client that is started from this shell, before its first command.
#[derive(Debug, Default)]
struct ThisMachine {
    can_contain: OnceLock<Result<(), String>>,
}

impl MachineFacts for ThisMachine {
    fn can_contain(&self) -> Result<(), String> {
        let probe = byleave_sandbox::contained::probe;
        self.can_contain.get_or_init(probe).clone()
    }

    fn search_path(&self) -> Option<Vec<PathBuf>> {
        let path = std::env::var_os("PATH")?;
        Some(std::env::split_paths(&path).collect())
    }
}

/// The caller of a person's own connection. A map may name a person who has no account yet, and
/// such a person is in no group.
pub fn person_as_caller(directory: &Directory, name: &str, narrowing: Narrowing) -> Caller {
    match directory.identify_person(name) {
        Some(identity) => identity.caller(narrowing),
        None => Caller {
            person: name.into(),
            narrowing,
            ..Caller::default()
        },
    }
}

/// The caller of the owner's own connection, or nobody if there is no owner yet.
pub fn owner_as_caller(directory: &Directory, narrowing: Narrowing) -> Caller {
    person_as_caller(directory, directory.owner().unwrap_or(""), narrowing)
}

/// The error for a command that finds no map file.
pub fn no_map(dirs: &Dirs) -> anyhow::Error {
    let path = dirs.byleave_home.join(maps::MAP_FILE);
    anyhow!(
        "there is no map: run `byleave init`, or write {}",
        path.display()
    )
}

/// Opens the store only if byleave has been set up, because opening creates it.
fn existing_store(context: &Context) -> Result<Option<Store>> {
    if context.byleave_home.is_dir() || env::var_os("BYLEAVE_STORE").is_some() {
        Ok(Some(context.store()?))
    } else {
        Ok(None)
    }
}

fn load_directory(store: Option<&Store>) -> Result<Directory> {
    match store {
        Some(store) => Ok(store.read(Directory::load)?),
        None => Ok(Directory::default()),
    }
}
