//! The folders that may be offered, and how a rule spells them.

use std::path::{Component, Path, PathBuf};

use crate::contained::credential_paths;
use crate::kinds::Entry;
use crate::map::with_real_paths;
use crate::text::quoted;
use crate::{Facts, Map};

/// Devices, other processes and their sockets are in these.
const KERNEL_FOLDERS: [&str; 5] = ["/dev", "/proc", "/run", "/sys", "/var/run"];

/// Other programs keep their private files and sockets in these. A folder inside may be offered.
const SHARED_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

/// Folders with these names hold programs, or code that programs load.
const CODE_FOLDER_NAMES: [&str; 9] = [
    "bin",
    "etc",
    "lib",
    "lib64",
    "node_modules",
    "opt",
    "sbin",
    "site-packages",
    "usr",
];

/// The characters to which a path pattern gives a meaning.
const GLOB_CHARACTERS: [char; 7] = ['\\', '*', '?', '[', ']', '{', '}'];

/// Chooses the folder that a rule would cover.
pub(super) struct Folders<'a> {
    map: &'a Map,
    facts: &'a dyn Facts,
}

impl<'a> Folders<'a> {
    pub fn new(map: &'a Map, facts: &'a dyn Facts) -> Self {
        Self { map, facts }
    }

    /// The innermost folder that holds all of these real paths, if it may be offered.
    pub fn around<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> Option<PathBuf> {
        let paths: Vec<&Path> = paths.into_iter().collect();
        let first = *paths.first()?;

        let is_folder = matches!(self.facts.entry(first), Ok(Some(Entry::Folder)));
        let mut candidates = first.ancestors().skip(usize::from(!is_folder));
        let folder = candidates.find(|folder| paths.iter().all(|path| path.starts_with(folder)))?;

        self.may_be_offered(folder).then(|| folder.to_owned())
    }

    /// What a person should know before letting an agent change a folder outside the project.
    pub fn caution_on_changing(&self, folder: &Path) -> Option<String> {
        let projects = with_real_paths([&self.map.remembered_project], self.facts);
        let homes = self.homes();
        let is_project = |project: &PathBuf| !homes.iter().any(|home| home.starts_with(project));
        if projects
            .iter()
            .any(|project| is_project(project) && folder.starts_with(project))
        {
            return None;
        }

        let shown = quoted(&folder.to_string_lossy());
        if holds_code(folder, &homes) {
            return Some(format!(
                "Programs may run or load what is in {shown}, so letting the agent change it \
                 amounts to running any code."
            ));
        }
        Some(format!(
            "The agent can then change any file in {shown}, including scripts that you later run."
        ))
    }

    fn may_be_offered(&self, folder: &Path) -> bool {
        let shared = SHARED_FOLDERS.map(PathBuf::from);
        let mut too_wide = with_real_paths(&shared, self.facts);
        too_wide.extend(self.homes());

        let mut closed = credential_paths(&self.map.dirs.home, self.facts);
        closed.extend(with_real_paths([&self.map.dirs.byleave_home], self.facts));
        closed.extend(KERNEL_FOLDERS.map(PathBuf::from));

        let holds = |path: &PathBuf| path.starts_with(folder);
        let is_inside = |path: &PathBuf| folder.starts_with(path);
        !too_wide.iter().any(holds) && !closed.iter().any(|path| holds(path) || is_inside(path))
    }

    fn homes(&self) -> Vec<PathBuf> {
        with_real_paths([&self.map.dirs.home], self.facts)
    }
}

/// The pattern for exactly this folder and all beneath it, whatever characters its names hold.
pub(super) fn pattern(folder: &Path) -> Option<String> {
    let mut pattern = String::from("/");

    for component in folder.components() {
        let Component::Normal(name) = component else {
            continue;
        };

        pattern.push('/');
        for character in name.to_str()?.chars() {
            if GLOB_CHARACTERS.contains(&character) {
                pattern.push('\\');
            }
            pattern.push(character);
        }
    }

    Some(pattern + "/**")
}

/// The folder for which [`pattern`] gives exactly this text, if there is one.
pub(crate) fn folder_of_pattern(text: &str) -> Option<PathBuf> {
    let escaped = text.strip_prefix('/')?.strip_suffix("/**")?;

    let mut name = String::new();
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.push(characters.next()?),
            _ => name.push(character),
        }
    }

    let folder = PathBuf::from(name);
    (folder.is_absolute() && pattern(&folder)? == text).then_some(folder)
}

/// Programs keep their settings and plug-ins in the hidden folders of the home folder.
fn holds_code(folder: &Path, homes: &[PathBuf]) -> bool {
    let in_home = homes.iter().find_map(|home| folder.strip_prefix(home).ok());
    let is_hidden = in_home.is_some_and(|inside| inside.to_string_lossy().starts_with('.'));

    let mut names = in_home.unwrap_or(folder).iter();
    is_hidden || names.any(|name| CODE_FOLDER_NAMES.iter().any(|known| name == *known))
}
