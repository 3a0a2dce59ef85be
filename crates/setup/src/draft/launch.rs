//! A server's launch, as drafting reads it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use byleave_policy::PROJECT;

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
    /// A remote server's address.
    pub url: Option<&'a str>,
    /// Where the server runs: its `cwd`, or else the project's folder.
    pub folder: &'a Path,
    /// Whether it has no `cwd`, and so runs in whichever project its client does.
    pub follows_project: bool,
    /// The user's home folder.
    pub home: &'a Path,
}

/// A value that a launch gives its server.
pub(super) struct Setting<'a> {
    /// The option or the variable that has the value. It is empty for a plain argument.
    pub name: &'a str,
    pub value: &'a str,
}

impl ExpandedLaunch<'_> {
    /// The command and its arguments.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let args = self.args.iter().map(String::as_str);
        self.command.into_iter().chain(args)
    }

    /// The values of all its arguments and variables.
    pub(super) fn settings(&self) -> Vec<Setting<'_>> {
        settings_in(self.args, self.env)
    }

    /// How a scope names the project that the server works on.
    pub(super) fn project_entry(&self) -> String {
        if self.follows_project {
            PROJECT.to_owned()
        } else {
            self.abbreviate(self.folder)
        }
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

    /// What a server must be able to write to keep its data in this file. That is the folder, since
    /// a database writes its journal beside the file.
    ///
    /// In the home folder or above, it is only the file. The journal then goes to the private home.
    pub(super) fn place_of(&self, file: &Path) -> PathBuf {
        let folder = file.parent().filter(|up| !self.home.starts_with(up));
        folder.unwrap_or(file).to_owned()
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

/// The values of these arguments and variables. An argument belongs to the option before it.
pub(super) fn settings_in<'a>(
    arguments: &'a [String],
    env: &'a BTreeMap<String, String>,
) -> Vec<Setting<'a>> {
    let mut settings = Vec::new();

    let mut option = "";
    for word in arguments {
        let name = std::mem::take(&mut option);

        if !word.starts_with('-') {
            settings.push(Setting { name, value: word });
        } else if let Some((name, value)) = word.split_once('=') {
            settings.push(Setting { name, value });
        } else {
            option = word;
        }
    }

    for (name, value) in env {
        settings.push(Setting { name, value });
    }
    settings
}

/// The folder that holds a file.
pub(super) fn folder_of(file: &Path) -> Option<PathBuf> {
    file.parent().map(Path::to_owned)
}
