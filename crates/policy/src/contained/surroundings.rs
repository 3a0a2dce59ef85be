//! Finds the [`places`](super::places) on this machine, and the client's folders for this project.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::places::{
    CACHES, CLIENT_FOLDERS, CREDENTIALS, IN_ETC, SHELL_IN_ETC, SHELL_SYSTEM, SYSTEM,
    SYSTEM_CREDENTIALS, TOOLCHAINS,
};
use crate::map::{real_paths, with_real_paths};
use crate::text::wildcard;
use crate::{Facts, Map};

/// Where Claude Code keeps its plans, relative to the home folder.
const PLANS: &str = ".claude/plans";

/// What lies around a project that its agents use in ordinary work.
pub(crate) struct Surroundings<'a> {
    map: &'a Map,
    facts: &'a dyn Facts,
    /// These take many looks at the disk, and most calls stay inside their scope.
    readable: OnceCell<Vec<PathBuf>>,
    credentials: OnceCell<Vec<PathBuf>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(map: &'a Map, facts: &'a dyn Facts) -> Self {
        Self {
            map,
            facts,
            readable: OnceCell::new(),
            credentials: OnceCell::new(),
        }
    }

    /// Whether every contained command of this project may read the path.
    pub fn is_readable(&self, path: &Path) -> bool {
        let readable = self.readable.get_or_init(|| self.find_readable());
        let is_shown = readable.iter().any(|place| path.starts_with(place))
            || is_shown_in_etc(path)
            || self.is_in_session_folder(path);

        is_shown && !self.is_credential(path)
    }

    /// Whether a contained command writes the path in a private layer.
    pub fn is_cache(&self, path: &Path) -> bool {
        let homes = real_paths(&self.map.dirs.home, self.facts);
        let mut in_home = homes.iter().filter_map(|home| path.strip_prefix(home).ok());

        in_home.any(|inside| CACHES.iter().any(|cache| inside.starts_with(cache)))
    }

    /// Whether the path is, or is inside, a place where credentials are kept.
    pub fn is_credential(&self, path: &Path) -> bool {
        let mut credentials = self.credentials().iter();
        credentials.any(|credential| path.starts_with(credential))
    }

    /// Whether a search of the folder would come upon credentials.
    pub fn holds_credentials(&self, folder: &Path) -> bool {
        let exists = |path: &Path| !matches!(self.facts.entry(path), Ok(None));

        let mut credentials = self.credentials().iter();
        credentials.any(|credential| credential.starts_with(folder) && exists(credential))
    }

    /// Whether the client has its agent write there: its plans, its notes on this project, and the
    /// scratch files of this project's sessions.
    pub fn is_client_workspace(&self, path: &Path) -> bool {
        let memory = self.transcripts().join("memory");
        let plans = self.map.dirs.home.join(PLANS);

        let places = with_real_paths([&memory, &plans], self.facts);
        places.iter().any(|place| path.starts_with(place)) || self.is_in_session_folder(path)
    }

    /// The folders in which Claude Code keeps this project's long outputs and background tasks.
    pub fn client_folders_of_project(&self) -> Vec<PathBuf> {
        let mut folders = real_paths(&self.transcripts(), self.facts);

        for parent in self.session_parents() {
            folders.push(parent.join(self.project_as_name()));
        }
        folders.retain(|folder| real_paths(folder, self.facts).contains(folder));
        folders
    }

    fn credentials(&self) -> &[PathBuf] {
        let find = || credential_paths(&self.map.dirs.home, self.facts);
        self.credentials.get_or_init(find)
    }

    fn find_readable(&self) -> Vec<PathBuf> {
        let home = &self.map.dirs.home;

        let mut places: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
        places.extend(SHELL_SYSTEM.iter().map(PathBuf::from));
        for name in [TOOLCHAINS, CACHES, CLIENT_FOLDERS].concat() {
            places.push(home.join(name));
        }
        places.push(self.transcripts());

        let homes = with_real_paths([home], self.facts);
        let mut places = with_real_paths(&places, self.facts);
        places.retain(|place| !homes.iter().any(|home| home.starts_with(place)));
        places
    }

    fn transcripts(&self) -> PathBuf {
        let projects = self.map.dirs.home.join(".claude/projects");
        projects.join(self.project_as_name())
    }

    fn is_in_session_folder(&self, path: &Path) -> bool {
        let name = self.project_as_name();

        let mut parents = self.session_parents().into_iter();
        parents.any(|parent| path.starts_with(parent.join(&name)))
    }

    /// The folders in `/tmp` in which Claude Code makes one for each project.
    fn session_parents(&self) -> Vec<PathBuf> {
        let mut parents = Vec::new();

        for tmp in real_paths(Path::new("/tmp"), self.facts) {
            parents.push(tmp.join("claude"));
            if let Some(user) = self.facts.user_id() {
                parents.push(tmp.join(format!("claude-{user}")));
            }
        }
        parents
    }

    /// How Claude Code names a project's folders.
    fn project_as_name(&self) -> String {
        let folder = self.map.dirs.cwd.to_string_lossy();
        folder.replace(|character: char| !character.is_ascii_alphanumeric(), "-")
    }
}

/// The places where credentials are kept, as they are written and where they lead.
pub(crate) fn credential_paths(home: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let mut written: Vec<PathBuf> = SYSTEM_CREDENTIALS.iter().map(PathBuf::from).collect();
    for home in real_paths(home, facts) {
        written.extend(CREDENTIALS.iter().map(|name| home.join(name)));
    }

    // A history file that is a link to /dev/null is no reason to hide the device.
    let mut paths = with_real_paths(&written, facts);
    paths.retain(|path| !path.starts_with("/dev"));
    paths
}

fn is_shown_in_etc(path: &Path) -> bool {
    let inside = path.strip_prefix("/etc").ok();
    let entry = inside.and_then(|inside| inside.iter().next());

    let name = entry.and_then(OsStr::to_str);
    name.is_some_and(|name| {
        IN_ETC
            .iter()
            .chain(SHELL_IN_ETC)
            .any(|pattern| wildcard(pattern, name))
    })
}
