//! How names are written in a record: as a string, or as the system's own units if not Unicode.

use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path, or an attribute's name, that need not be Unicode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub PathBuf);

#[derive(Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Units(OsString),
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => self.0.as_os_str().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let path = match Spelling::deserialize(deserializer)? {
            Spelling::Text(text) => PathBuf::from(text),
            Spelling::Units(units) => PathBuf::from(units),
        };
        Ok(Self(path))
    }
}

impl Name {
    pub fn of(name: impl AsRef<OsStr>) -> Self {
        Self(PathBuf::from(name.as_ref()))
    }
}

impl Deref for Name {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// For `#[serde(with)]` on a list of paths.
pub mod list {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(Name::of))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<PathBuf>, D::Error> {
        let names = Vec::<Name>::deserialize(source)?;
        Ok(names.into_iter().map(|name| name.0).collect())
    }
}

/// For `#[serde(with)]` on an optional path.
pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, target: S) -> Result<S::Ok, S::Error> {
        path.as_ref().map(Name::of).serialize(target)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Option<PathBuf>, D::Error> {
        let name = Option::<Name>::deserialize(source)?;
        Ok(name.map(|name| name.0))
    }
}
