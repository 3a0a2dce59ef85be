//! What a server's runtime needs, derived from how it is launched. Code is shared freely, and data is not.

mod code;
mod launchers;
mod settings;
mod system;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::Order;

pub(super) use settings::Setting;

const SHELLS: [&str; 5] = ["ash", "bash", "dash", "sh", "zsh"];

#[derive(Default)]
pub(super) struct Needs {
    /// Absolute, as they were named. Some may not exist.
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
    /// Folders in the arguments. A server may check that they exist.
    pub expected: BTreeSet<PathBuf>,
    pub hosts: BTreeSet<String>,
    pub env: Environment,
    pub settings: Vec<Setting>,
}

struct Search<'a> {
    env: &'a Environment,
    cwd: &'a Path,
    home: &'a Path,
    /// Where the user's data is known to be. A folder that holds one of these is never shared whole.
    data: Vec<PathBuf>,
    /// What the server can change, and so could use to ask for more on its next run.
    writable: Vec<PathBuf>,
    /// The programs that have been followed.
    seen: BTreeSet<PathBuf>,
    needs: Needs,
}

impl Needs {
    pub(super) fn find(order: &Order, profile: &Profile, cwd: &Path, home: &Path) -> Self {
        let writable = profile
            .write
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let (data, seen, needs) = Default::default();
        let mut search = Search {
            env: &order.env,
            cwd,
            home,
            data,
            writable,
            seen,
            needs,
        };
        let words = words_of(order);
        let projects = search.projects(&words);
        let named: Vec<_> = words
            .iter()
            .skip(1)
            .map(|word| search.path(value_of(word)))
            .collect();
        let folders: BTreeSet<_> = named.iter().filter(|path| path.is_dir()).cloned().collect();

        let scope = profile
            .read
            .iter()
            .chain(&profile.write)
            .chain(&profile.never);
        let common = [home, Path::new("/tmp"), Path::new("/var/tmp")]
            .into_iter()
            .chain(order.home.as_deref());
        let data = scope
            .chain(folders.iter().filter(|folder| !projects.contains(folder)))
            .map(PathBuf::as_path);
        search.data = data
            .chain(common)
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        search.needs.expected = folders;

        search.add_system();
        search.add_variables();
        search.add_git_settings();
        search.add_command_line(&words);
        for project in &projects {
            search.add_if_program(project);
            search.add_package(project);
        }
        search
            .needs
            .read
            .extend(named.into_iter().filter(|path| path.is_file()));
        let read = search
            .needs
            .read
            .iter()
            .filter(|path| !search.is_diverted(path))
            .cloned()
            .collect();
        Self {
            read,
            ..search.needs
        }
    }
}

impl Search<'_> {
    /// Reads a word as a path.
    fn path(&self, word: &str) -> PathBuf {
        let word = word
            .strip_prefix("file://")
            .or(word.strip_prefix("file:"))
            .unwrap_or(word);
        let in_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|home| word.strip_prefix(home));
        in_home.map_or_else(|| self.cwd.join(word), |rest| self.home.join(rest))
    }

    /// The paths in a variable such as PATH.
    fn paths_in(&self, variable: &str) -> Vec<PathBuf> {
        let entries = self
            .env
            .get(variable)
            .into_iter()
            .flat_map(|value| value.split(':'));
        entries
            .filter(|entry| !entry.is_empty())
            .map(|entry| self.path(entry))
            .collect()
    }

    fn holds_data(&self, folder: &Path) -> bool {
        folder
            .canonicalize()
            .is_ok_and(|folder| self.data.iter().any(|data| data.starts_with(&folder)))
    }

    fn is_writable(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| self.writable.iter().any(|scope| path.starts_with(scope)))
    }

    /// Whether a link that the server could have planted leads to something other than a program or its namesake.
    fn is_diverted(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        real.file_name() != path.file_name()
            && !code::is_executable(&real)
            && path
                .ancestors()
                .skip(1)
                .any(|folder| self.is_writable(folder))
    }

    /// Shares a file, or a folder that holds no data. Returns false for a folder that does.
    fn add(&mut self, path: PathBuf) -> bool {
        let is_shared = !self.holds_data(&path);
        if is_shared {
            self.needs.read.insert(path);
        }
        is_shared
    }
}

/// The command and its arguments, with a shell's `-c` text split up.
fn words_of(order: &Order) -> Vec<String> {
    let mut words = vec![order.command.clone()];
    for argument in &order.args {
        let is_script = words
            .last()
            .is_some_and(|flag| flag.starts_with('-') && flag.ends_with('c'));
        if is_script
            && words
                .iter()
                .any(|word| SHELLS.contains(&name_of(Path::new(word))))
        {
            words.extend(shell_words(argument));
        } else {
            words.push(argument.clone());
        }
    }
    words
}

/// Splits roughly: a wrong word only names a file that is not there.
fn shell_words(script: &str) -> Vec<String> {
    let lines = script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let mut words = Vec::new();
    for (index, part) in lines.flat_map(|line| line.split(['"', '\'']).enumerate()) {
        if index % 2 == 1 && part.starts_with('/') {
            words.push(part);
        } else {
            words.extend(part.split([' ', '\t', ';', '&', '|', '(', ')']));
        }
    }
    words
        .into_iter()
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The value in `--option=value` or `NAME=value`, or else the whole word.
fn value_of(word: &str) -> &str {
    word.split_once('=')
        .filter(|(name, _)| !name.contains('/'))
        .map_or(word, |(_, value)| value)
}

fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The start of a regular file as text, or nothing.
fn read_start(file: &Path) -> String {
    use std::io::Read;
    let mut bytes = Vec::new();
    if file.is_file() {
        let _ = fs::File::open(file).and_then(|file| file.take(32 * 1024).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .to_owned()
}
