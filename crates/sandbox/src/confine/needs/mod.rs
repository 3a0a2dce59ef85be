//! What a server's runtime needs, derived from how the server is launched.
//!
//! The rule throughout is that code is shared freely and data is not. Each submodule adds to
//! [`Discovery`] the methods for one source of needs.

mod command_line;
mod files;
mod git_settings;
mod installations;
mod launchers;
mod packages;
mod programs;
mod settings;
mod shell;
mod system;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::command_line::value_of;
use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::Launch;

pub(crate) use files::read_start;
pub(crate) use settings::SettingsFile;

/// What a server needs besides its profile. Paths are absolute, but their links are not resolved,
/// and some may not exist.
#[derive(Default)]
pub(crate) struct RuntimeNeeds {
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
    /// The folders in its arguments. A server may check that they exist.
    pub expected_folders: BTreeSet<PathBuf>,
    /// The package registries that its launcher fetches from.
    pub hosts: BTreeSet<String>,
    pub env: Environment,
    pub settings: Vec<SettingsFile>,
    /// The files that the settings were read from, also those that are missing.
    pub settings_sources: Vec<PathBuf>,
}

/// The state of the search for one server's needs.
struct Discovery<'a> {
    env: &'a Environment,
    cwd: &'a Path,
    home: &'a Path,
    /// Where the user's data is known to be. A folder that holds one of these is not shared whole.
    data_paths: Vec<PathBuf>,
    /// What the server can change, and so could use to ask for more on its next run.
    writable_paths: Vec<PathBuf>,
    /// The programs and folders of commands that have been followed already.
    visited: BTreeSet<PathBuf>,
    needs: RuntimeNeeds,
}

impl RuntimeNeeds {
    /// Examines the launch and the files that it names. `home` is the server's home folder.
    pub fn find(launch: &Launch, profile: &Profile, cwd: &Path, home: &Path) -> Self {
        let mut discovery = Discovery {
            env: &launch.env,
            cwd,
            home,
            data_paths: Vec::new(),
            writable_paths: real_paths(&profile.write),
            visited: BTreeSet::new(),
            needs: Self::default(),
        };

        let words = command_line::words_of(launch);
        let projects = discovery.projects_run_by(&words);

        discovery.add_argument_paths(&words);
        discovery.locate_data(launch, profile, &projects);

        discovery.add_system();
        discovery.add_paths_in_variables();
        discovery.add_git_settings_of_server();
        discovery.add_command_line(&words);

        for project in &projects {
            discovery.add_if_program(project);
            discovery.add_package(project);
        }

        discovery.finish()
    }
}

impl Discovery<'_> {
    /// A file among the arguments is shared. A folder is only made to exist.
    fn add_argument_paths(&mut self, words: &[String]) {
        for argument in words.iter().skip(1) {
            let path = self.as_path(value_of(argument));

            if path.is_dir() {
                self.needs.expected_folders.insert(path);
            } else if path.is_file() {
                self.needs.read.insert(path);
            }
        }
    }

    /// Notes where data is: in the scope, in home and temporary folders, and in each folder among
    /// the arguments that is not one of the `projects` to run.
    fn locate_data(&mut self, launch: &Launch, profile: &Profile, projects: &[PathBuf]) {
        let mut paths = vec![self.home.to_owned(), "/tmp".into(), "/var/tmp".into()];

        if let Some(real_home) = &launch.home {
            paths.push(real_home.clone());
        }

        paths.extend_from_slice(&profile.read);
        paths.extend_from_slice(&profile.write);
        paths.extend_from_slice(&profile.never);

        for folder in &self.needs.expected_folders {
            if !projects.contains(folder) {
                paths.push(folder.clone());
            }
        }

        self.data_paths = real_paths(&paths);
    }

    fn finish(mut self) -> RuntimeNeeds {
        let mut read = std::mem::take(&mut self.needs.read);
        read.retain(|path| !self.may_be_planted_link(path));

        RuntimeNeeds { read, ..self.needs }
    }

    /// Whether the server could have made this path a link, in order to be given its target. A
    /// link to a program, or to a file of the same name, is what package managers make.
    fn may_be_planted_link(&self, path: &Path) -> bool {
        let Ok(target) = path.canonicalize() else {
            return false;
        };

        if target.file_name() == path.file_name() || files::is_executable(&target) {
            return false;
        }

        let mut parents = path.ancestors().skip(1);
        parents.any(|folder| self.is_writable(folder))
    }

    /// Reads a word of a command line as a path.
    fn as_path(&self, word: &str) -> PathBuf {
        let word = word
            .strip_prefix("file://")
            .or_else(|| word.strip_prefix("file:"))
            .unwrap_or(word);

        for home_prefix in ["~/", "$HOME/", "${HOME}/"] {
            if let Some(inside_home) = word.strip_prefix(home_prefix) {
                return self.home.join(inside_home);
            }
        }

        self.cwd.join(word)
    }

    /// The paths in a variable that lists them between colons, such as `PATH`.
    fn paths_in(&self, variable: &str) -> Vec<PathBuf> {
        let Some(value) = self.env.get(variable) else {
            return Vec::new();
        };

        value
            .split(':')
            .filter(|entry| !entry.is_empty())
            .map(|entry| self.as_path(entry))
            .collect()
    }

    fn holds_data(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else {
            return false;
        };

        self.data_paths.iter().any(|data| data.starts_with(&path))
    }

    fn is_writable(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else {
            return false;
        };

        self.writable_paths
            .iter()
            .any(|writable| path.starts_with(writable))
    }

    fn add_unless_data(&mut self, path: PathBuf) {
        if !self.holds_data(&path) {
            self.needs.read.insert(path);
        }
    }
}

/// Those of the paths that exist, with their links resolved.
fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}
