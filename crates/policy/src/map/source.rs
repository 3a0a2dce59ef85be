//! The files that a map is read from.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kinds::path::lexical;

/// From the highest to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Managed,
    User,
    Project,
}

/// One map file, with the settings files that it includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub level: Level,
    pub path: PathBuf,
    pub text: String,
    pub includes: BTreeMap<PathBuf, String>,
}

/// Where byleave runs. All are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dirs {
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub byleave_home: PathBuf,
}

/// The line on which something was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub file: Arc<Path>,
    pub line: usize,
}

impl Source {
    /// The files that `include` names, for the caller to read into `includes`.
    pub fn include_paths(&self, dirs: &Dirs) -> Vec<PathBuf> {
        #[derive(Deserialize)]
        struct Includes {
            include: Vec<String>,
        }
        let names = self
            .text
            .contains("include")
            .then(|| toml::from_str::<Includes>(without_mark(&self.text)).ok());
        names
            .flatten()
            .iter()
            .flat_map(|file| &file.include)
            .map(|name| self.resolve(name, dirs))
            .collect()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The absolute meaning of a path written in this file.
    pub(crate) fn resolve(&self, path: &str, dirs: &Dirs) -> PathBuf {
        lexical(&self.folder().join(dirs.expand_home(path)))
    }
}

impl Dirs {
    pub(crate) fn expand_home(&self, text: &str) -> String {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(std::path::is_separator) => {
                format!("{}{rest}", self.home.display())
            }
            _ => text.into(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

/// Turns places in a file's text into origins.
pub(crate) struct Lines {
    file: Arc<Path>,
    breaks: Vec<usize>,
}

impl Lines {
    pub fn new(file: &Path, text: &str) -> Self {
        Self {
            file: file.into(),
            breaks: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
        }
    }

    pub fn origin(&self, offset: usize) -> Origin {
        Origin {
            file: Arc::clone(&self.file),
            line: self.breaks.partition_point(|&at| at < offset) + 1,
        }
    }
}

/// The text without its byte-order mark.
pub(crate) fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
