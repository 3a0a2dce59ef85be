//! Guesses which of the paths that a command did not find it really needed from outside.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byleave_policy::{FileRules, Stop};

use super::Stopped;

/// How many paths are kept, and how many are reported. A command that fails for want of a file
/// tries it last.
const MAX_KEPT: usize = 256;
const MAX_REPORTED: usize = 5;

/// Programs look for optional files in these folders all the time.
const SEARCHED_FOLDERS: [&str; 5] = ["/dev", "/etc", "/proc", "/run", "/sys"];

/// The latest paths that one command did not find, and that might exist outside.
pub(super) struct MissingPaths {
    home: PathBuf,
    shared_paths: Arc<BTreeSet<PathBuf>>,
    latest_first: VecDeque<PathBuf>,
}

impl MissingPaths {
    pub fn new(home: &Path, shared_paths: Arc<BTreeSet<PathBuf>>) -> Self {
        Self {
            home: home.to_owned(),
            shared_paths,
            latest_first: VecDeque::new(),
        }
    }

    pub fn add(&mut self, path: &Path) {
        // What is missing from a shared folder is missing outside too.
        let is_shared = path
            .ancestors()
            .any(|folder| self.shared_paths.contains(folder));
        let is_searched = SEARCHED_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder));

        if is_shared || is_searched {
            return;
        }

        self.latest_first
            .retain(|other| other.as_os_str() != path.as_os_str());
        self.latest_first.push_front(path.to_owned());
        self.latest_first.truncate(MAX_KEPT);
    }

    pub fn likely_stops(&self, rules: &FileRules) -> Vec<Stopped> {
        let mut stops = Vec::new();

        for (age, path) in self.latest_first.iter().enumerate() {
            if !path.exists() {
                continue;
            }
            let path = path.clone();

            match rules.may_read(&path) {
                Err(Stop::Credential) => stops.push(Stopped::Credential { path }),
                // No approval would open it, so the command is not told that it exists.
                Err(stop) if !stop.can_be_opened() => {}
                // Programs try many dot files in passing.
                _ if self.is_dot_file(&path) && age > 0 => {}
                _ => stops.push(Stopped::Unshared { path }),
            }
        }

        stops.truncate(MAX_REPORTED);
        stops
    }

    fn is_dot_file(&self, path: &Path) -> bool {
        let in_home = path.strip_prefix(&self.home);

        in_home.is_ok_and(|in_home| in_home.as_os_str().as_encoded_bytes().starts_with(b"."))
    }
}
