//! The files that a map is read from, and places within them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kinds::path::lexical;

/// Whose file a source is. The order is from the highest level to the lowest, and a lower level can
/// only narrow a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The administrator's file for the whole machine.
    Managed,
    /// The file in byleave's own folder.
    User,
    /// A `.byleave.toml` in the working folder or above it.
    Project,
    /// The answers that `approve --always` keeps in byleave's own folder. They are read last, but
    /// count as the user's.
    Remembered,
}

/// The text of one map file, with that of the settings files that it includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub level: Level,
    pub path: PathBuf,
    pub text: String,
    /// The text of each file that [`include_paths`](Self::include_paths) names.
    pub includes: BTreeMap<PathBuf, String>,
}

/// The folders that give a map's paths their meaning. All are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dirs {
    /// The user's home folder, which `~` stands for.
    pub home: PathBuf,
    /// The working folder.
    pub cwd: PathBuf,
    /// The folder that holds byleave's store, keys and user-level map.
    pub byleave_home: PathBuf,
}

/// The line on which something was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub file: Arc<Path>,
    /// The first line is 1. A client's rule has 0 if no one line holds it.
    pub line: usize,
}

impl Source {
    /// The files that `include` names, for the caller to read into `includes`.
    ///
    /// A file that does not parse names none. [`Map::load`](super::Map::load) then reports why.
    pub fn include_paths(&self, dirs: &Dirs) -> Vec<PathBuf> {
        #[derive(Deserialize)]
        struct Includes {
            include: Vec<String>,
        }

        // Most maps include nothing, and need not be parsed twice.
        if !self.text.contains("include") {
            return Vec::new();
        }
        let Ok(file) = toml::from_str::<Includes>(without_mark(&self.text)) else {
            return Vec::new();
        };

        let names = file.include.iter();
        names.map(|name| self.resolve(name, dirs)).collect()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The absolute meaning of a path that is written in this file.
    pub(crate) fn resolve(&self, path: &str, dirs: &Dirs) -> PathBuf {
        lexical(&self.folder().join(dirs.expand_home(path)))
    }
}

impl Dirs {
    /// Replaces a leading `~` that stands for the home folder. `~name` is left as it is.
    pub(crate) fn expand_home(&self, text: &str) -> String {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(is_separator) => {
                format!("{}{rest}", self.home.display())
            }
            _ => text.into(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 {
            return write!(formatter, "{}", self.file.display());
        }

        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

/// Turns byte offsets in a file's text into origins.
pub(crate) struct Lines {
    file: Arc<Path>,
    /// The offset of each line feed.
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
        let lines_before = self.breaks.partition_point(|&end| end < offset);

        Origin {
            file: Arc::clone(&self.file),
            line: lines_before + 1,
        }
    }
}

/// The text without its byte-order mark.
pub(crate) fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
