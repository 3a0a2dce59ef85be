//! A server's launch, as drafting reads it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// A server's launch with its references filled in. It may hold secrets, so only paths and host
/// names are ever copied from it.
#[derive(Clone, Copy)]
pub struct ExpandedLaunch<'a> {
    /// The server's name in the map.
    pub name: &'a str,
    /// `None` for a remote server.
    pub command: Option<&'a str>,
    pub args: &'a [String],
    pub env: &'a BTreeMap<String, String>,
    /// Where the server runs: its `cwd`, or else the project's folder.
    pub folder: &'a Path,
    /// The user's home folder.
    pub home: &'a Path,
}

impl ExpandedLaunch<'_> {
    /// The command and its arguments.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let args = self.args.iter().map(String::as_str);
        self.command.into_iter().chain(args)
    }

    /// Each argument, or only its value if it has the form `--option=value`.
    pub(super) fn argument_values(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(|word| match word.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => word,
        })
    }

    /// The absolute path that the server would take this word for.
    pub(super) fn resolve(&self, word: &str) -> PathBuf {
        let path = match Path::new(word).strip_prefix("~") {
            Ok(in_home) => self.home.join(in_home),
            Err(_) => self.folder.join(word),
        };

        path.components()
            .filter(|component| *component != Component::CurDir)
            .collect()
    }

    /// The path as the map writes it, with `~` for the home folder.
    pub(super) fn abbreviate(&self, path: &Path) -> String {
        let Ok(in_home) = path.strip_prefix(self.home) else {
            return path.to_string_lossy().into_owned();
        };

        // Going through the components leaves no trailing slash for the home folder itself.
        let short: PathBuf = Path::new("~").join(in_home).components().collect();
        short.to_string_lossy().into_owned()
    }
}

/// The folder that holds a file.
pub(super) fn folder_of(file: &Path) -> Option<PathBuf> {
    file.parent().map(Path::to_owned)
}
