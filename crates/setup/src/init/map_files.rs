//! The map's files as `init` found them, and the same with another text for the user's.

use std::path::PathBuf;

use byleave_gate::maps::{self, Applied};
use byleave_policy::{Level, Map, Source};

use crate::error::Result;
use crate::{Setup, draft};

/// The files, and what is in force.
pub struct MapFiles {
    pub sources: Vec<Source>,
    pub map: Map,
    pub applied: Option<Applied>,
    /// The path of the user's map, whether or not there is one.
    pub user_path: PathBuf,
}

impl MapFiles {
    pub fn read(setup: &Setup) -> Result<Self> {
        let sources = maps::read_files(setup.dirs)?;

        Ok(Self {
            map: Map::load(&sources, setup.dirs)?,
            sources,
            applied: setup.store.read(|tx| Applied::load(tx, setup.dirs))?,
            user_path: setup.dirs.byleave_home.join(maps::MAP_FILE),
        })
    }

    /// The text of the user's map, if there is one.
    pub fn user_text(&self) -> Option<&str> {
        let user = self.sources.iter().find(|source| is_users(source));
        user.map(|source| source.text.as_str())
    }

    /// Whether the person has a map, applied or not. Its mode is then theirs to change.
    pub fn person_has_map(&self) -> bool {
        self.user_text().is_some() || self.applied.is_some()
    }

    /// Whether the files say something that is not in force.
    pub fn has_unapplied_edits(&self) -> bool {
        match &self.applied {
            Some(applied) => applied.sources != self.sources,
            None => !self.sources.is_empty(),
        }
    }

    /// The text of the user's map, or of a new one, with these sections after it.
    pub fn text_with(&self, sections: impl IntoIterator<Item = String>) -> String {
        let mut text = self.user_text().unwrap_or(draft::starter()).to_owned();

        for section in sections {
            text.push('\n');
            text += &section;
        }
        text
    }

    /// The files as they would be if this were the user's map.
    pub fn sources_with(&self, text: &str) -> Vec<Source> {
        let mut sources = self.sources.clone();

        if let Some(user) = sources.iter_mut().find(|source| is_users(source)) {
            user.text = text.to_owned();
            return sources;
        }

        let user = Source {
            level: Level::User,
            path: self.user_path.clone(),
            text: text.to_owned(),
            includes: Default::default(),
        };
        let after_managed = sources.partition_point(|source| source.level == Level::Managed);
        sources.insert(after_managed, user);
        sources
    }
}

fn is_users(source: &Source) -> bool {
    source.level == Level::User
}
