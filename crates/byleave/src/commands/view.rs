//! The map as the commands that only look at it see it. None of them needs a person, or anything applied.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use byleave_gateway::maps::{self, Applied};
use byleave_policy::{Dirs, Level, Map, Pins, Policy, Source};
use byleave_store::Store;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Which {
    /// Look at this map file alone, as if it were applied
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
}

pub struct View {
    pub dirs: Dirs,
    /// `None` where byleave has never been set up. Looking creates nothing.
    pub store: Option<Store>,
    /// The files as they are now.
    pub sources: Vec<Source>,
    pub applied: Option<Applied>,
}

impl View {
    pub fn open(which: &Which, context: &Context) -> Result<Self> {
        let dirs = context.dirs();
        if let Some(path) = &which.map {
            let level = if path.ends_with(maps::PROJECT_FILE) {
                Level::Project
            } else {
                Level::User
            };
            let source = maps::read_file(level, dirs.cwd.join(path), &dirs)?;
            let sources =
                vec![source.with_context(|| format!("there is no file {}", path.display()))?];
            return Ok(Self {
                dirs,
                store: None,
                sources,
                applied: None,
            });
        }
        let is_set_up = dirs.byleave_home.is_dir() || std::env::var_os("BYLEAVE_STORE").is_some();
        let store = is_set_up.then(|| context.store()).transpose()?;
        let applied = store
            .as_ref()
            .map(|store| store.read(|tx| Applied::load(tx, &dirs)))
            .transpose()?
            .flatten();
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

    pub fn is_applied(&self) -> bool {
        self.applied
            .as_ref()
            .is_some_and(|applied| applied.sources == self.sources)
    }

    pub fn pins(&self) -> Pins {
        self.applied
            .as_ref()
            .map(|applied| applied.pins.clone())
            .unwrap_or_default()
    }

    /// The files as they would be once applied, over these catalogs. Tools of other servers take any arguments.
    pub fn proposed(&self, catalogs: &Pins) -> Result<Policy> {
        let policy = Policy::assuming_tools(Map::load(&self.sources, &self.dirs)?, catalogs);
        policy
            .errors()
            .map_or(Ok(policy), |errors| Err(errors.into()))
    }

    /// What decides calls now, or the files if nothing is applied.
    pub fn in_force(&self) -> Result<Policy> {
        let Some(applied) = &self.applied else {
            return self.proposed(&Pins::new());
        };
        let in_force = applied.in_force(&applied.sources, &self.dirs)?;
        in_force.problems.iter().for_each(|problem| {
            note!("warning: an edit does not load, and has no effect: {problem}")
        });
        Ok(in_force.policy)
    }

    /// What a reader should know about the map that they were shown.
    pub fn caveat(&self) -> Option<&'static str> {
        match &self.applied {
            None => Some(
                "Nothing is applied: this is what the files would do, and no schema was checked.",
            ),
            Some(_) if self.is_applied() => None,
            Some(_) => Some(
                "The files differ from what was applied. The stricter holds until `byleave apply`.",
            ),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| source.path.as_path())
    }
}

pub fn no_map(dirs: &Dirs) -> anyhow::Error {
    anyhow!(
        "there is no map: run `byleave init`, or write {}",
        dirs.byleave_home.join(maps::MAP_FILE).display()
    )
}
